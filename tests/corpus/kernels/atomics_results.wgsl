// What atomic operations return, on workgroup words that one invocation owns; and tickets, which
// come in any order but each only once.
// workgroups: 4
// binding 0.0: i32[128] edges
// binding 0.1: i32[1024] zero
// binding 0.2: u32[129] zero
struct Tickets { next: atomic<u32>, taken: array<u32> }
@group(0) @binding(0) var<storage> input: array<i32>;
@group(0) @binding(1) var<storage, read_write> output: array<array<i32, 8>>;
@group(0) @binding(2) var<storage, read_write> tickets: Tickets;
var<workgroup> cells: array<atomic<i32>, 32>;

@compute @workgroup_size(32)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let n = input[id.x];
    let cell = &cells[lane];
    atomicStore(cell, n);
    output[id.x] = array(
        atomicSub(cell, 5), atomicMax(cell, -3), atomicXor(cell, n), atomicMin(cell, 40),
        atomicOr(cell, 6), atomicAnd(cell, ~1), atomicExchange(cell, n), atomicLoad(cell),
    );
    tickets.taken[atomicAdd(&tickets.next, 1u)] += 1u;
}
