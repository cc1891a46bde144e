// Copies an indirect launch's counts to where wgpu takes them, as zeros if one is over its limit.

struct Job {
    limit: vec3u,
    // The word of `source` at which the counts start.
    first: u32,
}

@group(0) @binding(0) var<uniform> job: Job;
@group(0) @binding(1) var<storage, read_write> checked: vec3u;
@group(0) @binding(2) var<storage, read> source: array<u32>;

@compute @workgroup_size(1)
fn check() {
    let counts = vec3u(source[job.first], source[job.first + 1], source[job.first + 2]);
    checked = select(vec3u(), counts, all(counts <= job.limit));
}
