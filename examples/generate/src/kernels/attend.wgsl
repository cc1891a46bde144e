// Causal attention over one sequence's cache. A workgroup takes one head of one new token, and goes
// through the cache LANES positions at a time with a running softmax, so no score is stored.

// Rows of a query, a key and a value.
@group(0) @binding(0) var<storage> projected: array<vec4f>;
// Rows of a key and a value.
@group(0) @binding(1) var<storage> cache: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> context: array<vec4f>;
@group(0) @binding(3) var<storage> first_position: u32;
@group(0) @binding(4) var<uniform> first_row: u32;

var<workgroup> scores: array<f32, LANES>;

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let size = width / heads;
    let head = group.x * size;
    let row = first_row + group.y;
    let seen = first_position + group.y + 1;

    var highest = -3e38;
    var total = 0.0;
    var sum = vec4f();
    for (var first = 0u; first < seen; first += LANES) {
        let count = min(LANES, seen - first);
        if lane < count {
            var score = 0.0;
            for (var i = head; i < head + size; i++) {
                score += dot(projected[row * 3 * width + i], cache[(first + lane) * 2 * width + i]);
            }
            scores[lane] = score / sqrt(f32(4 * size));
        }
        workgroupBarrier();
        for (var i = 0u; i < count && lane < size; i++) {
            let before = highest;
            highest = max(highest, scores[i]);
            let fading = exp(before - highest);
            let weight = exp(scores[i] - highest);
            total = total * fading + weight;
            sum = sum * fading + weight * cache[((first + i) * 2 + 1) * width + head + lane];
        }
        workgroupBarrier();
    }
    if lane < size { context[row * width + head + lane] = sum / total; }
}
