// The pull of 192 bodies on each other, read in tiles. A mass fills the gap after each vec3.
// workgroups: 3
// binding 0.0: f32[768] range(0.1 4)
// binding 0.1: f32[768] values(7) within 2e-3 0
struct Body { position: vec3f, mass: f32 }
@group(0) @binding(0) var<storage> bodies: array<Body>;
@group(0) @binding(1) var<storage, read_write> pulls: array<vec3f>;
var<workgroup> tile: array<Body, 64>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let here = bodies[id.x].position;
    var pull = vec3f();
    for (var start = 0u; start < arrayLength(&bodies); start += 64u) {
        tile[lane] = bodies[start + lane];
        workgroupBarrier();
        for (var i = 0u; i < 64u; i++) {
            let apart = tile[i].position - here;
            let inverse = inverseSqrt(dot(apart, apart) + 0.25);
            pull += apart * (tile[i].mass * inverse * inverse * inverse);
        }
        workgroupBarrier();
    }
    pulls[id.x] = pull;
}
