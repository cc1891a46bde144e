// y = a x + y, over a length that is no multiple of the workgroup.
// workgroups: 16
// binding 0.0: f32[4] values(2.5)
// binding 0.1: f32[1000] range(-1 1)
// binding 0.2: f32[1000] range(-1 1) within 1e-6 0
@group(0) @binding(0) var<uniform> a: f32;
@group(0) @binding(1) var<storage> x: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&y) { return; }
    y[id.x] = a * x[id.x] + y[id.x];
}
