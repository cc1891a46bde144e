// A 5 by 5 filter over an image of 37 by 29, whose edges repeat.
// workgroups: 5 4
// binding 0.0: f32[25] range(-1 1)
// binding 0.1: f32[1073] range(0 1)
// binding 0.2: f32[1073] zero within 3e-5 0
const SIZE = vec2i(37, 29);
@group(0) @binding(0) var<storage> taps: array<array<f32, 5>, 5>;
@group(0) @binding(1) var<storage> image: array<f32>;
@group(0) @binding(2) var<storage, read_write> output: array<f32>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let centre = vec2i(id.xy);
    if any(centre >= SIZE) { return; }
    var sum = 0.0;
    for (var y = -2; y <= 2; y++) {
        for (var x = -2; x <= 2; x++) {
            let at = clamp(centre + vec2(x, y), vec2(0), SIZE - 1);
            sum += taps[y + 2][x + 2] * image[at.y * SIZE.x + at.x];
        }
    }
    output[centre.y * SIZE.x + centre.x] = sum;
}
