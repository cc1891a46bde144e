// The first largest element of each row, by a tree with interleaved lanes.
// workgroups: 6
// binding 0.0: i32[3000] range(-300 300)
// binding 0.1: i32[12] zero
struct Best { value: i32, index: u32 }
@group(0) @binding(0) var<storage> rows: array<array<i32, 500>>;
@group(0) @binding(1) var<storage, read_write> result: array<Best>;
var<workgroup> best: array<Best, 64>;

fn better(a: Best, b: Best) -> Best {
    if b.value > a.value || (b.value == a.value && b.index < a.index) { return b; }
    return a;
}

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {
    var mine = Best(rows[group.x][lane], lane);
    for (var i = lane + 64u; i < 500u; i += 64u) { mine = better(mine, Best(rows[group.x][i], i)); }
    best[lane] = mine;
    for (var step = 1u; step < 64u; step *= 2u) {
        workgroupBarrier();
        if lane % (2u * step) == 0u { best[lane] = better(best[lane], best[lane + step]); }
    }
    if lane == 0u { result[group.x] = best[0]; }
}
