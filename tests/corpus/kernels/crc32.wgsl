// The CRC-32 of each 8 words, with a constant table that is indexed as the kernel runs.
// workgroups: 2
// binding 0.0: u32[512] bits
// binding 0.1: u32[64] zero
const NIBBLES = array<u32, 16>(
    0x00000000, 0x1db71064, 0x3b6e20c8, 0x26d930ac, 0x76dc4190, 0x6b6b51f4, 0x4db26158, 0x5005713c,
    0xedb88320, 0xf00f9344, 0xd6d6a3e8, 0xcb61b38c, 0x9b64c2b0, 0x86d3d2d4, 0xa00ae278, 0xbdbdf21c,
);
@group(0) @binding(0) var<storage> messages: array<array<u32, 8>>;
@group(0) @binding(1) var<storage, read_write> checks: array<u32>;

@compute @workgroup_size(32)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let message = messages[id.x];
    var crc = ~0u;
    for (var word = 0; word < 8; word++) {
        crc ^= message[word];
        for (var nibble = 0; nibble < 8; nibble++) { crc = NIBBLES[crc & 15u] ^ (crc >> 4u); }
    }
    checks[id.x] = ~crc;
}
