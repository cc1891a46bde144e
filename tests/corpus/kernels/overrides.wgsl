// Overrides of each type set a workgroup's size, an array's length and other overrides.
// override: WIDTH = 24
// override: GAIN = 0.5
// override: 7 = -3
// override: MIRROR = 1
// workgroups: 3
// binding 0.0: f32[72] iota
override WIDTH: u32 = 64;
override GAIN: f32;
@id(7) override OFFSET: i32 = 100;
override MIRROR = false;
override UNTOUCHED = 4.0;
override LAST = WIDTH - 1u;
@group(0) @binding(0) var<storage, read_write> data: array<f32>;
var<workgroup> row: array<f32, WIDTH>;
var<private> bias = UNTOUCHED * GAIN;

@compute @workgroup_size(WIDTH)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    row[lane] = data[id.x];
    workgroupBarrier();
    data[id.x] = row[select(lane, LAST - lane, MIRROR)] * GAIN + f32(OFFSET) + bias;
}
