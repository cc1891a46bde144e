// The built-in inputs on three axes, as parameters and in a struct.
// workgroups: 2 3 4
// binding 0.0: u32[2880] zero
struct Inputs {
    @builtin(local_invocation_id) in_group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
}
@group(0) @binding(0) var<storage, read_write> output: array<vec4u>;

fn digits(v: vec3u) -> u32 { return v.x + 100u * v.y + 10000u * v.z; }

@compute @workgroup_size(5, 3, 2)
fn main(
    @builtin(global_invocation_id) id: vec3u,
    inputs: Inputs,
    @builtin(local_invocation_index) lane: u32,
    @builtin(workgroup_id) group: vec3u,
) {
    let index = ((group.z * inputs.groups.y + group.y) * inputs.groups.x + group.x) * 30u + lane;
    output[index] = vec4(digits(id), digits(inputs.in_group), digits(group), digits(inputs.groups));
}
