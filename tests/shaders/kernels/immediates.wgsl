struct Line {
    slope: vec2f,
    first: u32,
}

@group(0) @binding(0) var<storage, read_write> x: array<vec2f>;
var<immediate> given: Line;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    x[given.first + id.x] *= given.slope;
}
