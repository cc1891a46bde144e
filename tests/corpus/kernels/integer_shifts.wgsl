// A shift count is taken modulo 32, and a signed shift to the right keeps the sign.
// workgroups: 8
// binding 0.0: u32[1024] edges
// binding 0.1: u32[2048] zero
@group(0) @binding(0) var<storage> pairs: array<vec2u>;
@group(0) @binding(1) var<storage, read_write> output: array<vec4u>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let value = pairs[id.x].x;
    let count = pairs[id.x].y;
    let both = vec2(i32(value)) >> vec2(count);
    output[id.x] = vec4(value << count, value >> count, u32(i32(value) << count), u32(both.y));
}
