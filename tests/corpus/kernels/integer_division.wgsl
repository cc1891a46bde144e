// A zero divisor, and the least i32 over -1, give the dividend and no remainder.
// workgroups: 16
// binding 0.0: i32[2048] edges
// binding 0.1: i32[4096] zero
@group(0) @binding(0) var<storage> pairs: array<vec2i>;
@group(0) @binding(1) var<storage, read_write> output: array<vec4i>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let s = pairs[id.x];
    let u = vec2u(s);
    output[id.x] = vec4(s.x / s.y, (s % s.y).x, i32((u / u.yx).x), i32(u.x % u.y));
}
