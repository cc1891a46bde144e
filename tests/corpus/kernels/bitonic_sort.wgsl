// Sorts each 256 floats in the buffer itself, ordered by storage barriers.
// workgroups: 2
// binding 0.0: f32[512] range(-100 100)
@group(0) @binding(0) var<storage, read_write> data: array<f32>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    for (var size = 2u; size <= 256u; size <<= 1u) {
        for (var gap = size >> 1u; gap > 0u; gap >>= 1u) {
            if (lane & gap) == 0u {
                let a = data[id.x];
                let b = data[id.x ^ gap];
                if (a > b) == ((lane & size) == 0u) {
                    data[id.x] = b;
                    data[id.x ^ gap] = a;
                }
            }
            storageBarrier();
        }
    }
}
