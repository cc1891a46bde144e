@group(0) @binding(0) var<storage, read_write> x: array<f64>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    x[id.x] = sqrt(abs(x[id.x])) + 0.1lf;
}
