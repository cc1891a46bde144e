// Products of all shapes, sums, transposes and determinants, of small whole numbers.
// workgroups: 2
// binding 0.0: f32[1408] whole(-5 6)
// binding 0.1: f32[1280] zero within 1e-3 0
struct Input { square: mat4x4f, basis: mat3x3f, tall: mat2x4f, wide: mat4x2f }
struct Output { outer: mat4x4f, basis: mat3x3f, inner: mat2x2f, mixed: vec4f, determinants: vec4f }
@group(0) @binding(0) var<storage> input: array<Input>;
@group(0) @binding(1) var<storage, read_write> output: array<Output>;

@compute @workgroup_size(16)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let m = input[id.x];
    var basis = transpose(m.basis) * 2.0 - m.basis * m.basis;
    basis[id.x % 3u] += m.square[id.x % 4u].xyz;
    basis[1][id.x % 3u] = 0.5;
    let inner = m.wide * m.tall + 3.0 * mat2x2(m.wide[0], m.wide[3]);
    output[id.x].outer = m.tall * m.wide;
    for (var column = 0; column < 3; column++) { output[id.x].basis[column] = basis[column]; }
    output[id.x].inner = inner;
    output[id.x].mixed = vec4(m.square[0] * m.tall, m.wide * m.square[1]);
    output[id.x].determinants =
        vec4(determinant(m.square), determinant(m.basis), determinant(inner), 1.0);
}
