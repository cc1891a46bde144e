// The integer square root of each element, by bisection.
// workgroups: 4
// binding 0.0: u32[256] edges
@group(0) @binding(0) var<storage, read_write> data: array<u32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var low = 0u;
    var high = 65536u;
    while high - low > 1u {
        let middle = (low + high) / 2u;
        if middle * middle <= data[id.x] { low = middle; } else { high = middle; }
    }
    data[id.x] = low;
}
