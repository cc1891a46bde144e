//! The CUDA maths library, whose code NVRTC inlines, against the host's.

use std::f64::consts::PI;

use crate::device::{bytes, launch};
use crate::nvrtc::through_ptx;

/// The name, the arguments, the error allowed in units of the last place, and the reference.
type Function = (&'static str, &'static str, f64, fn(f64, f64) -> f64);

const FUNCTIONS: &[Function] = &[
    ("sin", "x", 2.0, |x, _| x.sin()),
    ("cos", "x", 2.0, |x, _| x.cos()),
    ("tan", "x", 4.0, |x, _| x.tan()),
    ("asin", "x", 2.0, |x, _| x.asin()),
    ("acos", "x", 2.0, |x, _| x.acos()),
    ("atan", "x", 2.0, |x, _| x.atan()),
    ("atan2", "x, y", 3.0, f64::atan2),
    ("sinh", "x", 3.0, |x, _| x.sinh()),
    ("cosh", "x", 2.0, |x, _| x.cosh()),
    ("tanh", "x", 2.0, |x, _| x.tanh()),
    ("asinh", "x", 3.0, |x, _| x.asinh()),
    ("exp", "x", 2.0, |x, _| x.exp()),
    ("exp2", "x", 2.0, |x, _| x.exp2()),
    ("exp10", "x", 2.0, |x, _| 10f64.powf(x)),
    ("expm1", "x", 1.0, |x, _| x.exp_m1()),
    ("log", "x", 1.0, |x, _| x.ln()),
    ("log2", "x", 1.0, |x, _| x.log2()),
    ("log10", "x", 2.0, |x, _| x.log10()),
    ("log1p", "x", 1.0, |x, _| x.ln_1p()),
    ("pow", "x, y", 4.0, f64::powf),
    ("cbrt", "x", 1.0, |x, _| x.cbrt()),
    ("hypot", "x, y", 3.0, f64::hypot),
    ("rsqrt", "x", 2.0, |x, _| 1.0 / x.sqrt()),
    ("sinpi", "T(0.25)", 2.0, |_, _| (PI / 4.0).sin()),
    ("tgamma", "T(5)", 5.0, |_, _| 24.0),
    ("sqrt", "x", 0.0, |x, _| x.sqrt()),
    ("fmod", "x, y", 0.0, |x, y| x % y),
    ("fmin", "x, y", 0.0, f64::min),
    ("copysign", "x, T(-1)", 0.0, |x, _| -x.abs()),
    ("floor", "x", 0.0, |x, _| x.floor()),
    ("round", "x", 0.0, |x, _| x.round()),
    ("rint", "x", 0.0, |x, _| x.round_ties_even()),
    ("ldexp", "x, -9", 0.0, |x, _| x / 512.0),
];

macro_rules! check_library {
    ($float:ident, $c_type:literal, $suffix:literal, $slack:literal) => {
        let calls = FUNCTIONS
            .iter()
            .map(|(name, arguments, ..)| format!("*out++ = {name}{}({arguments});", $suffix));
        let source = format!(
            "typedef {} T; extern \"C\" __global__ void all(const T* in, T* out) {{
                 T x = in[2 * blockIdx.x], y = in[2 * blockIdx.x + 1];
                 out += blockIdx.x * {}; {} }}",
            $c_type,
            FUNCTIONS.len(),
            String::from_iter(calls),
        );
        let corners = [
            0.0,
            -0.0,
            1.0,
            -1.0,
            0.5,
            -2.5,
            $float::MIN_POSITIVE / 8.0,
            $float::INFINITY,
            $float::NAN,
        ];
        let mut inputs = Vec::from_iter(corners.iter().flat_map(|&x| corners.map(|y| [x, y])));
        let mut rng = fastrand::Rng::with_seed(5);
        // The large ones take the slow path of the trigonometric functions.
        for scale in [1e-6, 2.0, 20.0, 150.0, 1e7, 1e30] {
            inputs.extend(
                (0..200).map(|_| [scale, 9.0].map(|scale| ((rng.f64() - 0.5) * scale) as $float)),
            );
        }
        let mut results = vec![0.0 as $float; inputs.len() * FUNCTIONS.len()];
        let shape = [inputs.len() as u32, 1];
        launch(
            &through_ptx(&source, &[]),
            "all",
            shape,
            &mut [bytes(&mut inputs), bytes(&mut results)],
        )
        .unwrap();
        for (&[x, y], row) in inputs.iter().zip(results.chunks(FUNCTIONS.len())) {
            for (&(name, _, ulps, reference), &found) in FUNCTIONS.iter().zip(row) {
                let expected = reference(x.into(), y.into()) as $float;
                let unit = expected.abs().next_up() - expected.abs();
                let allowed = if ulps == 0.0 { 0.0 } else { (ulps + $slack) as $float * unit };
                let same = found == expected || found.is_nan() && expected.is_nan();
                assert!(
                    same || (found - expected).abs() <= allowed,
                    "{name}({x:e}, {y:e}) gave {found:e}, not {expected:e}"
                );
            }
        }
    };
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn single_precision_functions_are_within_a_few_units_of_the_last_place() {
    check_library!(f32, "float", "f", 0.0);
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn double_precision_functions_are_within_a_few_units_of_the_last_place() {
    // Here the host's own error counts too.
    check_library!(f64, "double", "", 1.0);
}
