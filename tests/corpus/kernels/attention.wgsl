// Causal attention over 48 tokens of 4 features, with a running softmax.
// workgroups: 3
// binding 0.0: f32[576] range(-1 1)
// binding 0.1: f32[192] zero within 5e-5 0
struct Token { query: vec4f, key: vec4f, value: vec4f }
@group(0) @binding(0) var<storage> tokens: array<Token>;
@group(0) @binding(1) var<storage, read_write> output: array<vec4f>;

@compute @workgroup_size(16)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var largest = -10.0;
    var weight = 0.0;
    var sum = vec4f();
    for (var i = 0u; i <= id.x; i++) {
        let score = dot(tokens[id.x].query, tokens[i].key) * 0.5;
        let next = max(largest, score);
        let fade = exp(largest - next);
        let share = exp(score - next);
        weight = weight * fade + share;
        sum = sum * fade + share * tokens[i].value;
        largest = next;
    }
    output[id.x] = sum / weight;
}
