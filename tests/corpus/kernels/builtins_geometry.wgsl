// Lengths, products, reflection and refraction. The last ray is reflected totally.
// workgroups: 1
// binding 0.0: f32[512] range(0.5 2)
// binding 0.1: f32[2048] zero within 2e-5 0
@group(0) @binding(0) var<storage> input: array<array<vec4f, 2>>;
@group(0) @binding(1) var<storage, read_write> output: array<array<vec4f, 8>>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let a = input[id.x][0].xyz;
    let b = input[id.x][1].xyz;
    let normal = normalize(b);
    output[id.x] = array(
        vec4(length(a), length(-a.x), distance(a, b), distance(a.x, b.x)),
        vec4(cross(a, b), dot(a, b)),
        vec4(normal, length(input[id.x][0])),
        vec4(reflect(a, normal), 0.0),
        vec4(faceForward(a, b, a), 0.0),
        vec4(faceForward(a, b, -a), 0.0),
        vec4(refract(-normalize(a), normal, 0.5), 0.0),
        vec4(refract(vec2(0.8, -0.6), vec2(0.0, 1.0), 2.0 + a.x), 1.0, 1.0),
    );
}
