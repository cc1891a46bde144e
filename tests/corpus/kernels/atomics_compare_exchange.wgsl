// Adds floats with a compare-exchange loop. They are whole numbers, so the order does not matter.
// workgroups: 16
// binding 0.0: f32[1024] whole(0 100)
// binding 0.1: f32[8] zero
// binding 0.2: u32[1024] zero
@group(0) @binding(0) var<storage> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> sums: array<atomic<u32>, 8>;
@group(0) @binding(2) var<storage, read_write> refused: array<u32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let sum = &sums[id.x % 8u];
    var old = atomicLoad(sum);
    loop {
        let attempt =
            atomicCompareExchangeWeak(sum, old, bitcast<u32>(bitcast<f32>(old) + input[id.x]));
        if attempt.exchanged { break; }
        old = attempt.old_value;
    }
    refused[id.x] = u32(!atomicCompareExchangeWeak(sum, 0xffffffffu, 0u).exchanged);
}
