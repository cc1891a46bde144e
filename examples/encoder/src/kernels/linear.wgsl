// x Wᵀ + b. An invocation makes a tile of 4 × 4 outputs, so it uses each number that it loads four times.

override activate = false;
override accumulate = false;

@group(0) @binding(0) var<storage> x: array<vec4f>;
@group(0) @binding(1) var<storage> weight: array<vec4f>;
@group(0) @binding(2) var<storage> bias: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> y: array<vec4f>;

@compute @workgroup_size(LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let outputs = arrayLength(&bias);
    let inputs = arrayLength(&weight) / (4 * outputs);
    let rows = arrayLength(&y) / outputs;
    if id.x >= outputs { return; }

    // A tile that overhangs the last row computes that row again, and stores it once.
    let row = 4 * id.y + vec4u(0, 1, 2, 3);
    let a = min(row, vec4u(rows - 1)) * inputs;
    let b = (4 * id.x + vec4u(0, 1, 2, 3)) * inputs;
    var tile = mat4x4f();
    for (var i = 0u; i < inputs; i++) {
        let w = mat4x4f(weight[b.x + i], weight[b.y + i], weight[b.z + i], weight[b.w + i]);
        tile += transpose(w) * mat4x4f(x[a.x + i], x[a.y + i], x[a.z + i], x[a.w + i]);
    }

    for (var i = 0; i < 4 && row[i] < rows; i++) {
        let at = row[i] * outputs + id.x;
        var result = tile[i] + bias[id.x];
        if activate { result = gelu(result); }
        if accumulate { result += y[at]; }
        y[at] = result;
    }
}

fn gelu(v: vec4f) -> vec4f {
    return 0.5 * v * (1 + erf(v / sqrt(2.0)));
}

// Abramowitz and Stegun's formula 7.1.26, which is off by at most 1.5e-7.
fn erf(v: vec4f) -> vec4f {
    let t = 1 / (1 + 0.3275911 * abs(v));
    let series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
    return sign(v) * (1 - series * exp(-v * v));
}
