// Circular and hyperbolic functions, and their inverses. WGSL promises about 11 bits.
// workgroups: 2
// binding 0.0: f32[128] range(-0.9 0.9)
// binding 0.1: f32[2048] zero within 2e-3 2e-3
@group(0) @binding(0) var<storage> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<array<f32, 16>>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let x = input[id.x];
    output[id.x] = array(
        sin(3.0 * x), cos(3.0 * x), tan(x), asin(x), acos(x), atan(5.0 * x),
        atan2(x, -0.5), atan2(0.5, x), sinh(x), cosh(x), tanh(3.0 * x),
        asinh(x), acosh(x + 2.0), atanh(x), degrees(x), radians(100.0 * x),
    );
}
