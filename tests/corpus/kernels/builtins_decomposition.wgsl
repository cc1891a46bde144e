// `modf`, `frexp` and `ldexp`, of scalars and vectors. All are exact.
// workgroups: 2
// binding 0.0: f32[256] range(-1000 1000)
// binding 0.1: f32[1024] zero
@group(0) @binding(0) var<storage> input: array<vec2f>;
@group(0) @binding(1) var<storage, read_write> output: array<array<f32, 8>>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let v = input[id.x];
    let parts = modf(v.x);
    let scaled = frexp(v * vec2(1.0, 0x1p-60));
    output[id.x] = array(
        parts.fract, parts.whole, modf(v).whole.y, frexp(v.x).fract, scaled.fract.y,
        f32(scaled.exp.y), ldexp(v.x, i32(id.x) - 64), ldexp(scaled.fract, scaled.exp).x,
    );
}
