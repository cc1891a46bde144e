// Each invocation has its own private variables, which start at their initial values or at zero.
// workgroups: 6
// binding 0.0: u32[384] zero
@group(0) @binding(0) var<storage, read_write> output: array<vec2u>;
var<private> state = vec2u(0x9e3779b9, 1);
var<private> seen: array<u32, 4>;

fn draw() -> u32 {
    state.x = state.x * 747796405u + state.y;
    seen[state.x >> 30u]++;
    return state.x ^ (state.x >> 15u);
}

@compute @workgroup_size(32)
fn main(@builtin(global_invocation_id) id: vec3u) {
    state.y += 2u * id.x;
    var sum = 0u;
    for (var i = 0u; i <= id.x % 9u; i++) { sum += draw(); }
    output[id.x] = vec2(sum, seen[0] + 10u * seen[1] + 100u * seen[2] + 1000u * seen[3]);
}
