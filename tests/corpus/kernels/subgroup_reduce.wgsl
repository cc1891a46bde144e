// Reductions of subgroups, combined so that the result does not depend on their size.
// features: subgroups
// workgroups: 3
// binding 0.0: i32[384] range(-1000 1000)
// binding 0.1: i32[24] zero
enable subgroups;
@group(0) @binding(0) var<storage> input: array<i32>;
@group(0) @binding(1) var<storage, read_write> output: array<array<atomic<i32>, 8>>;

@compute @workgroup_size(128)
fn main(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(workgroup_id) group: vec3u,
    @builtin(subgroup_invocation_id) member: u32,
) {
    let n = input[id.x];
    let sums = subgroupAdd(vec2(n, n * n));
    let float_sum = subgroupAdd(f32(n));
    let least = subgroupMin(n);
    let most = subgroupMax(f32(n));
    let parity = subgroupXor(n);
    let bits = subgroupOr(n & 0x155) | ~subgroupAnd(n | ~0x2);
    let votes = countOneBits(subgroupBallot(n > 0));
    if member == 0u {
        let to = &output[group.x];
        atomicAdd(&(*to)[0], sums.x);
        atomicAdd(&(*to)[1], sums.y);
        atomicAdd(&(*to)[2], i32(float_sum));
        atomicMin(&(*to)[3], least);
        atomicMax(&(*to)[4], i32(most));
        atomicXor(&(*to)[5], parity);
        atomicOr(&(*to)[6], bits);
        atomicAdd(&(*to)[7], i32(dot(votes, vec4(1u))));
    }
}
