// Moves a counter on. What changes from step to step is kept on the device, so a graph needs no input.

@group(0) @binding(0) var<storage, read_write> counter: u32;
@group(0) @binding(1) var<uniform> amount: u32;

@compute @workgroup_size(1)
fn main() { counter += amount; }
