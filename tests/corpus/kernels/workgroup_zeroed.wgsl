// Workgroup memory of every kind is zero in each workgroup, whatever the last one left there.
// workgroups: 40
// binding 0.0: u32[1280] values(77)
struct Mixed { flag: bool, count: atomic<i32>, basis: mat2x3f, flags: vec3<bool> }
@group(0) @binding(0) var<storage, read_write> output: array<vec2u>;
var<workgroup> words: array<u32, 500>;
var<workgroup> mixed: array<Mixed, 16>;

fn total(lane: u32) -> u32 {
    let m = &mixed[lane];
    var sum = u32((*m).flag) + u32(atomicLoad(&(*m).count)) + u32((*m).basis[1].z);
    for (var i = lane; i < 500u; i += 16u) { sum += words[i]; }
    return sum + u32((*m).flags.y);
}

@compute @workgroup_size(16)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let first = total(15u - lane);
    workgroupBarrier();
    for (var i = lane; i < 500u; i += 16u) { words[i] = 1u; }
    mixed[lane].flag = true;
    mixed[lane].flags = vec3(false, lane % 2u == 0u, true);
    mixed[lane].basis[1] = vec3(100.0);
    atomicStore(&mixed[lane].count, 1000);
    workgroupBarrier();
    output[id.x] = vec2(first, total(15u - lane));
}
