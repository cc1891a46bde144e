// C = A B for 32 by 32 matrices. An invocation keeps 4 by 4 sums in a local array.
// workgroups: 2 2
// binding 0.0: f32[1024] whole(-9 10)
// binding 0.1: f32[1024] whole(-9 10)
// binding 0.2: f32[1024] zero
@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> c: array<vec4f>;

@compute @workgroup_size(4, 4)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var sums: array<vec4f, 4>;
    for (var k = 0u; k < 32u; k++) {
        let row_of_b = b[k * 8u + id.x];
        for (var r = 0u; r < 4u; r++) {
            sums[r] = fma(vec4(a[(id.y * 4u + r) * 32u + k]), row_of_b, sums[r]);
        }
    }
    for (var r = 0u; r < 4u; r++) { c[(id.y * 4u + r) * 8u + id.x] = sums[r]; }
}
