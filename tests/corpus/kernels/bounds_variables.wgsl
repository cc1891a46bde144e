// Indices far outside local, private and workgroup arrays never reach the variables beside them.
// workgroups: 2
// binding 0.0: i32[128] edges
// binding 0.1: u32[512] zero
@group(0) @binding(0) var<storage> indices: array<i32>;
@group(0) @binding(1) var<storage, read_write> output: array<vec4u>;
var<private> threes: array<u32, 3>;
var<private> beside = 11u;
var<workgroup> before: u32;
var<workgroup> flags: array<atomic<u32>, 5>;
var<workgroup> after: u32;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let index = indices[id.x];
    var guard = array(1u, 2u);
    var grid: array<vec3u, 2>;
    guard[id.x % 2u] += 10u;
    grid[index][index] = 3u;
    threes[index] = 3u;
    atomicOr(&flags[index], 3u);
    workgroupBarrier();
    let seen = grid[index][index] | threes[index] | atomicLoad(&flags[index]) | vec2(3u)[index];
    output[id.x] = vec4(guard[0] * 100u + guard[1], beside, before + after, seen | 3u);
}
