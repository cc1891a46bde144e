// Powers, logarithms and roots.
// workgroups: 2
// binding 0.0: f32[256] range(0.1 6)
// binding 0.1: f32[1024] zero within 1e-6 2e-5
@group(0) @binding(0) var<storage> input: array<vec2f>;
@group(0) @binding(1) var<storage, read_write> output: array<array<f32, 8>>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let v = input[id.x];
    output[id.x] = array(
        exp(v.x), exp2(-v.x), log(v.x), log2(v).y, pow(v.x, v.y), sqrt(v).x, inverseSqrt(v.y),
        v.x / v.y,
    );
}
