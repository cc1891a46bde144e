// A radix-2 transform of each 64 complex numbers. WGSL's sine is good to 11 bits.
// workgroups: 2
// binding 0.0: f32[256] range(-1 1) within 0.05 0
@group(0) @binding(0) var<storage, read_write> signals: array<array<vec2f, 64>>;
var<workgroup> stage: array<vec2f, 64>;

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {
    var value = signals[group.x][reverseBits(lane) >> 26u];
    for (var span = 1u; span < 64u; span *= 2u) {
        stage[lane] = value;
        workgroupBarrier();
        let angle = -radians(180.0) * f32(lane % span) / f32(span);
        let turned = mat2x2(cos(angle), sin(angle), -sin(angle), cos(angle)) * stage[lane | span];
        value = stage[lane & ~span] + select(-turned, turned, (lane & span) == 0u);
        workgroupBarrier();
    }
    storageBarrier();
    signals[group.x][lane] = value;
}
