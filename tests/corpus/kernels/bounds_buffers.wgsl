// Indices far outside a binding never reach its neighbours. WGSL leaves open whether such an index
// is clamped or ignored, so all elements are alike and the results only say "no foreign value".
// workgroups: 2
// binding 0.0: u32[128] edges
// binding 0.1: u32[16] values(5)
// binding 0.2: u32[16] values(9)
// binding 0.3: u32[16] values(1234)
// binding 0.4: u32[128] zero
struct Tail { head: vec2u, rest: array<vec2u> }
@group(0) @binding(0) var<storage> indices: array<u32>;
@group(0) @binding(1) var<storage> fives: Tail;
@group(0) @binding(2) var<storage, read_write> nines: array<atomic<u32>>;
@group(0) @binding(3) var<storage, read_write> canary: array<u32>;
@group(0) @binding(4) var<storage, read_write> fine: array<u32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let index = indices[id.x];
    let five = fives.rest[index][indices[127u - id.x]];
    let other = fives.rest[i32(index)].y;
    atomicStore(&nines[index], 9u);
    let nine = atomicMax(&nines[i32(index)], 9u);
    let own = (five == 5u || five == 0u) && (other == 5u || other == 0u);
    fine[id.x] = u32(own && (nine == 9u || nine == 0u)) + canary[id.x % 16u];
}
