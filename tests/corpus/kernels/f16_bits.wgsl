// `bitcast` between f16 vectors and words, and the parts of an f16.
// features: f16
// workgroups: 1
// binding 0.0: f16[128] range(0.25 900)
// binding 0.1: u32[256] zero
enable f16;
alias Pair = vec2<f16>;
@group(0) @binding(0) var<storage> halves: array<vec4h>;
@group(0) @binding(1) var<storage, read_write> words: array<array<u32, 8>>;

const ONE_AND_TWO = bitcast<Pair>(0x40003c00);

@compute @workgroup_size(32)
fn main(@builtin(local_invocation_index) i: u32) {
    let h = halves[i];
    let both: vec2u = bitcast<vec2u>(h);
    let negated = bitcast<vec4h>(both ^ vec2(0x80000000u, 0x8000u));
    let scalar = frexp(h.x);
    let vector = frexp(negated.yz);
    let exponent: i32 = scalar.exp;
    let parts = modf(h.zw);
    words[i] = array(
        both.y,
        bitcast<u32>(h.xy) & 0xffffu,
        u32(bitcast<i32>(negated.yz)),
        bitcast<u32>(bitcast<Pair>(bitcast<f32>(h.wx)) * ONE_AND_TWO),
        bitcast<u32>(vector.fract),
        bitcast<u32>(vec2(scalar.fract, f16(exponent + 16 * vector.exp.y + 32))),
        bitcast<u32>(parts.whole),
        u32(parts.fract.x * 1024),
    );
}
