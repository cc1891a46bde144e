// Normalises each row of 96, then applies a gain and a bias to each column.
// workgroups: 9
// binding 0.0: f32[192] range(0.5 1.5)
// binding 0.1: f32[864] range(-3 5) within 5e-5 0
struct Weights { gain: array<f32, 96>, bias: array<f32, 96> }
@group(0) @binding(0) var<storage> weights: Weights;
@group(0) @binding(1) var<storage, read_write> data: array<f32>;
var<workgroup> terms: array<f32, 96>;

fn mean(lane: u32, term: f32) -> f32 {
    terms[lane] = term;
    workgroupBarrier();
    var sum = 0.0;
    for (var i = 0; i < 96; i++) { sum += terms[i]; }
    workgroupBarrier();
    return sum / 96.0;
}

@compute @workgroup_size(96)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let centred = data[id.x] - mean(lane, data[id.x]);
    let scale = inverseSqrt(mean(lane, centred * centred) + 1e-5);
    data[id.x] = centred * scale * weights.gain[lane] + weights.bias[lane];
}
