// Loops of every form, left by `break`, `continue`, `break if` and `return` in different lanes.
// workgroups: 2
// binding 0.0: u32[100] range(0 60)
// binding 0.1: u32[400] zero
@group(0) @binding(0) var<storage> input: array<u32>;
@group(0) @binding(1) var<storage, read_write> output: array<vec4u>;

fn smallest_factor(n: u32) -> u32 {
    for (var a = 2u; a < n; a++) {
        for (var b = a; a * b <= n; b++) {
            if a * b == n { return a; }
        }
    }
    return n;
}

@compute @workgroup_size(50)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let n = input[id.x];
    var result = vec4(smallest_factor(n), 0u, 0u, 0u);
    var i = 0u;
    loop {
        let step = 1u + i % 3u;
        if i % 2u == 0u { continue; }
        result.y += i;
        continuing {
            i += step;
            break if i >= n;
        }
    }
    while i > 0u {
        // Both start again in each round.
        var fresh: u32;
        var primed = 5u;
        fresh += i;
        primed += fresh;
        result.z += primed;
        if i % 7u == 0u { break; }
        i--;
    }
    output[id.x] = result;
    for (;;) {
        if output[id.x].w * 4u >= n { return; }
        output[id.x].w++;
    }
}
