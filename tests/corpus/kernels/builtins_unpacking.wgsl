// Unpacking. The halves are kept to normal numbers.
// workgroups: 2
// binding 0.0: u32[128] edges
// binding 0.1: f32[3072] zero within 0 5e-7
@group(0) @binding(0) var<storage> input: array<u32>;
@group(0) @binding(1) var<storage, read_write> output: array<array<vec4f, 6>>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let word = input[id.x];
    output[id.x] = array(
        unpack4x8snorm(word),
        unpack4x8unorm(word),
        vec4(unpack2x16snorm(word), unpack2x16unorm(word)),
        unpack2x16float((word & 0xbfffbfffu) | 0x04000400u).xyxy,
        vec4f(unpack4xI8(word)),
        vec4f(unpack4xU8(word)),
    );
}
