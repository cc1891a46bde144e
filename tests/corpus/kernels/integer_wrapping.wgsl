// Signed overflow wraps, even where C would let a compiler assume that it cannot happen.
// workgroups: 8
// binding 0.0: i32[1024] edges
// binding 0.1: i32[4096] zero
@group(0) @binding(0) var<storage> pairs: array<vec2i>;
@group(0) @binding(1) var<storage, read_write> output: array<array<i32, 8>>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let a = pairs[id.x].x;
    let b = pairs[id.x].y;
    output[id.x] = array(
        a + b, a - b, a * b, -a, abs(a), i32(a + 1 > a), (a * 2) / 2, dot(pairs[id.x], vec2(b, a)),
    );
}
