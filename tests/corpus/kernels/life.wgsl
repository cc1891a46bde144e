// One step of Conway's game on a torus of 32 by 24.
// workgroups: 4 6
// binding 0.0: u32[768] range(0 2)
// binding 0.1: u32[768] zero
const SIZE = vec2u(32, 24);
@group(0) @binding(0) var<storage> before: array<u32>;
@group(0) @binding(1) var<storage, read_write> after: array<u32>;

fn cell(at: vec2u) -> u32 {
    let wrapped = at % SIZE;
    return before[wrapped.y * SIZE.x + wrapped.x];
}

@compute @workgroup_size(8, 4)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var around = 0u;
    for (var i = 0u; i < 9u; i++) {
        if i == 4u { continue; }
        around += cell(id.xy + SIZE + vec2(i % 3u, i / 3u) - 1u);
    }
    after[id.y * SIZE.x + id.x] = u32(around == 3u || (around == 2u && bool(cell(id.xy))));
}
