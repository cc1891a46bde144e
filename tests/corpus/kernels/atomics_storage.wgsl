// Every commuting atomic operation, signed and unsigned, from many workgroups on the same words.
// workgroups: 64
// binding 0.0: i32[4096] bits
// binding 0.1: i32[10] values(0 0 -1 0 0 -1 0 0 0 0)
struct Totals {
    sum: atomic<u32>, difference: atomic<i32>,
    all_bits: atomic<u32>, any_bits: atomic<u32>, parity: atomic<i32>,
    least: atomic<u32>, most: atomic<u32>, least_signed: atomic<i32>, most_signed: atomic<i32>,
    tickets: atomic<u32>,
}
@group(0) @binding(0) var<storage> input: array<i32>;
@group(0) @binding(1) var<storage, read_write> totals: Totals;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let n = input[id.x];
    atomicAdd(&totals.sum, u32(n));
    atomicSub(&totals.difference, n);
    atomicAnd(&totals.all_bits, u32(n) | 0xf0f0u);
    atomicOr(&totals.any_bits, u32(n) & 0x0ff0u);
    atomicXor(&totals.parity, n);
    atomicMin(&totals.least, u32(n));
    atomicMax(&totals.most, u32(n));
    atomicMin(&totals.least_signed, n);
    atomicMax(&totals.most_signed, n);
    if n > 0 { atomicAdd(&totals.tickets, 1u); }
}
