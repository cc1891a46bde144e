// Bitwise reductions of signed numbers: vectors, literals, and one within another.
// features: subgroups
// workgroups: 2
// binding 0.0: i32[128] bits
// binding 0.1: i32[8] zero
enable subgroups;
@group(0) @binding(0) var<storage> input: array<i32>;
@group(0) @binding(1) var<storage, read_write> output: array<array<atomic<i32>, 4>>;

@compute @workgroup_size(64)
fn main(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(workgroup_id) group: vec3u,
    @builtin(subgroup_invocation_id) member: u32,
) {
    let n = input[id.x];
    let parities = subgroupXor(vec2(n, n >> 7));
    let nested = subgroupAnd(subgroupXor(n),);
    let literal = ~u32(subgroupOr(-3)) & 0xff;
    if member == 0u {
        let to = &output[group.x];
        atomicXor(&(*to)[0], parities.x);
        atomicXor(&(*to)[1], parities.y);
        atomicXor(&(*to)[2], nested);
        atomicOr(&(*to)[3], i32(literal));
    }
}
