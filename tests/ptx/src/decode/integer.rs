//! Integer arithmetic.

use super::operands::Shareable;
use super::{Decoder, compute};
use crate::parse::Result;
use crate::program::Op;
use crate::types::{JUNK, S32, Type};

fn is_word(ty: Type) -> bool {
    ty.is_integer() && ty.bits == 32
}

impl Decoder<'_, '_, '_> {
    pub(super) fn add(&mut self, name: &str) -> Result<Op> {
        let ty = self.ty(Type::is_integer)?;
        let sign = if name.starts_with("sub") { -1 } else { 1 };
        if name.ends_with('c') || self.suffixes.contains(&"cc") {
            return self.with_carry(name, ty, 2, move |a, b, _| (a, b, sign));
        }
        if ty == S32 && self.flag("sat") {
            return self
                .binary([ty; 2], move |a, b| ty.saturate(ty.integer(a) + sign * ty.integer(b)));
        }
        match name {
            "add" => self.binary([ty; 2], u64::wrapping_add),
            _ => self.binary([ty; 2], u64::wrapping_sub),
        }
    }

    pub(super) fn multiply(&mut self, name: &str) -> Result<Op> {
        let narrow = name.ends_with("24");
        let ty = self.ty(if narrow { is_word } else { Type::is_integer })?;
        let part = match ty.bits < 64 && !narrow {
            true => self.required(&["lo", "hi", "wide"])?,
            false => self.required(&["lo", "hi"])?,
        };
        let factor = if narrow { Type::new(ty.kind, 24) } else { ty };
        let addend = if part == "wide" { Type::new(ty.kind, ty.bits * 2) } else { ty };
        let shift = match part {
            "hi" if narrow => 16,
            "hi" => ty.bits,
            _ => 0,
        };
        let product = move |a, b| (ty.integer(a).wrapping_mul(ty.integer(b)) >> shift) as u64;
        if name.starts_with("mul") {
            return match shift {
                0 => self.binary([factor; 2], u64::wrapping_mul),
                _ => self.binary([factor; 2], product),
            };
        }
        let types = [factor, factor, addend];
        if addend == factor && (name == "madc" || self.suffixes.contains(&"cc")) {
            self.with_carry(name, ty, 3, move |a, b, c| (product(a, b), c, 1))
        } else if shift == 0 {
            self.ternary(types, |a, b, c| a.wrapping_mul(b).wrapping_add(c))
        } else if ty == S32 && self.flag("sat") {
            self.ternary(types, move |a, b, c| {
                ty.saturate(ty.integer(product(a, b)) + ty.integer(c))
            })
        } else {
            self.ternary(types, move |a, b, c| product(a, b).wrapping_add(c))
        }
    }

    /// A step of extended precision. `terms` gives `x`, `y` and the sign of `x ± (y + carry)`.
    fn with_carry(
        &mut self,
        name: &str,
        ty: Type,
        sources: usize,
        terms: impl Fn(u64, u64, u64) -> (u64, u64, i128) + Shareable,
    ) -> Result<Op> {
        let carry_in =
            if name.ends_with('c') { self.builder.carry } else { self.builder.literal(0) };
        let carry_out = if self.flag("cc") { self.builder.carry } else { self.builder.sink };
        let (d, a, b) = (self.destination()?, self.source(ty)?, self.source(ty)?);
        let c = if sources == 3 { self.source(ty)? } else { b };
        Ok(compute(move |r| {
            let (x, y, sign) = terms(ty.extend(r[a]), ty.extend(r[b]), r[c]);
            let y = i128::from(y & ty.mask) + i128::from(r[carry_in] & 1);
            let total = i128::from(x & ty.mask) + sign * y;
            r[d] = total as u64;
            r[carry_out] = u64::from(total >> ty.bits != 0);
        }))
    }

    pub(super) fn integer(&mut self, name: &str) -> Result<Op> {
        let ty = self.ty(Type::is_integer)?;
        let value = move |x| ty.integer(x);
        match name {
            // PTX leaves division by zero unspecified.
            "div" | "rem" => self.binary([ty; 2], {
                let remainder = name == "rem";
                move |a, b| match (b, ty.is_signed(), remainder) {
                    (0, ..) => JUNK,
                    (_, false, false) => a / b,
                    (_, false, true) => a % b,
                    (_, true, false) => (a as i64).wrapping_div(b as i64) as u64,
                    (_, true, true) => (a as i64).wrapping_rem(b as i64) as u64,
                }
            }),
            "abs" => self.unary(ty, move |a| value(a).unsigned_abs() as u64),
            "neg" => self.unary(ty, u64::wrapping_neg),
            "min" => self.binary([ty; 2], move |a, b| if value(a) < value(b) { a } else { b }),
            "max" => self.binary([ty; 2], move |a, b| if value(a) > value(b) { a } else { b }),
            _ => self.ternary([ty; 3], move |a, b, c| {
                c.wrapping_add(value(a).abs_diff(value(b)) as u64)
            }),
        }
    }

    /// The one video instruction that the compiler uses: lane by lane, or summed with `.add`.
    pub(super) fn packed_difference(&mut self, lanes: u32) -> Result<Op> {
        let mut part = || self.ty(is_word).map(|ty| Type::new(ty.kind, 32 / lanes));
        let (td, ta, tb) = (part()?, part()?, part()?);
        let (saturate, sum) = (self.flag("sat"), self.flag("add"));
        self.ternary([S32; 3], move |a, b, c| {
            (0..32).step_by(td.bits as usize).fold(if sum { c } else { 0 }, |d, shift| {
                let lane = |ty: Type, x: u64| ty.integer(ty.extend(x >> shift));
                let exact = (lane(ta, a) - lane(tb, b)).abs();
                let difference = if saturate { td.saturate(exact) } else { exact as u64 };
                if sum { d.wrapping_add(difference) } else { d | (difference & td.mask) << shift }
            })
        })
    }

    pub(super) fn dot_product(&mut self, lanes: u32) -> Result<Op> {
        let (ta, tb) = (self.ty(is_word)?, self.ty(is_word)?);
        let skipped = if lanes == 2 && self.required(&["lo", "hi"])? == "hi" { 16 } else { 0 };
        let (part, byte) = (Type::new(ta.kind, 32 / lanes), Type::new(tb.kind, 8));
        self.ternary([ta, tb, S32], move |a, b, c| {
            (0..lanes).fold(c, |sum, i| {
                let (a, b) =
                    (part.extend(a >> (i * part.bits)), byte.extend(b >> (skipped + i * 8)));
                sum.wrapping_add(a.wrapping_mul(b))
            })
        })
    }
}
