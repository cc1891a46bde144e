//! Floating-point arithmetic.

use super::Decoder;
use super::operands::Shareable;
use crate::parse::Result;
use crate::program::Op;
use crate::softfloat::{DOUBLE, Rounding, SINGLE};
use crate::types::{F32, F64, Kind, Type};

/// A float type with the `.ftz` and `.sat` that go with it.
#[derive(Clone, Copy)]
pub(super) struct Mode {
    pub ty: Type,
    pub flush: bool,
    pub saturate: bool,
}

impl Mode {
    #[inline(always)]
    pub fn input(self, x: u64) -> u64 {
        if self.flush { self.ty.format().flush(x) } else { x }
    }

    pub fn output(self, x: u64) -> u64 {
        if self.saturate { self.ty.format().saturate(self.input(x)) } else { self.input(x) }
    }

    /// Applies `f` to a scalar, or to each half of a pair.
    pub fn apply<const N: usize>(self, operands: [u64; N], f: impl Fn([u64; N]) -> u64) -> u64 {
        let lane =
            |shift: u32, mask: u64| self.output(f(operands.map(|x| self.input(x >> shift & mask))));
        match self.ty.kind {
            Kind::HalfPair => lane(0, 0xffff) | lane(16, 0xffff) << 16,
            _ => lane(0, self.ty.mask),
        }
    }
}

/// Arithmetic that the host does exactly as PTX asks, but for which NaN it makes.
macro_rules! on_host {
    ($decoder:expr, $name:expr, $float:ident, $ty:expr, $format:expr) => {{
        let read = |x: u64| $float::from_bits(x as _);
        let write = |x: $float| if x.is_nan() { $format.nan() } else { x.to_bits() as _ };
        match $name {
            "add" => $decoder.binary([$ty; 2], move |a, b| write(read(a) + read(b))),
            "sub" => $decoder.binary([$ty; 2], move |a, b| write(read(a) - read(b))),
            "mul" => $decoder.binary([$ty; 2], move |a, b| write(read(a) * read(b))),
            "div" => $decoder.binary([$ty; 2], move |a, b| write(read(a) / read(b))),
            "rcp" => $decoder.unary($ty, move |a| write(1.0 / read(a))),
            "sqrt" => $decoder.unary($ty, move |a| write(read(a).sqrt())),
            _ => {
                $decoder.ternary([$ty; 3], move |a, b, c| write(read(a).mul_add(read(b), read(c))))
            }
        }
    }};
}

impl Decoder<'_, '_, '_> {
    fn mode(&mut self) -> Result<Mode> {
        Ok(Mode {
            ty: self.ty(Type::is_float)?,
            flush: self.flag("ftz"),
            saturate: self.flag("sat"),
        })
    }

    fn lanewise<const N: usize>(
        &mut self,
        mode: Mode,
        f: impl Fn([u64; N]) -> u64 + Shareable,
    ) -> Result<Op> {
        self.variadic([mode.ty; N], move |operands| mode.apply(operands, &f))
    }

    /// The operations whose result is the exact one, rounded once.
    pub(super) fn rounded(&mut self, name: &str) -> Result<Op> {
        let mode = self.mode()?;
        let format = mode.ty.format();
        if name == "div" && mode.ty == F32 && self.flag("approx") {
            // A card multiplies by the reciprocal, which underflows above 2^126.
            return self.lanewise(mode, |[a, b]| {
                match b & 0x7fff_ffff > 0x7e80_0000 && !SINGLE.is_nan(b) {
                    true => SINGLE.mul(a, b & SINGLE.sign(), Rounding::Nearest),
                    false => SINGLE.div(a, b, Rounding::Nearest),
                }
            });
        }
        let optional = matches!(name, "add" | "sub" | "mul") || name == "div" && self.flag("full");
        let rounding = self.rounding("").or(optional.then_some(Rounding::Nearest));
        let rounding = rounding.ok_or("it needs a rounding suffix")?;
        let plain = rounding == Rounding::Nearest && !mode.flush && !mode.saturate;
        match name {
            _ if plain && mode.ty == F32 => on_host!(self, name, f32, F32, SINGLE),
            _ if plain && mode.ty == F64 => on_host!(self, name, f64, F64, DOUBLE),
            "add" => self.lanewise(mode, move |[a, b]| format.add(a, b, rounding)),
            "sub" => self.lanewise(mode, move |[a, b]| format.add(a, b ^ format.sign(), rounding)),
            "mul" => self.lanewise(mode, move |[a, b]| format.mul(a, b, rounding)),
            "div" => self.lanewise(mode, move |[a, b]| format.div(a, b, rounding)),
            "rcp" => self.lanewise(mode, move |[a]| format.div(format.one(), a, rounding)),
            "sqrt" => self.lanewise(mode, move |[a]| format.sqrt(a, rounding)),
            _ => self.lanewise(mode, move |[a, b, c]| format.fma(a, b, c, rounding)),
        }
    }

    pub(super) fn unrounded(&mut self, name: &str) -> Result<Op> {
        let mode = self.mode()?;
        let format = mode.ty.format();
        let sign = format.sign();
        match name {
            "abs" => self.lanewise(mode, move |[a]| a & !sign),
            "neg" => self.lanewise(mode, move |[a]| a ^ sign),
            "copysign" => self.lanewise(mode, move |[a, b]| a & sign | b & !sign),
            _ => {
                let (least, keep_nan) = (name == "min", self.flag("NaN"));
                self.lanewise(mode, move |[a, b]| match (format.is_nan(a), format.is_nan(b)) {
                    (false, false) => {
                        let less = format.value(a).total_cmp(&format.value(b)).is_lt();
                        if less == least { a } else { b }
                    }
                    (true, false) if !keep_nan => b,
                    (false, true) if !keep_nan => a,
                    _ => format.nan(),
                })
            }
        }
    }

    /// These are computed in double precision, so they are more accurate than a card's.
    pub(super) fn approximate(&mut self, name: &str) -> Result<Op> {
        self.required(&["approx"])?;
        let mode = self.mode()?;
        let format = mode.ty.format();
        let function: fn(f64) -> f64 = match name {
            "rcp" => f64::recip,
            "sqrt" => f64::sqrt,
            "rsqrt" => |x| x.sqrt().recip(),
            "sin" => f64::sin,
            "cos" => f64::cos,
            "lg2" => f64::log2,
            "ex2" => f64::exp2,
            _ => f64::tanh,
        };
        // The `.ftz.f64` forms read and write the upper word alone.
        let used = if mode.ty == F64 && mode.flush { u64::MAX << 32 } else { u64::MAX };
        self.lanewise(mode, move |[a]| {
            format.encode(function(format.value(a & used)), Rounding::Nearest) & used
        })
    }
}
