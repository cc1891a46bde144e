// The sum of a sentence's tokens, which scaled to length one is the same as their mean.
// A workgroup takes a sentence.

@group(0) @binding(0) var<storage> x: array<vec4f>;
@group(0) @binding(1) var<storage> mask: array<u32>;
@group(0) @binding(2) var<storage, read_write> pooled: array<vec4f>;
@group(0) @binding(3) var<uniform> tokens: u32;

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let sentence = group.y;

    var squares = vec4f();
    for (var i = lane; i < width; i += LANES) {
        var sum = vec4f();
        for (var row = sentence * tokens; row < (sentence + 1) * tokens; row++) {
            if mask[row] != 0 { sum += x[row * width + i]; }
        }
        pooled[sentence * width + i] = sum;
        squares += sum * sum;
    }

    let scale = 1 / max(sqrt(workgroup_sum(lane, squares)), 1e-12);
    for (var i = lane; i < width; i += LANES) { pooled[sentence * width + i] *= scale; }
}
