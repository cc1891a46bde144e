// Members at WGSL's offsets, with vec3 padding, @align and @size. Padding is never written.
// workgroups: 1
// binding 0.0: u32[256] iota
// binding 0.1: u32[256] values(999)
struct Inner { a: u32, b: vec2u }
struct Record {
    first: u32,              // word 0
    triple: vec3u,           // 4
    packed: u32,             // 7
    @size(20) wide: u32,     // 8
    @align(32) late: i32,    // 16
    inner: Inner,            // 18
    list: array<vec3u, 2>,   // 24
}
@group(0) @binding(0) var<storage> input: array<Record>;
@group(0) @binding(1) var<storage, read_write> output: array<Record>;

@compute @workgroup_size(8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let r = input[id.x];
    let to = &output[7u - id.x];
    (*to).first = r.list[1].z;
    (*to).triple = r.triple.zyx;
    (*to).wide = r.packed + r.wide;
    (*to).late = -r.late;
    (*to).inner.b = vec2(r.inner.a, r.inner.b.y);
    (*to).list[id.x % 2u] = r.list[0] + r.first;
}
