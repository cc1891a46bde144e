//! Moves and conversions.

use super::float::Mode;
use super::{Decoder, compute};
use crate::parse::Result;
use crate::program::Op;
use crate::softfloat::Rounding;
use crate::types::{F16, F32, Kind, S32, Type, U32};

fn to_integral(value: f64, rounding: Rounding) -> f64 {
    match rounding {
        Rounding::Nearest => value.round_ties_even(),
        Rounding::Zero => value.trunc(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
    }
}

impl Decoder<'_, '_, '_> {
    /// A plain move, or the packing or unpacking of a vector.
    pub(super) fn mov(&mut self) -> Result<Op> {
        let ty = self.ty(|_| true)?;
        let (targets, sources) = (self.vector()?, self.vector()?);
        let part = match (targets.len(), sources.len()) {
            (1, 1) => ty,
            (1, parts @ (2 | 4)) | (parts @ (2 | 4), 1) if ty.kind == Kind::Bits => {
                Type::new(Kind::Bits, ty.bits / parts as u32)
            }
            _ => return Err("it packs or unpacks two or four parts of a bit type".into()),
        };
        let source_type = if sources.len() == 1 { ty } else { part };
        let targets: Vec<_> = targets.iter().map(|it| self.writable(it)).collect::<Result<_>>()?;
        let sources: Vec<_> =
            sources.iter().map(|it| self.readable(it, source_type)).collect::<Result<_>>()?;
        Ok(match (&targets[..], &sources[..]) {
            (&[d], &[a]) => compute(move |r| r[d] = r[a]),
            (&[d], _) => compute(move |r| {
                r[d] = sources.iter().rev().fold(0, |all, &a| all << part.bits | r[a] & part.mask);
            }),
            _ => compute(move |r| {
                let mut rest = r[sources[0]];
                for &d in &targets {
                    r[d] = rest;
                    rest >>= part.bits;
                }
            }),
        })
    }

    pub(super) fn convert(&mut self) -> Result<Op> {
        let to = self.ty(|ty| ty.is_integer() || ty.is_float())?;
        let from = self.ty(|ty| ty.is_integer() || ty.kind == Kind::Float)?;
        let saturate = self.flag("sat");
        if to.is_integer() && from.is_integer() {
            return match saturate {
                true if from == S32 && to.bits < 32 && self.flag("pack") => self.pack(to),
                true => self.unary(from, move |a| to.saturate(from.integer(a))),
                false => self.unary(from, move |a| to.extend(a)),
            };
        }
        // `.ftz` concerns single precision alone.
        let flush = self.flag("ftz");
        let input = Mode { ty: from, flush: flush && from == F32, saturate: false };
        let output = Mode { ty: to, flush: flush && to == F32, saturate };
        let read = move |a| from.format().value(input.input(a));
        if to.is_integer() {
            let rounding = self.rounding("i").ok_or("it needs an integer rounding suffix")?;
            let of_nan = if from.bits == 64 || to.bits == 64 { 1 << (to.bits - 1) } else { 0 };
            return self.unary(from, move |a| match read(a) {
                value if value.is_nan() => to.extend(of_nan),
                value => to.saturate(to_integral(value, rounding) as i128),
            });
        }
        let exact = from.is_float() && to.kind == Kind::Float && to.bits >= from.bits;
        let rounding = match exact {
            true => Rounding::Nearest,
            false => self.rounding("").ok_or("it needs a rounding suffix")?,
        };
        let write = move |value| output.output(to.format().encode(value, rounding));
        if to.kind == Kind::HalfPair {
            self.binary([from; 2], move |a, b| write(read(a)) << F16.bits | write(read(b)))
        } else if from.is_integer() {
            self.unary(from, move |a| {
                output.output(to.format().encode_integer(from.integer(a), rounding))
            })
        } else if to == from
            && let Some(rounding) = self.rounding("i")
        {
            self.unary(from, move |a| write(to_integral(read(a), rounding)))
        } else {
            self.unary(from, move |a| write(read(a)))
        }
    }

    /// `cvt.pack.sat`: two saturated integers, below what is kept of a third operand.
    fn pack(&mut self, to: Type) -> Result<Op> {
        let narrow = move |x| to.saturate(S32.integer(x)) & to.mask;
        let pair = move |a, b| narrow(a) << to.bits | narrow(b);
        if to.bits == 16 {
            return self.binary([S32; 2], pair);
        }
        self.required(&["b32"])?;
        self.ternary([S32, S32, U32], move |a, b, c| c << 16 | pair(a, b))
    }
}
