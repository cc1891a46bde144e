// Softmax of each row of 300, with the maximum taken out first.
// workgroups: 7
// binding 0.0: f32[2100] range(90 100) within 0 5e-5
@group(0) @binding(0) var<storage, read_write> rows: array<array<f32, 300>>;
var<workgroup> partial: array<f32, 64>;

fn combine(lane: u32, value: f32, largest: bool) -> f32 {
    partial[lane] = value;
    for (var stride = 32u; stride > 0u; stride /= 2u) {
        workgroupBarrier();
        if lane < stride {
            let other = partial[lane + stride];
            partial[lane] = select(partial[lane] + other, max(partial[lane], other), largest);
        }
    }
    return workgroupUniformLoad(&partial[0]);
}

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {
    let row = &rows[group.x];
    var largest = -3e38f;
    for (var i = lane; i < 300u; i += 64u) { largest = max(largest, (*row)[i]); }
    largest = combine(lane, largest, true);
    var sum = 0.0;
    for (var i = lane; i < 300u; i += 64u) { sum += exp((*row)[i] - largest); }
    sum = combine(lane, sum, false);
    for (var i = lane; i < 300u; i += 64u) { (*row)[i] = exp((*row)[i] - largest) / sum; }
}
