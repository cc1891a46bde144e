// Conversion truncates, and saturates at the last integer that is also an f32.
// workgroups: 1
// binding 0.0: f32[16] values(0 -0.9 0.9 1.5 -1.5 -7 16777216 2147483520 2147483648 -2147483648 -3e9 3e9 4294967040 4294967296 3e38 -3e38)
// binding 0.1: u32[64] zero
@group(0) @binding(0) var<storage> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<vec4u>;

@compute @workgroup_size(16)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let x = input[id.x];
    output[id.x] = vec4(u32(x), bitcast<u32>(i32(x)), vec2u(vec2(1.0, x)).y, u32(bool(x)));
}
