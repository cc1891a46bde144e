// Steps to reach 1, in workgroups of a single invocation.
// workgroups: 300
// binding 0.0: u32[300] range(1 5000)
@group(0) @binding(0) var<storage, read_write> data: array<u32>;

@compute @workgroup_size(1)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var n = data[id.x];
    var steps = 0u;
    loop {
        if n == 1u { break; }
        n = select(3u * n + 1u, n / 2u, n % 2u == 0u);
        steps++;
    }
    data[id.x] = steps;
}
