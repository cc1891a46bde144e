// Operands and arguments are evaluated from left to right, and `&&` and `||` stop early.
// workgroups: 1
// binding 0.0: u32[128] iota
@group(0) @binding(0) var<storage, read_write> data: array<array<u32, 4>>;
var<private> counter: u32;

fn next() -> u32 {
    counter++;
    return counter;
}

fn digits(a: u32, b: u32, c: u32) -> u32 { return a * 100u + b * 10u + c; }

@compute @workgroup_size(32)
fn main(@builtin(global_invocation_id) id: vec3u) {
    data[id.x][0] = digits(next(), counter, next());
    data[id.x][1] = counter + next() * 10u + counter * 100u;
    let odd = id.x % 2u == 1u;
    if (odd && next() > 100u) || (id.x % 3u == 0u || next() > 100u) { counter += 10u; }
    data[id.x][2] = counter;
    _ = next();
    data[id.x][3] = select(next(), next(), odd) + counter;
}
