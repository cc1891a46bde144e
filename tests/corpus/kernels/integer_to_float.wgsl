// Conversions to f32, which may round either way, and bit casts, which change nothing.
// workgroups: 2
// binding 0.0: u32[128] edges
// binding 0.1: f32[512] zero within 0 1.2e-7
@group(0) @binding(0) var<storage> input: array<u32>;
@group(0) @binding(1) var<storage, read_write> output: array<vec4f>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let n = input[id.x];
    let fraction = bitcast<f32>((n >> 9u) | 0x3f800000u) - 1.0;
    output[id.x] = vec4(f32(n), f32(i32(n)), f32(n > 7u), fraction);
}
