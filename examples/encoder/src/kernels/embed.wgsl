// Each token's word and position, with token type 0.

@group(0) @binding(0) var<storage> ids: array<u32>;
@group(0) @binding(1) var<storage> words: array<vec4f>;
@group(0) @binding(2) var<storage> positions: array<vec4f>;
@group(0) @binding(3) var<storage> token_types: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> x: array<vec4f>;
@group(0) @binding(5) var<uniform> tokens: u32;

@compute @workgroup_size(LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let column = id.x;
    let row = id.y;
    if column >= width { return; }
    x[row * width + column] = words[ids[row] * width + column]
        + token_types[column]
        + positions[(row % tokens) * width + column];
}
