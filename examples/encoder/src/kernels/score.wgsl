// How well each row's query matches each key of its sentence, as [row][head][token].

@group(0) @binding(0) var<storage> query: array<vec4f>;
@group(0) @binding(1) var<storage> key: array<vec4f>;
@group(0) @binding(2) var<storage> mask: array<u32>;
@group(0) @binding(3) var<storage, read_write> scores: array<f32>;
@group(0) @binding(4) var<uniform> tokens: u32;

// WGSL has no infinity, but softmax gives this a weight of exactly 0 too.
const MASKED = -1e30;

@compute @workgroup_size(LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let head = id.x / tokens;
    let row = id.y;
    if head >= heads { return; }
    let other = row - row % tokens + id.x % tokens;
    let size = width / heads;

    var sum = 0.0;
    for (var i = head * size; i < (head + 1) * size; i++) {
        sum += dot(query[row * width + i], key[other * width + i]);
    }
    scores[row * heads * tokens + id.x] = select(sum / sqrt(f32(4 * size)), MASKED, mask[other] == 0);
}
