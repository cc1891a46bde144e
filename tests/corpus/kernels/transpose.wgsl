// Transposes 24 rows of 40 through a padded tile.
// workgroups: 5 3
// binding 0.0: u32[960] bits
// binding 0.1: u32[960] zero
@group(0) @binding(0) var<storage> input: array<array<u32, 40>, 24>;
@group(0) @binding(1) var<storage, read_write> output: array<array<u32, 24>, 40>;
var<workgroup> tile: array<array<u32, 9>, 8>;

@compute @workgroup_size(8, 8)
fn main(@builtin(local_invocation_id) at: vec3u, @builtin(workgroup_id) group: vec3u) {
    let corner = group.xy * 8u;
    tile[at.y][at.x] = input[corner.y + at.y][corner.x + at.x];
    workgroupBarrier();
    output[corner.x + at.y][corner.y + at.x] = tile[at.x][at.y];
}
