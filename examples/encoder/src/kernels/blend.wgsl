// The values of each row's sentence, weighted by the softmax of the row's scores.

@group(0) @binding(0) var<storage> scores: array<f32>;
@group(0) @binding(1) var<storage> value: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> context: array<vec4f>;
@group(0) @binding(3) var<uniform> tokens: u32;

@compute @workgroup_size(LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let column = id.x;
    let row = id.y;
    if column >= width { return; }
    let head = column / (width / heads);
    let first_score = (row * heads + head) * tokens;
    let first_row = row - row % tokens;

    var highest = scores[first_score];
    for (var i = 1u; i < tokens; i++) { highest = max(highest, scores[first_score + i]); }

    var sum = vec4f();
    var total = 0.0;
    for (var i = 0u; i < tokens; i++) {
        let weight = exp(scores[first_score + i] - highest);
        sum += weight * value[(first_row + i) * width + column];
        total += weight;
    }
    context[row * width + column] = sum / total;
}
