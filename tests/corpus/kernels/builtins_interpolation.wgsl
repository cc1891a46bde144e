// Clamps, steps and blends, with scalars among vectors.
// workgroups: 2
// binding 0.0: f32[512] range(-2 2)
// binding 0.1: f32[1024] zero within 1e-5 0
@group(0) @binding(0) var<storage> input: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> output: array<array<f32, 8>>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let v = input[id.x];
    output[id.x] = array(
        clamp(v.x, -0.5, abs(v.y)), saturate(v).z, step(v.x, v.y), smoothstep(-1.0, 1.5, v.w),
        mix(v.x, v.y, v.z), mix(v.xy, v.zw, 0.25).y, fma(v.x, v.y, v.z),
        max(v.x, v.y) - min(v.z, v.w),
    );
}
