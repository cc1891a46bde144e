//! Seeded kernels with subgroup operations under every kind of branch and early exit.

use fastrand::Rng;

pub fn kernel(seed: u64) -> String {
    let random = &mut Rng::with_seed(seed);
    let [callee, main] = [false, true].map(|may_call| block(random, 3, false, may_call));
    // 40 invocations make one full subgroup and a part of another.
    format!(
        "// workgroups: 1
        // binding 0.0: u32[40] bits
        @group(0) @binding(0) var<storage, read_write> data: array<u32>;
        var<private> x: u32;
        fn callee() -> u32 {{ {callee} return subgroupMax(x); }}
        fn work() -> u32 {{ {main} return subgroupBallot(true).x; }}
        @compute @workgroup_size(40)
        fn main(@builtin(local_invocation_index) index: u32) {{
            x = data[index];
            let result = work();
            data[index] = result ^ x ^ subgroupAdd(x);
        }}"
    )
}

fn block(random: &mut Rng, depth: u32, in_loop: bool, may_call: bool) -> String {
    (0..random.u32(2..4)).map(|_| statement(random, depth, in_loop, may_call)).collect()
}

fn statement(random: &mut Rng, depth: u32, in_loop: bool, may_call: bool) -> String {
    let bits = format!("((x >> {}) & 3)", random.u32(..28));
    let (choice, counter) = (random.u32(if depth == 0 { 4..9 } else { 0..9 }), format!("i{depth}"));
    let mut inner = |in_loop| block(random, depth - 1, in_loop, may_call);
    match choice {
        0 => format!("if {bits} < 2 {{ {} }} else {{ {} }}\n", inner(in_loop), inner(in_loop)),
        1 => format!(
            "switch {bits} {{ case 0, 1 {{ {} }} case 2, default {{ if x % 3 == 0 {{ break; }} {} }} }}\n",
            inner(in_loop),
            inner(in_loop)
        ),
        2 => format!(
            "for (var {counter} = {bits}; {counter} < 3; {counter}++) {{ {} }}\n",
            inner(true)
        ),
        3 => format!(
            "{{ var {counter} = {bits}; loop {{ {} continuing {{
                {counter}++; x += subgroupAdd(1u); break if {counter} > 2; }} }} }}\n",
            inner(true)
        ),
        4 if in_loop => {
            format!("if {bits} == 0 {{ {}; }}\n", ["break", "continue"][random.usize(..2)])
        }
        4 => format!("if {bits} == 0 {{ if x % 5 < 2 {{ return subgroupXor(x); }} }}\n"),
        5 if may_call && depth > 1 => "x ^= callee();\n".to_owned(),
        _ => {
            let operations = [
                "subgroupAdd(x)",
                "subgroupExclusiveAdd(x)",
                "subgroupInclusiveMul(x | 1)",
                "subgroupMin(vec2(x, ~x)).y",
                "subgroupBroadcastFirst(x)",
                "subgroupBallot(x % 2 == 0).x",
                "u32(subgroupAll(x % 16 != 0))",
            ];
            format!("x = x * 747796405 + {};\n", operations[random.usize(..operations.len())])
        }
    }
}
