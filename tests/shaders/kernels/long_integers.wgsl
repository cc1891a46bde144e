@group(0) @binding(0) var<storage, read_write> x: array<vec2<i64>>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let a = x[id.x].x;
    let b = x[id.x].y;
    // Tenure rewrites the conversions that widen a number and change its sign.
    let widened = vec2<i64>(id.xy) + i64(u64(i32(a)) >> 7);
    let masked = ~i64(id.x) & b;
    x[id.x] = widened + masked + vec2(a / b, clamp(abs(a) % b, -5000000000li, 9li));
}
