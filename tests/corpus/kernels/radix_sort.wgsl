// Sorts each 128 keys, one bit at a time, with a scan in a function that holds barriers.
// workgroups: 3
// binding 0.0: u32[384] bits
@group(0) @binding(0) var<storage, read_write> keys: array<u32>;
var<workgroup> counts: array<u32, 128>;
var<workgroup> moved: array<u32, 128>;

// The flags before this lane, and all of them.
fn count(lane: u32, flag: u32) -> vec2u {
    var sum = flag;
    for (var reach = 1u; reach < 128u; reach <<= 1u) {
        counts[lane] = sum;
        workgroupBarrier();
        if lane >= reach { sum += counts[lane - reach]; }
        workgroupBarrier();
    }
    counts[lane] = sum;
    workgroupBarrier();
    return vec2(sum - flag, counts[127]);
}

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    var key = keys[id.x];
    for (var bit = 0u; bit < 32u; bit++) {
        let clear = extractBits(key, bit, 1u) == 0u;
        let zeros = count(lane, u32(clear));
        moved[select(zeros.y + lane - zeros.x, zeros.x, clear)] = key;
        workgroupBarrier();
        key = moved[lane];
    }
    keys[id.x] = key;
}
