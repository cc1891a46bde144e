// C = A B in tiles of 16 by 16, for sizes that are no multiples of 16.
// workgroups: 3 4
// binding 0.0: u32[4] values(50 40 70 0)
// binding 0.1: f32[3500] range(-1 1)
// binding 0.2: f32[2800] range(-1 1)
// binding 0.3: f32[2000] zero within 1e-4 0
struct Shape { rows: u32, columns: u32, inner: u32 }
@group(0) @binding(0) var<uniform> shape: Shape;
@group(0) @binding(1) var<storage> a: array<f32>;
@group(0) @binding(2) var<storage> b: array<f32>;
@group(0) @binding(3) var<storage, read_write> c: array<f32>;
var<workgroup> tile_a: array<array<f32, 16>, 16>;
var<workgroup> tile_b: array<array<f32, 16>, 16>;

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) at: vec3u) {
    var sum = 0.0;
    for (var start = 0u; start < shape.inner; start += 16u) {
        var from_a = 0.0;
        var from_b = 0.0;
        if id.y < shape.rows && start + at.x < shape.inner {
            from_a = a[id.y * shape.inner + start + at.x];
        }
        if id.x < shape.columns && start + at.y < shape.inner {
            from_b = b[(start + at.y) * shape.columns + id.x];
        }
        tile_a[at.y][at.x] = from_a;
        tile_b[at.y][at.x] = from_b;
        workgroupBarrier();
        for (var k = 0u; k < 16u; k++) { sum += tile_a[at.y][k] * tile_b[k][at.x]; }
        workgroupBarrier();
    }
    if id.y < shape.rows && id.x < shape.columns { c[id.y * shape.columns + id.x] = sum; }
}
