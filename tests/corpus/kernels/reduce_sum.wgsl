// A tree of sums in workgroup memory. Each workgroup reduces 512 elements to one.
// workgroups: 20
// binding 0.0: f32[10000] range(-1 1)
// binding 0.1: f32[20] zero within 2e-4 0
@group(0) @binding(0) var<storage> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> sums: array<f32>;
var<workgroup> partial: array<f32, 256>;

fn element(index: u32) -> f32 {
    if index < arrayLength(&input) { return input[index]; }
    return 0.0;
}

@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {
    let first = group.x * 512u + lane;
    partial[lane] = element(first) + element(first + 256u);
    workgroupBarrier();
    for (var stride = 128u; stride > 0u; stride >>= 1u) {
        if lane < stride { partial[lane] += partial[lane + stride]; }
        workgroupBarrier();
    }
    if lane == 0u { sums[group.x] = partial[0]; }
}
