//! What is too large is refused with a reason, and what is just large runs.

use crate::{compile, launch, run_body};

const DATA: &str = "@group(0) @binding(0) var<storage, read_write> data: array<u32>;";

#[track_caller]
fn assert_refused(source: &str, reason: &str) {
    let message = compile(&format!("{DATA}{source}")).unwrap_err().message;
    assert!(message.contains(reason), "{message}");
}

/// `f0` to `f{levels}`, in which `$` is a call of the function before.
fn chain(levels: usize, first: &str, body: &str) -> String {
    let function =
        |n: usize| format!("fn f{n}() {{ {} }}", body.replace('$', &format!("f{}();", n - 1)));
    let functions: String = (1..=levels).map(function).collect();
    format!(
        "fn f0() {{ {first} }} {functions} @compute @workgroup_size(2) fn main() {{ f{levels}(); }}"
    )
}

#[test]
fn an_oversized_workgroup_is_refused() {
    assert_refused("@compute @workgroup_size(33, 32) fn main() {}", "1024 invocations");
    let memory = "var<workgroup> big: array<u32, 262145>;
        @compute @workgroup_size(1) fn main() { big[data[0]] = 1u; }";
    assert_refused(memory, "1 MiB");
}

#[test]
fn variables_count_while_their_function_runs() {
    let local = "var big: array<u32, 60000>; big[data[0]] = 1u; data[1] += big[5];";
    assert_refused(&chain(2, local, &format!("{local} $")), "512 KiB");
    let program = compile(&format!("{DATA}{}", chain(2, local, "$ $ $"))).unwrap();
    assert_eq!(launch(&program, vec![vec![5, 0]], [1; 3]), [[5, 9]]);
}

#[test]
fn live_values_count_as_variables() {
    let copies = "@group(0) @binding(1) var<storage, read_write> big: array<array<u32, 50000>, 3>;
        @compute @workgroup_size(1) fn main() {
            let a = big[0]; let b = big[1]; let c = big[2];
            big[0] = b; big[1] = c; big[2] = a;
        }";
    assert_refused(copies, "512 KiB");
}

#[test]
fn calls_that_double_at_each_level_are_refused() {
    assert_refused(&chain(40, "data[0]++;", "$ $"), "inlined");
    assert_refused(&chain(40, "", "$ $"), "inlined");
}

#[test]
fn deep_nesting_runs_or_is_refused_but_does_not_overflow_the_stack() {
    let ladder = format!("{} {{ $ }}", "if data[1] == 1u {} else ".repeat(250));
    let program = compile(&format!("{DATA}{}", chain(30, "data[0] = 7u;", &ladder))).unwrap();
    assert_eq!(launch(&program, vec![vec![0, 0]], [1; 3]), [[7, 0]]);
    assert_refused(&chain(40, "data[0] = 7u;", &ladder), "nested");
}

#[test]
fn a_value_outlives_a_distant_write_to_its_variable() {
    let filler = "data[2] += 1u;".repeat(300);
    let body =
        format!("var x = data[0]; let old = x; {filler} x = 9u; data[0] = x; data[1] = old;");
    assert_eq!(run_body(1, 1, vec![4, 0, 0], &body), [9, 4, 300]);
}
