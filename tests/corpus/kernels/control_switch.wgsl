// A small machine: cases with several values, a default in the middle, and exits from a loop.
// workgroups: 2
// binding 0.0: i32[1024] range(-2 9)
// binding 0.1: i32[64] zero
@group(0) @binding(0) var<storage> programs: array<array<i32, 16>>;
@group(0) @binding(1) var<storage, read_write> output: array<i32>;

fn run(index: u32) -> i32 {
    var value = 1;
    for (var at = 0; at < 16; at++) {
        switch programs[index][at] {
            case 0, -1: { value += at; }
            case 1: { continue; }
            case 2, default: { value *= 3; }
            case 3: {
                if value % 2 == 0 { break; }
                value = -value;
            }
            case 4: {
                switch u32(at) % 4u {
                    case 3u: { return value; }
                    case 1u: { continue; }
                    default: {}
                }
                value -= 7;
            }
        }
        if value > 5000 { break; } else if value < -5000 { value = 0; } else { value ^= 1; }
    }
    return value + 100000;
}

@compute @workgroup_size(32)
fn main(@builtin(global_invocation_id) id: vec3u) { output[id.x] = run(id.x); }
