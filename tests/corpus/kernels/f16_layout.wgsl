// Halves in structs and matrices, in workgroup memory, and written beside another workgroup's.
// features: f16
// workgroups: 6
// binding 0.0: f16[360] whole(-100 100)
// binding 0.1: f16[18] zero
// binding 0.2: f32[72] zero
enable f16;
struct Record {
    first: f16,       // half 0
    triple: vec3h,    // 4
    packed: f16,      // 7
    basis: mat3x3h,   // 8
}
@group(0) @binding(0) var<storage> records: array<Record>;
@group(0) @binding(1) var<storage, read_write> halves: array<f16>;
@group(0) @binding(2) var<storage, read_write> wide: array<vec4f>;
var<workgroup> passed: array<f16, 3>;

@compute @workgroup_size(3)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let r = records[id.x];
    passed[lane] = r.first + r.packed;
    workgroupBarrier();
    halves[id.x] = passed[2u - lane] + f16(lane) + f16(f32(r.triple.z) * 0.5);
    wide[id.x] = vec4(vec3f(records[id.x].basis[lane]), f32(i32(r.triple.x * 0.25h)));
}
