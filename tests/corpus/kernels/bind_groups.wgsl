// Bindings with gaps, in three groups, declared out of order. One is never used.
// workgroups: 2
// binding 0.3: u32[64] range(0 1000)
// binding 1.0: u32[4] values(3 0.25 0 0)
// binding 1.9: f32[64] zero
// binding 2.1: u32[64] iota
struct Settings { times: u32, scale: f32 }
@group(2) @binding(1) var<storage, read_write> counts: array<u32>;
@group(1) @binding(9) var<storage, read_write> scaled: array<f32>;
@group(0) @binding(0) var<storage, read_write> unused: array<u32>;
@group(1) @binding(0) var<uniform> settings: Settings;
@group(0) @binding(3) var<storage> input: array<u32>;

@compute @workgroup_size(32)
fn main(@builtin(global_invocation_id) id: vec3u) {
    counts[id.x] += input[id.x] * settings.times;
    scaled[id.x] = f32(input[id.x]) * settings.scale;
}
