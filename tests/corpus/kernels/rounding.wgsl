// Halves round to even; the other roundings, and remainders, on both sides of zero.
// workgroups: 1
// binding 0.0: f32[16] values(0 0.5 1.5 2.5 -0.5 -1.5 -2.5 0.25 -0.25 3.75 -3.75 7 -7 4194304.5 8388609 -1000.125)
// binding 0.1: f32[128] zero
@group(0) @binding(0) var<storage> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<array<f32, 8>>;

@compute @workgroup_size(16)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let x = input[id.x];
    output[id.x] = array(round(x), floor(x), ceil(x), trunc(x), fract(x), sign(x), x % 2.0, abs(x));
}
