// Blelloch's exclusive prefix sum of each 256 elements, two to an invocation.
// workgroups: 3
// binding 0.0: i32[768] range(-1000 1000)
// binding 0.1: i32[768] zero
@group(0) @binding(0) var<storage> input: array<i32>;
@group(0) @binding(1) var<storage, read_write> output: array<i32>;
var<workgroup> tree: array<i32, 256>;

@compute @workgroup_size(128)
fn main(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {
    let first = group.x * 256u + lane;
    tree[lane] = input[first];
    tree[lane + 128u] = input[first + 128u];
    for (var width = 1u; width < 256u; width *= 2u) {
        workgroupBarrier();
        let right = (2u * lane + 2u) * width - 1u;
        if right < 256u { tree[right] += tree[right - width]; }
    }
    if lane == 0u { tree[255] = 0; }
    for (var width = 128u; width > 0u; width /= 2u) {
        workgroupBarrier();
        let right = (2u * lane + 2u) * width - 1u;
        if right < 256u {
            let left = tree[right - width];
            tree[right - width] = tree[right];
            tree[right] += left;
        }
    }
    workgroupBarrier();
    output[first] = tree[lane];
    output[first + 128u] = tree[lane + 128u];
}
