//! Directed rounding, against the host's nearest result and the sign of its error.

use half::f16;
use tenure_ptx::Module;

use crate::device::{HEADER, bytes, launch};

/// Applies `instruction` to each row `[a, b, c]`.
fn apply(instruction: &str, bits: u32, rows: &[[u64; 3]]) -> Vec<u64> {
    let ptx = format!(
        "{HEADER}.entry k(.param .u64 rows) {{ .reg .b{bits} a, b, c, d; .reg .b32 n; .reg .b64 p;
         ld.param.u64 p, [rows]; mov.u32 n, %ctaid.x; mad.wide.u32 p, n, 24, p;
         ld.b{bits} a, [p]; ld.b{bits} b, [p+8]; ld.b{bits} c, [p+16];
         {instruction}; st.b{bits} [p], d; }}"
    );
    let mut rows = rows.to_vec();
    launch(&Module::parse(&ptx).unwrap(), "k", [rows.len() as u32, 1], &mut [bytes(&mut rows)])
        .unwrap();
    rows.iter().map(|row| row[0]).collect()
}

/// The nearest double, and a number with the sign of what the exact result exceeds it by.
type Oracle = fn([f64; 3]) -> (f64, f64);

fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let part = sum - a;
    (sum, (a - (sum - part)) + (b - part))
}

fn fused([a, b, c]: [f64; 3]) -> (f64, f64) {
    // The exact error of a fused multiply-add, by Boldo and Muller's algorithm.
    let (nearest, product) = (a.mul_add(b, c), a * b);
    let (low, lowest) = two_sum(c, a.mul_add(b, -product));
    let (high, middle) = two_sum(product, low);
    (nearest, ((high - nearest) + middle) + lowest)
}

const OPERATIONS: [(&str, &str, Oracle); 7] = [
    ("add", "a, b", |[a, b, _]| two_sum(a, b)),
    ("sub", "a, b", |[a, b, _]| two_sum(a, -b)),
    ("mul", "a, b", |[a, b, _]| (a * b, a.mul_add(b, -(a * b)))),
    ("div", "a, b", |[a, b, _]| (a / b, (-(a / b)).mul_add(b, a) * b.signum())),
    ("rcp", "a", |[a, ..]| (1.0 / a, (-1.0 / a).mul_add(a, 1.0) * a.signum())),
    ("sqrt", "a", |[a, ..]| (a.sqrt(), (-a.sqrt()).mul_add(a.sqrt(), a))),
    ("fma", "a, b, c", fused),
];

macro_rules! check_directions {
    ($float:ident, $bits:literal, $rows:expr) => {
        let raw = Vec::from_iter($rows.iter().map(|row| row.map(|x| x.to_bits() as u64)));
        for (name, operands, oracle) in OPERATIONS {
            for mode in ["rz", "rm", "rp"] {
                let results =
                    apply(&format!("{name}.{mode}.f{} d, {operands}", $bits), $bits, &raw);
                for (row, found) in $rows.iter().zip(results) {
                    let (double, error) = oracle(row.map(f64::from));
                    let nearest = double as $float;
                    let excess = if f64::from(nearest) == double {
                        error
                    } else {
                        double - f64::from(nearest)
                    };
                    let up = mode == "rp" || mode == "rz" && double < 0.0;
                    let expected = match () {
                        () if up && excess > 0.0 => nearest.next_up(),
                        () if !up && excess < 0.0 => nearest.next_down(),
                        () => nearest,
                    };
                    let found = $float::from_bits(found as _);
                    let agree = found == expected || found.is_nan() && expected.is_nan();
                    assert!(agree, "{name}.{mode} {row:?} gave {found:e}, not {expected:e}");
                }
            }
        }
    };
}

#[test]
fn single_precision_is_exact_in_every_direction() {
    let mut rng = fastrand::Rng::with_seed(1);
    let rows = Vec::from_iter((0..5000).map(|round| {
        // Any bits at all; then close exponents, which cancel; then subnormals.
        let (kept, set) = [(u32::MAX, 0), (0x80ff_ffff, 0x3f00_0000), (0x81ff_000f, 0)][round % 3];
        [(); 3].map(|()| f32::from_bits(rng.u32(..) & kept | set))
    }));
    check_directions!(f32, 32, rows);
}

#[test]
fn double_precision_is_exact_in_every_direction() {
    let mut rng = fastrand::Rng::with_seed(2);
    let rows = Vec::from_iter((0..5000).map(|round| {
        // The oracle needs room below the result for its error.
        let spread = [1, 30, 200][round % 3];
        let [a, b, c] =
            [(); 3].map(|()| (rng.f64() - 0.5) / 3.0 * 2f64.powi(rng.i32(-spread..spread)));
        [a, b, if round % 5 == 0 { -(a * b) } else { c }]
    }));
    check_directions!(f64, 64, rows);
}

#[test]
fn half_precision_agrees_with_the_half_crate() {
    let mut rng = fastrand::Rng::with_seed(3);
    let rows = Vec::from_iter((0..=0xffff).map(|a| [a, rng.u64(..=0xffff), 0]));
    let value = |bits: u64| f16::from_bits(bits as u16);
    let sums = apply("add.f16 d, a, b", 16, &rows);
    let products = apply("mul.f16 d, a, b", 16, &rows);
    let same = |a: f16, b: f16| a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan();
    for ((&[a, b, _], sum), product) in rows.iter().zip(sums).zip(products) {
        assert!(same(value(sum), value(a) + value(b)), "{a:#x} + {b:#x}");
        assert!(same(value(product), value(a) * value(b)), "{a:#x} * {b:#x}");
    }
}
