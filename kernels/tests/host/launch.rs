//! Launches: their arguments, and workgroups on several threads.

use tenure_kernels::host::Bytes;

use crate::{compile, launch, run_body};

const COPY: &str = "
    @group(0) @binding(0) var<storage> input: vec2u;
    @group(0) @binding(1) var<storage, read_write> output: array<u32>;
    @compute @workgroup_size(1) fn main() { output[0] = input.y; }";

#[test]
fn bindings_that_do_not_fit_are_refused_by_name() {
    let program = compile(COPY).unwrap();
    let refusal = |bindings: &mut [Bytes]| program.run(bindings, [1; 3]).unwrap_err().message;
    let (input, mut words) = ([1; 8], [0u32; 3]);
    let output: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
    assert!(refusal(&mut [Bytes::Read(&input)]).contains("uses 2 bindings, and 1 were given"));
    assert!(
        refusal(&mut [Bytes::Read(&input), Bytes::Read(output)])
            .contains("`output` is `read_write`")
    );
    let short = refusal(&mut [Bytes::Read(&input[..4]), Bytes::Write(output)]);
    assert!(short.contains("`input` needs at least 8 bytes, and has 4"));
    for range in [1..9, 0..6] {
        let ragged = refusal(&mut [Bytes::Read(&input), Bytes::Write(&mut output[range])]);
        assert!(ragged.contains("`output` must start and end on multiples of 4"));
    }
    assert_eq!(output, [0; 12]);

    program.run(&mut [Bytes::Read(&input), Bytes::Write(output)], [1; 3]).unwrap();
    assert_eq!(words, [0x0101_0101, 0, 0]);
}

#[test]
fn an_empty_grid_runs_nothing_and_an_uncountable_one_is_refused() {
    let program = compile(COPY).unwrap();
    assert_eq!(launch(&program, vec![vec![1, 2], vec![0]], [u32::MAX, 0, 5])[1], [0]);
    let mut output = [0u32];
    let mut bindings = [Bytes::Read(&[0; 8]), Bytes::Write(bytemuck::cast_slice_mut(&mut output))];
    assert!(program.run(&mut bindings, [u32::MAX; 3]).unwrap_err().message.contains("too many"));
}

#[test]
fn a_kernel_that_does_nothing_runs() {
    let program = compile("@compute @workgroup_size(3) fn main() {}").unwrap();
    assert_eq!(program.run(&mut [], [2; 3]), Ok(()));
}

#[test]
fn a_large_launch_runs_each_invocation_once() {
    for (size, workgroups) in [(1, 100_003), (33, 10_007), (1024, 301)] {
        let total = size * workgroups;
        let result = run_body(size, workgroups, vec![1; total as usize], "data[id.x] += id.x;");
        assert!(result.into_iter().eq(1..=total), "{workgroups} workgroups of {size}");
    }
}

#[test]
fn threads_share_atomics_and_the_halves_of_a_word() {
    let program = compile(
        "enable f16;
        @group(0) @binding(0) var<storage, read_write> total: atomic<u32>;
        @group(0) @binding(1) var<storage, read_write> halves: array<f16>;
        @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) {
            for (var i = 0; i < 200000; i++) {
                atomicAdd(&total, 1u);
                halves[id.x] = (halves[id.x] + 1h) % 999h;
            }
        }",
    );
    let result = launch(&program.unwrap(), vec![vec![0], vec![0]], [2, 1, 1]);
    let half = u32::from(half::f16::from_f32(200.0).to_bits());
    assert_eq!(result, [[400_000], [half << 16 | half]]);
}

#[test]
fn a_workgroup_may_wait_for_an_earlier_one() {
    let program = compile(
        "@group(0) @binding(0) var<storage, read_write> turn: atomic<u32>;
        @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) {
            for (var i = 0; i < 100 || atomicLoad(&turn) != id.x; i++) {}
            atomicAdd(&turn, 1u);
        }",
    );
    assert_eq!(launch(&program.unwrap(), vec![vec![0]], [200, 1, 1]), [[200]]);
}

#[test]
fn a_kernel_that_races_writes_one_of_its_values() {
    let result = run_body(64, 20_000, vec![0], "data[0] = (id.x % 255u + 1u) * 0x01010101u;");
    assert!(result[0] > 0 && result[0].is_multiple_of(0x0101_0101));
}

#[test]
fn one_program_serves_several_threads_at_once() {
    let program = &compile(COPY).unwrap();
    std::thread::scope(|scope| {
        for n in 1..4 {
            scope.spawn(move || {
                assert_eq!(launch(program, vec![vec![0, n], vec![0]], [99; 3])[1], [n])
            });
        }
    });
}
