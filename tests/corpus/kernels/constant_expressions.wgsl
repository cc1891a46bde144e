// Built-ins in constant expressions, and values that are errors only in a constant.
// workgroups: 1
// binding 0.0: f32[12] iota within 0.00001 0
@group(0) @binding(0) var<storage, read_write> x: array<f32>;

override width = 3;
const QUARTER = mix(0.0, 1.0, 0.25);
const TWO: f32 = bitcast<f32>(0x40000000);
const HALF = QUARTER * TWO;
const TURNED = transpose(mat2x2(1.0, 2.0, 3.0, 4.0));
const_assert (1 + 2) == 3;

@compute @workgroup_size(1)
fn main() {
    const parts = modf(2.75);
    const whole = parts.whole;
    var blend = mix(vec2(2.0), vec2(4.0), smoothstep(0, 1, 0.5));
    var area = determinant(mat2x2(1.0, 2.0, 3.0, 4.0));
    let zero = 0;
    let long = 33u;
    let size = vec2(width, 5);
    let turned = size.yx;
    x[0] = QUARTER;
    x[1] = HALF;
    x[2] = TURNED[0].y;
    x[3] = parts.fract;
    x[4] = whole;
    x[5] = blend.y;
    x[6] = area;
    x[7] = f32(frexp(8.0).exp);
    x[8] = f32(i32(x[9]) / zero);
    x[9] = f32(u32(x[9]) << long);
    x[10] *= f32(turned.y);
    x[11] *= f32(size[1]);
}
