// Arithmetic and built-in functions of f16, each within a few of its units.
// features: f16
// workgroups: 2
// binding 0.0: f16[512] range(0.5 2)
// binding 0.1: f16[1024] zero within 1e-2 1e-2
enable f16;
@group(0) @binding(0) var<storage> input: array<vec4h>;
@group(0) @binding(1) var<storage, read_write> output: array<array<f16, 8>>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let v = input[id.x];
    output[id.x] = array(
        v.x + v.y, v.x * v.y - 1.5h, v.z / v.w, sqrt(v.x), dot(v, v), exp(-v.y),
        (mat2x2(v.xy, v.zw) * v.wx).y, clamp(v.x, 0.75h, 1.25h) + floor(v.y),
    );
}
