// Several entry points, with their own sizes and bindings. The one that is run is not `main`.
// entry: negate
// workgroups: 4
// binding 0.1: i32[64] range(-50 50)
@group(0) @binding(0) var<storage, read_write> floats: array<f32>;
@group(0) @binding(1) var<storage, read_write> integers: array<i32>;
@group(0) @binding(2) var picture: texture_2d<f32>;

fn twice(n: i32) -> i32 { return 2 * n; }

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) { floats[id.x] = f32(twice(integers[id.x])); }

@compute @workgroup_size(16)
fn negate(@builtin(global_invocation_id) id: vec3u) { integers[id.x] = -twice(integers[id.x]); }

@fragment
fn paint() -> @location(0) vec4f { return textureLoad(picture, vec2(0), 0); }
