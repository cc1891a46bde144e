//! Logic, shifts and bit fields.

use super::Decoder;
use crate::parse::Result;
use crate::program::Op;
use crate::types::{Kind, PRED, S32, Type, U32};

const NOT_FOUND: u64 = 0xffff_ffff;

fn is_bits(ty: Type) -> bool {
    ty.kind == Kind::Bits
}

fn is_b32(ty: Type) -> bool {
    is_bits(ty) && ty.bits == 32
}

/// The lowest `count` bits.
fn low_bits(count: u64) -> u64 {
    !u64::MAX.unbounded_shl(count as u32)
}

impl Decoder<'_, '_, '_> {
    pub(super) fn logic(&mut self, name: &str) -> Result<Op> {
        let ty = self.ty(|ty| is_bits(ty) || ty == PRED)?;
        match name {
            "and" => self.binary([ty; 2], |a, b| a & b),
            "or" => self.binary([ty; 2], |a, b| a | b),
            "xor" => self.binary([ty; 2], |a, b| a ^ b),
            "not" => self.unary(ty, move |a| a ^ ty.mask),
            "cnot" => self.unary(ty, |a| u64::from(a == 0)),
            _ => self.variadic([ty; 4], |[a, b, c, table]| {
                let pick = |x: u64, set: u64| if set != 0 { x } else { !x };
                let rows = (0..8).filter(|row| table >> row & 1 == 1);
                rows.fold(0, |d, row| d | pick(a, row & 4) & pick(b, row & 2) & pick(c, row & 1))
            }),
        }
    }

    pub(super) fn shift(&mut self, name: &str) -> Result<Op> {
        if name == "shf" {
            let ty = self.ty(is_b32)?;
            let left = self.required(&["l", "r"])? == "l";
            let amount = self.amount()?;
            return self.ternary([ty; 3], move |a, b, c| match left {
                true => (b << 32 | a) << amount(c) >> 32,
                false => (b << 32 | a) >> amount(c),
            });
        }
        let ty = self.ty(|ty| is_bits(ty) || ty.is_integer())?;
        match name {
            "shl" => self.binary([ty, U32], |a, n| a.unbounded_shl(n as u32)),
            _ if ty.is_signed() => self.binary([ty, U32], |a, n| (a as i64 >> n.min(63)) as u64),
            _ => self.binary([ty, U32], |a, n| a.unbounded_shr(n as u32)),
        }
    }

    /// How `.clamp` or `.wrap` brings a count of bits into range.
    fn amount(&mut self) -> Result<fn(u64) -> u64> {
        Ok(if self.required(&["clamp", "wrap"])? == "wrap" { |n| n & 31 } else { |n| n.min(32) })
    }

    pub(super) fn scan_bits(&mut self, name: &str) -> Result<Op> {
        let ty = self.ty(if name == "bfind" { Type::is_integer } else { is_bits })?;
        let unused = 64 - ty.bits;
        match name {
            "popc" => self.unary(ty, |a| a.count_ones().into()),
            "clz" => self.unary(ty, move |a| (a.leading_zeros() - unused).into()),
            "brev" => self.unary(ty, move |a| a.reverse_bits() >> unused),
            "bfind" => {
                let as_shift = self.flag("shiftamt");
                self.unary(ty, move |a| {
                    match if ty.integer(a) < 0 { !a } else { a }.checked_ilog2() {
                        Some(bit) if as_shift => (ty.bits - 1 - bit).into(),
                        Some(bit) => bit.into(),
                        None => NOT_FOUND,
                    }
                })
            }
            _ => self.ternary([U32, U32, S32], |mask, base, offset| {
                let set = |bit: &u64| mask >> bit & 1 == 1;
                let (base, skipped) = (base & 31, (offset as i64).unsigned_abs().saturating_sub(1));
                let found = match offset as i64 {
                    0 => Some(base).filter(set),
                    1.. => (base..32).filter(set).nth(skipped as usize),
                    _ => (0..=base).rev().filter(set).nth(skipped as usize),
                };
                found.unwrap_or(NOT_FOUND)
            }),
        }
    }

    pub(super) fn bit_field(&mut self, name: &str) -> Result<Op> {
        let ty =
            self.ty(if matches!(name, "bfe" | "szext") { Type::is_integer } else { is_bits })?;
        // `a` is extended, so a field that runs past its top finds the right fill there.
        let extract = move |a: u64, position: u64, length: u64| match length {
            0 => 0,
            _ => Type::new(ty.kind, length.min(64) as u32)
                .extend((ty.integer(a) >> position.min(64)) as u64),
        };
        match name {
            "bfe" => self.ternary([ty, U32, U32], move |a, at, n| extract(a, at & 0xff, n & 0xff)),
            "bfi" => self.variadic([ty, ty, U32, U32], |[field, base, position, length]| {
                let place = |x: u64| x.unbounded_shl(position as u32 & 0xff);
                let mask = place(low_bits(length & 0xff));
                base & !mask | place(field) & mask
            }),
            "szext" => {
                let amount = self.amount()?;
                self.binary([ty, U32], move |a, length| extract(a, 0, amount(length)))
            }
            _ => {
                let amount = self.amount()?;
                self.binary([U32; 2], move |position, length| {
                    low_bits(amount(length)) << amount(position)
                })
            }
        }
    }

    pub(super) fn permute(&mut self) -> Result<Op> {
        let ty = self.ty(is_b32)?;
        // Each mode is a choice among four selectors of the general form.
        let selectors = self.suffix(|mode| match mode {
            "f4e" => Some([0x3210, 0x4321, 0x5432, 0x6543]),
            "b4e" => Some([0x5670, 0x6701, 0x7012, 0x0123]),
            "rc8" => Some([0x0000, 0x1111, 0x2222, 0x3333]),
            "ecl" => Some([0x3210, 0x3211, 0x3222, 0x3333]),
            "ecr" => Some([0x0000, 0x1110, 0x2210, 0x3210]),
            "rc16" => Some([0x1010, 0x3232, 0x1010, 0x3232]),
            _ => None,
        });
        self.ternary([ty; 3], move |a, b, c| {
            let selector = selectors.map_or(c, |selectors| selectors[c as usize & 3]);
            let bytes = (b << 32 | a).to_le_bytes();
            (0..4).fold(0, |d, i| {
                let choice = selector >> (4 * i);
                let byte = bytes[choice as usize & 7];
                let byte = if choice & 8 != 0 { (byte as i8 >> 7) as u8 } else { byte };
                d | u64::from(byte) << (8 * i)
            })
        })
    }
}
