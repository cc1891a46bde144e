// Unary operators on nested conversions, whose text in C++ could be read as a cast.
// workgroups: 1
// binding 0.0: i32[64] range(-1000 1000)
// binding 0.1: i32[512] zero
@group(0) @binding(0) var<storage> input: array<i32>;
@group(0) @binding(1) var<storage, read_write> output: array<array<i32, 8>>;

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) at: u32) {
    let n = input[at];
    let scale = f32(at);
    let is_odd = at % 2 == 1;
    let pair = -vec2(f32(n), f32(at)) * scale;
    let flags = !vec2<bool>(vec2<u32>(at, at)) & vec2(is_odd, true);
    let named = u32(i32(at));
    output[at] = array(
        i32(~u32(u32(n)) & at),
        i32(-f32(i32(at)) * scale),
        i32(pair.x),
        i32(pair.y),
        i32(!bool(u32(n)) & is_odd),
        i32(flags.x) + 2 * i32(flags.y),
        i32(~named ^ ~(u32(i32(-f32(u32(at)) - scale))) ^ at),
        -i32(u32(n),) + n,
    );
}
