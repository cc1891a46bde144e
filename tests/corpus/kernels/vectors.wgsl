// Constructors, swizzles, comparisons and components chosen as the kernel runs.
// workgroups: 2
// binding 0.0: i32[256] range(-4 5)
// binding 0.1: i32[1024] zero
@group(0) @binding(0) var<storage> input: array<vec4i>;
@group(0) @binding(1) var<storage, read_write> output: array<array<vec4i, 4>>;

@compute @workgroup_size(32)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let a = input[id.x];
    var b = vec4(a.wz, vec2(7)).xzyw;
    b[id.x % 4u] = a[(id.x / 4u) % 4u];
    b.y *= 2;
    b = b.yzwx;
    let less = a < b;
    output[id.x][0] = select(a, 10 - b, less);
    output[id.x][1] = vec4i(vec4(all(less), any(less), all(!less.xy), less[id.x % 4u]));
    output[id.x][2] = select(vec4(a.x, b.xyz), vec4i(), a.y > 0) * sign(a);
    output[id.x][3] = clamp(a, b, vec4(2)) + min(a, b) * max(a, b);
    output[id.x][3][id.x % 4u] -= 100;
}
