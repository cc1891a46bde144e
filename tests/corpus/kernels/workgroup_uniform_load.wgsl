// A loop with barriers runs as long as one invocation decides, through `workgroupUniformLoad`.
// workgroups: 6
// binding 0.0: u32[192] range(1 9)
struct Plan { rounds: u32, weights: vec2u }
@group(0) @binding(0) var<storage, read_write> data: array<u32>;
var<workgroup> plan: Plan;
var<workgroup> ring: array<u32, 32>;

@compute @workgroup_size(32)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    var value = data[id.x];
    if lane == 31u { plan = Plan(value, vec2(2u, 3u)); }
    let agreed = workgroupUniformLoad(&plan);
    for (var i = 0u; i < agreed.rounds; i++) {
        ring[lane] = value;
        workgroupBarrier();
        value = dot(agreed.weights, vec2(value, ring[(lane + 1u) % 32u]));
        workgroupBarrier();
    }
    data[id.x] = value;
}
