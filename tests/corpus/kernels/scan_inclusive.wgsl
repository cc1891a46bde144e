// Hillis and Steele's inclusive prefix sum of each 128 elements, in place. Sums wrap.
// workgroups: 5
// binding 0.0: u32[640] bits
@group(0) @binding(0) var<storage, read_write> data: array<u32>;
var<workgroup> sums: array<u32, 128>;

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    var sum = data[id.x];
    for (var reach = 1u; reach < 128u; reach <<= 1u) {
        sums[lane] = sum;
        workgroupBarrier();
        if lane >= reach { sum += sums[lane - reach]; }
        workgroupBarrier();
    }
    data[id.x] = sum;
}
