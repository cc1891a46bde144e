// Packing, of values that lie well away from the ties between two codes.
// workgroups: 2
// binding 0.0: f32[512] values(0 1 -1 0.2 -0.2 0.6 -0.61 2 -3 0.123 0.999 -0.004 0.75)
// binding 0.1: i32[512] range(-300 300)
// binding 0.2: u32[1280] zero
@group(0) @binding(0) var<storage> floats: array<vec4f>;
@group(0) @binding(1) var<storage> integers: array<vec4i>;
@group(0) @binding(2) var<storage, read_write> output: array<array<u32, 10>>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let f = floats[id.x];
    let i = integers[id.x];
    output[id.x] = array(
        pack4x8snorm(f), pack4x8unorm(f), pack2x16snorm(f.xy), pack2x16unorm(f.zw),
        pack2x16float(vec2f(i.xy) / 8.0), bitcast<u32>(quantizeToF16(f32(i.z))),
        pack4xI8(i), pack4xU8(vec4u(i)), pack4xI8Clamp(i), pack4xU8Clamp(vec4u(i)),
    );
}
