//! CUDA C, compiled by the real NVRTC, against the same work done in Rust.

use std::sync::LazyLock;

use half::f16;
use tenure_ptx::{Launch, Module, ptx_in_cubin};

use crate::device::{Buffers, bytes, launch};
use crate::nvrtc::{cubin, through_cubin, through_ptx};

/// The same source by each route that a driver may be given it.
static MODULES: LazyLock<[Module; 3]> = LazyLock::new(|| {
    let source = include_str!("cuda/programs.cu");
    [
        through_ptx(source, &[WIDE]),
        through_ptx(source, &[WIDE, "-G"]),
        through_cubin(source, &[WIDE]),
    ]
});
const WIDE: &str = "--device-int128";

fn random<T>(count: usize, mut make: impl FnMut(&mut fastrand::Rng) -> T) -> Vec<T> {
    let mut rng = fastrand::Rng::with_seed(count as u64);
    (0..count).map(|_| make(&mut rng)).collect()
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn a_tiled_matrix_product_is_exact_on_small_integers() {
    let mut a = random(24 * 24, |rng| rng.i8(..) as f32);
    let mut b = Vec::from_iter(a.iter().rev().copied());
    let cell = |at: usize| (0..24).map(|k| a[at / 24 * 24 + k] * b[k * 24 + at % 24]).sum::<f32>();
    let expected = Vec::from_iter((0..24 * 24).map(cell));
    for module in &*MODULES {
        let mut c = vec![0f32; 24 * 24];
        launch(
            module,
            "matrix_product",
            [9, 64],
            &mut [bytes(&mut a), bytes(&mut b), bytes(&mut c)],
        )
        .unwrap();
        assert_eq!(c, expected);
        let kernel = module.kernel("matrix_product").unwrap();
        assert_eq!((kernel.static_shared_bytes(), kernel.max_threads()), (512, Some(64)));
    }
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn a_scan_crosses_warps_through_dynamic_shared_memory() {
    for module in &*MODULES {
        let mut data = random(1024, |rng| rng.u64(..1 << 50));
        let expected = Vec::from_iter((1..=1024).map(|end| data[..end].iter().sum::<u64>()));
        launch(module, "prefix_sum", [1, 1024], &mut [bytes(&mut data)]).unwrap();
        assert_eq!(data, expected);
    }
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn a_histogram_counts_every_byte() {
    let mut data = random(4096, |rng| rng.u8(..));
    let expected = Vec::from_iter(
        (0..=255).map(|bin| data.iter().filter(|&&byte| byte == bin).count() as u32),
    );
    for module in &*MODULES {
        let mut counts = vec![0u32; 256];
        launch(module, "histogram", [4, 256], &mut [&mut data, bytes(&mut counts)]).unwrap();
        assert_eq!(counts, expected);
    }
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn a_warp_is_whole_again_after_a_divergent_loop() {
    for module in &*MODULES {
        let mut turns = [0u32, 1, 1, 5, 5, 5];
        launch(module, "diverge", [1, 6], &mut [bytes(&mut turns)]).unwrap();
        assert_eq!(turns, [601, 602, 602, 603, 603, 603]);
    }
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn calls_pass_structs_and_pointers_into_every_space() {
    let mixed = [3, 2f64.to_bits(), 30 << 32 | 20 << 16 | 10];
    let parameters: &[&[u8]] = &[bytemuck::cast_slice(&mixed), &(1u64 << 32).to_le_bytes()];
    let launch = Launch { grid: [1; 3], block: [4, 1, 1], dynamic_shared_bytes: 0, parameters };
    for module in &*MODULES {
        let mut out = [[0; 6]; 4];
        module.kernel("calls").unwrap().run(&launch, &mut Buffers(&mut [bytes(&mut out)])).unwrap();
        assert_eq!(
            out,
            [
                [55, 26, 2, 0, 53, 0],
                [-11, 46, 3, 1, 52, 11],
                [144, 66, 5, 4, 51, 22],
                [-13, 26, 7, 9, 50, 33]
            ]
        );
    }
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn every_thread_of_a_three_dimensional_grid_runs() {
    let parameters: &[&[u8]] = &[&(1u64 << 32).to_le_bytes()];
    let launch = Launch { grid: [2, 3, 4], block: [5, 3, 4], dynamic_shared_bytes: 0, parameters };
    for module in &*MODULES {
        let mut out = vec![[0u32; 4]; 24 * 60];
        module
            .kernel("positions")
            .unwrap()
            .run(&launch, &mut Buffers(&mut [bytes(&mut out)]))
            .unwrap();
        assert_eq!(out, Vec::from_iter((0..24 * 60).map(|n| [n / 60, n % 60, n % 60 % 32, 4])));
    }
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn integer_arithmetic_agrees_with_rust() {
    let mut pairs = random(512, |rng| [rng.i64(..) >> rng.u32(..40), rng.i64(..) >> rng.u32(..40)]);
    let expected = Vec::from_iter(pairs.iter().map(|&[a, b]| {
        let bytewise = |f: fn(u8, u8) -> u8| {
            u32::from_le_bytes(std::array::from_fn(|i| f(a.to_le_bytes()[i], b.to_le_bytes()[i])))
                .into()
        };
        [
            a / b,
            (a as u64 % 1_000_003) as i64,
            (a as i32 / 7).into(),
            (a as i16 % (b | 1) as i16).into(),
            ((i128::from(a) * i128::from(b)) >> 64) as i64,
            ((a as u128).wrapping_mul((b as u64).into()).wrapping_add(a as u128) >> 70) as i64,
            (a.leading_zeros() + 100 * (a.trailing_zeros() + 1) + 10000 * a.count_ones()).into(),
            a.reverse_bits(),
            (a as u32).rotate_left(b as u32).into(),
            (a as u32).swap_bytes().into(),
            bytewise(u8::saturating_add),
            bytewise(u8::abs_diff),
        ]
    }));
    for module in &*MODULES {
        let mut out = vec![[0i64; 12]; 512];
        launch(module, "integers", [1, 512], &mut [bytes(&mut pairs), bytes(&mut out)]).unwrap();
        out.iter().zip(&expected).for_each(|(found, expected)| assert_eq!(found, expected));
    }
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn half_arithmetic_agrees_with_rust() {
    let mut rows = random(256, |rng| [(); 4].map(|()| f16::from_f32(rng.f32() * 20.0 - 10.0)));
    let expected = Vec::from_iter(rows.iter().map(|row| {
        let [ax, ay, bx, by] = row.map(f32::from);
        let (greater, root) = (|a, b| f32::from(a > b), |x: f32| x.abs().sqrt());
        [
            ax * bx,
            ay * by,
            greater(ax, bx),
            greater(ay, by),
            ay / bx,
            ax.floor(),
            root(ax),
            root(ay),
        ]
        .map(f16::from_f32)
    }));
    for module in &*MODULES {
        let (mut out, mut total) = (vec![[f16::ZERO; 8]; 256], [f16::ZERO; 2]);
        launch(
            module,
            "halves",
            [1, 256],
            &mut [bytes(&mut rows), bytes(&mut out), bytes(&mut total)],
        )
        .unwrap();
        out.iter().zip(&expected).for_each(|(found, expected)| assert_eq!(found, expected));
        assert_eq!(total.map(f32::from), [256.0, 512.0]);
    }
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn a_failed_assertion_is_a_trap_that_quotes_it() {
    for module in &*MODULES {
        let run = |value: i32| launch(module, "checked", [1, 1], &mut [bytes(&mut [value])]);
        assert_eq!(run(1), Ok(()));
        assert!(
            run(2)
                .unwrap_err()
                .to_string()
                .contains(r#"assertion "*value < 2" failed at "test.cu""#)
        );
    }
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn printf_writes_to_standard_output() {
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    let output = child.args(["--ignored", "a_failed_assertion"]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("printf:  0.50 00ff -1%\n"));
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn the_rest_of_the_device_library_loads_and_runs_to_the_end() {
    for options in [&[][..], &["--use_fast_math", "-lineinfo"]] {
        let module = through_ptx(include_str!("cuda/everything_else.cu"), options);
        let (mut out, mut cell) = ([0f64; 256], [0u64; 2]);
        launch(
            &module,
            "everything",
            [1, 32],
            &mut [bytes(&mut [0.5, 2.25]), bytes(&mut out), bytes(&mut cell)],
        )
        .unwrap();
        assert!((out[1] - 0.520_499_877_813_046_5).abs() < 1e-15, "erf(0.5) gave {}", out[1]);
        assert_eq!(cell[1], 1);
    }
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn a_cubin_without_line_information_carries_no_ptx() {
    assert_eq!(ptx_in_cubin(&cubin("__global__ void nothing() {}", &[])), None);
}
