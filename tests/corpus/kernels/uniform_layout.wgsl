// Matrices, arrays and structs in a uniform binding, indexed as the kernel runs.
// workgroups: 1
// binding 0.0: f32[48] iota
// binding 0.1: f32[48] zero
struct Light { colour: vec3f, power: f32 }
struct Scene {
    scale: f32,               // word 0
    small: mat3x2f,           // 2
    basis: mat3x3f,           // 8
    rows: array<vec4f, 3>,    // 20
    lights: array<Light, 4>,  // 32
}
@group(0) @binding(0) var<uniform> scene: Scene;
@group(0) @binding(1) var<storage, read_write> output: array<vec4f>;

@compute @workgroup_size(12)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let i = id.x % 3u;
    let j = id.x / 3u;
    let light = scene.lights[j];
    output[id.x] = vec4(
        scene.small[i][j % 2u] + scene.scale,
        scene.basis[i][j % 3u],
        scene.rows[i][j],
        light.colour[i] * light.power,
    );
}
