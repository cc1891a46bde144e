// Counts bytes in workgroup memory, which starts as zero, then adds the counts to the buffer.
// workgroups: 8
// binding 0.0: u32[5000] bits
// binding 0.1: u32[256] zero
@group(0) @binding(0) var<storage> words: array<u32>;
@group(0) @binding(1) var<storage, read_write> bins: array<atomic<u32>, 256>;
var<workgroup> counts: array<atomic<u32>, 256>;

@compute @workgroup_size(256)
fn main(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(local_invocation_index) lane: u32,
    @builtin(num_workgroups) groups: vec3u,
) {
    for (var i = id.x; i < arrayLength(&words); i += groups.x * 256u) {
        for (var shift = 0u; shift < 32u; shift += 8u) {
            atomicAdd(&counts[(words[i] >> shift) & 0xffu], 1u);
        }
    }
    workgroupBarrier();
    atomicAdd(&bins[lane], atomicLoad(&counts[lane]));
}
