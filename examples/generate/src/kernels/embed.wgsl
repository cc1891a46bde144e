// Each token's word and position. `words` is a part of the table, and other tokens are left alone.

struct Place { first_row: u32, first_word: u32 }

@group(0) @binding(0) var<storage> ids: array<u32>;
@group(0) @binding(1) var<storage> words: array<vec4f>;
@group(0) @binding(2) var<storage> positions: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> x: array<vec4f>;
@group(0) @binding(4) var<storage> first_position: u32;
@group(0) @binding(5) var<uniform> place: Place;

@compute @workgroup_size(LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let column = id.x;
    // A word before this part wraps round, to one after it.
    let word = ids[id.y] - place.first_word;
    if column >= width || word >= arrayLength(&words) / width { return; }
    x[(place.first_row + id.y) * width + column] =
        words[word * width + column] + positions[(first_position + id.y) * width + column];
}
