//! Built-in functions of floats, one component at a time. Those of f16 are computed in f32.

use naga::MathFunction as Math;

use super::builder::Builder;
use super::{Number, Result, unsupported};
use crate::host::code::Operand;

/// A fraction in [0.5, 1) and a power of two. Every f32 is a normal f64, subnormals too.
fn frexp(value: f32) -> (f32, i32) {
    if value == 0.0 || !value.is_finite() {
        return (value, 0);
    }
    let exponent = (f64::from(value).to_bits() >> 52 & 0x7ff) as i32 - 1022;
    (ldexp(value, -exponent), exponent)
}

fn ldexp(value: f32, exponent: i32) -> f32 {
    let power = f64::from_bits(((exponent.clamp(-512, 512) + 1023) as u64) << 52);
    (f64::from(value) * power) as f32
}

fn saturate(value: f32) -> f32 {
    clamp(value, 0.0, 1.0)
}

/// Unlike `f32::clamp`, this takes bounds in any order, and NaN.
pub(super) fn clamp(value: f32, low: f32, high: f32) -> f32 {
    value.max(low).min(high)
}

fn smoothstep(low: f32, high: f32, value: f32) -> f32 {
    let t = saturate((value - low) / (high - low));
    t * t * (3.0 - 2.0 * t)
}

/// Those that are a call into the maths library anyway, and so can share one loop.
fn transcendental(function: Math) -> Option<fn(f32) -> f32> {
    Some(match function {
        Math::Sin => f32::sin,
        Math::Cos => f32::cos,
        Math::Tan => f32::tan,
        Math::Sinh => f32::sinh,
        Math::Cosh => f32::cosh,
        Math::Tanh => f32::tanh,
        Math::Asin => f32::asin,
        Math::Acos => f32::acos,
        Math::Atan => f32::atan,
        // Rust computes these three by formulas that lose digits in f32.
        Math::Asinh => |a| f64::from(a).asinh() as f32,
        Math::Acosh => |a| f64::from(a).acosh() as f32,
        Math::Atanh => |a| f64::from(a).atanh() as f32,
        Math::Exp => f32::exp,
        Math::Exp2 => f32::exp2,
        Math::Log => f32::ln,
        Math::Log2 => f32::log2,
        _ => return None,
    })
}

impl Builder {
    pub fn float_function(
        &mut self,
        function: Math,
        [a, b, c, _]: [Operand; 4],
    ) -> Result<Operand> {
        Ok(match function {
            Math::Abs => self.map(a, f32::abs),
            Math::Sign => self.map(a, |a: f32| f32::from(i8::from(a > 0.0) - i8::from(a < 0.0))),
            Math::Saturate => self.map(a, saturate),
            Math::Ceil => self.map(a, f32::ceil),
            Math::Floor => self.map(a, f32::floor),
            Math::Trunc => self.map(a, f32::trunc),
            Math::Round => self.map(a, f32::round_ties_even),
            Math::Fract => self.map(a, |a: f32| a - a.floor()),
            Math::Radians => self.map(a, f32::to_radians),
            Math::Degrees => self.map(a, f32::to_degrees),
            Math::Sqrt => self.map(a, f32::sqrt),
            Math::InverseSqrt => self.map(a, |a: f32| 1.0 / a.sqrt()),
            Math::QuantizeToF16 => self.round(a, Number::F16),
            Math::Min => self.map2(a, b, f32::min),
            Math::Max => self.map2(a, b, f32::max),
            Math::Atan2 => self.map2(a, b, f32::atan2),
            Math::Pow => self.map2(a, b, f32::powf),
            Math::Ldexp => self.map2(a, b, ldexp),
            Math::Step => self.map2(a, b, |edge: f32, value: f32| f32::from(edge <= value)),
            Math::Clamp => self.map3([a, b, c], clamp),
            Math::SmoothStep => self.map3([a, b, c], smoothstep),
            // WGSL lets it round twice. `mul_add` is a slow call unless the target promises FMA.
            Math::Fma => self.map3([a, b, c], |a: f32, b: f32, c: f32| a * b + c),
            Math::Mix => self.map3([a, b, c], |a: f32, b: f32, t: f32| a * (1.0 - t) + b * t),
            _ => self.map(a, transcendental(function).ok_or_else(|| unsupported(function))?),
        })
    }

    /// `modf` or `frexp`: all the fractions, then all the whole parts or exponents.
    pub fn decompose(&mut self, function: Math, vector: &[Operand]) -> Vec<Operand> {
        let split = |&a| match function {
            Math::Modf => (self.map(a, f32::fract), self.map(a, f32::trunc)),
            _ => (self.map(a, |a| frexp(a).0), self.map(a, |a| frexp(a).1)),
        };
        let (fractions, rest): (Vec<_>, Vec<_>) = vector.iter().map(split).unzip();
        [fractions, rest].concat()
    }
}
