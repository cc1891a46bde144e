// Puts the keys and values of one sequence's new tokens in its cache.

// Rows of a query, a key and a value.
@group(0) @binding(0) var<storage> projected: array<vec4f>;
// Rows of a key and a value.
@group(0) @binding(1) var<storage, read_write> cache: array<vec4f>;
@group(0) @binding(2) var<storage> first_position: u32;
@group(0) @binding(3) var<uniform> first_row: u32;

@compute @workgroup_size(LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= 2 * width { return; }
    cache[(first_position + id.y) * 2 * width + id.x] =
        projected[((first_row + id.y) * 3 + 1) * width + id.x];
}
