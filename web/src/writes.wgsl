// Many small copies at once, one to an invocation.

// In words: where it starts in the source, where in the destination, and its length.
@group(0) @binding(0) var<uniform> runs: array<vec4u, 256>;
@group(0) @binding(1) var<storage, read_write> destination: array<u32>;
@group(0) @binding(2) var<storage, read> source: array<u32>;

@compute @workgroup_size(64)
fn scatter(@builtin(global_invocation_id) id: vec3u) {
    let run = runs[id.x];
    for (var word = 0u; word < run.z; word++) {
        destination[run.y + word] = source[run.x + word];
    }
}
