// Subgroup ids in a workgroup of three dimensions, beside the coordinates of each invocation.
// features: subgroups
// override: height = 4
// workgroups: 2 2
// binding 0.0: u32[1024] zero
enable subgroups;
override height: u32;
@group(0) @binding(0) var<storage, read_write> seen: array<vec4u>;

struct Place {
    @builtin(global_invocation_id) global: vec3u,
    @builtin(subgroup_id) subgroup: u32,
}

@compute @workgroup_size(8, height, 2)
fn main(
    place: Place,
    @builtin(local_invocation_id) local: vec3u,
    @builtin(local_invocation_index) index: u32,
    @builtin(subgroup_invocation_id) member: u32,
    @builtin(num_subgroups) subgroups: u32,
    @builtin(num_workgroups) grid: vec3u,
) {
    let is_member = subgroupExclusiveAdd(1u) == member;
    let is_shared = subgroupShuffleXor(place.subgroup, 1) == place.subgroup;
    let checks = u32(is_member) + 2 * u32(is_shared) + 4 * u32(place.subgroup < subgroups);
    let at = dot(place.global, vec3(1, 16, 32 * height));
    seen[at] = vec4(dot(local, vec3u(1, 10, 100)), index, grid.y, checks);
}
