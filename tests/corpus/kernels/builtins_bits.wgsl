// Counting, finding, extracting and inserting bits, with fields that run past the word.
// workgroups: 8
// binding 0.0: u32[1024] edges
// binding 0.1: u32[1024] range(0 36)
// binding 0.2: u32[6144] zero
@group(0) @binding(0) var<storage> pairs: array<vec2u>;
@group(0) @binding(1) var<storage> fields: array<vec2u>;
@group(0) @binding(2) var<storage, read_write> output: array<array<u32, 12>>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let u = pairs[id.x].x;
    let s = i32(u);
    let offset = fields[id.x].x;
    let count = fields[id.x].y;
    output[id.x] = array(
        countOneBits(u), countLeadingZeros(u), countTrailingZeros(u), reverseBits(u),
        firstLeadingBit(u), u32(firstLeadingBit(s)), firstTrailingBit(u), u32(countLeadingZeros(s)),
        extractBits(u, offset, count), u32(extractBits(s, offset, count)),
        insertBits(u, pairs[id.x].y, offset, count),
        u32(insertBits(vec2(s), vec2(-1), offset, count).y),
    );
}
