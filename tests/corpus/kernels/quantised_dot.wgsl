// Dot products of packed signed and unsigned bytes.
// workgroups: 2
// binding 0.0: u32[256] edges
// binding 0.1: i32[256] zero
@group(0) @binding(0) var<storage> pairs: array<vec2u>;
@group(0) @binding(1) var<storage, read_write> dots: array<vec2i>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let pair = pairs[id.x];
    dots[id.x] = vec2(dot4I8Packed(pair.x, pair.y), i32(dot4U8Packed(pair.x, pair.y)));
}
