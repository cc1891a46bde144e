//! Comparison and selection.

use super::float::Mode;
use super::{Decoder, compute};
use crate::parse::Result;
use crate::program::{Op, Reg};
use crate::types::{F32, Kind, PRED, S32, Type};

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

#[derive(Clone, Copy)]
struct Comparison {
    mode: Mode,
    /// The outcomes for which it holds.
    outcomes: u8,
}

impl Comparison {
    #[inline(always)]
    fn holds(self, a: u64, b: u64) -> bool {
        let ty = self.mode.ty;
        let outcome = if matches!(ty.kind, Kind::Float | Kind::HalfPair) {
            let value = |x| ty.format().value(self.mode.input(x));
            outcome(value(a), value(b))
        } else {
            outcome(ty.integer(ty.extend(a)), ty.integer(ty.extend(b)))
        };
        self.outcomes & outcome != 0
    }
}

#[inline(always)]
fn outcome<T: PartialOrd>(a: T, b: T) -> u8 {
    match () {
        () if a < b => LESS,
        () if a == b => EQUAL,
        () if a > b => GREATER,
        () => UNORDERED,
    }
}

fn outcomes(name: &str, ty: Type) -> Option<u8> {
    Some(match name {
        "eq" => EQUAL,
        "ne" => LESS | GREATER,
        "lt" | "lo" => LESS,
        "le" | "ls" => LESS | EQUAL,
        "gt" | "hi" => GREATER,
        "ge" | "hs" => GREATER | EQUAL,
        _ if !ty.is_float() => return None,
        "num" => LESS | EQUAL | GREATER,
        "nan" => UNORDERED,
        "equ" | "neu" | "ltu" | "leu" | "gtu" | "geu" => outcomes(&name[..2], ty)? | UNORDERED,
        _ => return None,
    })
}

type Combine = fn(bool, bool) -> bool;

impl Decoder<'_, '_, '_> {
    /// The comparison and its two operands.
    fn comparison(&mut self) -> Result<(Comparison, Reg, Reg)> {
        let ty = self.ty(|ty| ty != PRED)?;
        let outcomes = self.suffix(|name| outcomes(name, ty)).ok_or("unknown comparison")?;
        let mode = Mode { ty, flush: ty.is_float() && self.flag("ftz"), saturate: false };
        Ok((Comparison { mode, outcomes }, self.source(ty)?, self.source(ty)?))
    }

    /// How the outcome is joined with a further predicate, if there is one.
    fn combination(&mut self) -> Result<(Combine, Reg)> {
        let combine: Combine = match self.one_of(&["and", "or", "xor"]) {
            Some("and") => |a, b| a & b,
            Some("or") => |a, b| a | b,
            Some(_) => |a, b| a ^ b,
            None => return Ok((|a, _| a, self.builder.sink)),
        };
        Ok((combine, self.source(PRED)?))
    }

    pub(super) fn set_predicate(&mut self) -> Result<Op> {
        let [p, q] = self.destinations()?;
        let (test, a, b) = self.comparison()?;
        let (combine, c) = self.combination()?;
        if q == self.builder.sink && c == self.builder.sink {
            return Ok(compute(move |r| r[p] = test.holds(r[a], r[b]) as u64));
        }
        Ok(compute(move |r| {
            let first = test.holds(r[a], r[b]);
            let pair = test.mode.ty.kind == Kind::HalfPair;
            let second = if pair { test.holds(r[a] >> 16, r[b] >> 16) } else { !first };
            let c = r[c] & 1 == 1;
            (r[p], r[q]) = (combine(first, c).into(), combine(second, c).into());
        }))
    }

    pub(super) fn set(&mut self) -> Result<Op> {
        let ty = self.ty(|ty| ty.is_integer() || ty.is_float())?;
        let d = self.destination()?;
        let (test, a, b) = self.comparison()?;
        let (combine, c) = self.combination()?;
        let truth = if ty.is_float() { ty.format().one() } else { u64::MAX };
        Ok(compute(move |r| {
            let holds = |shift| combine(test.holds(r[a] >> shift, r[b] >> shift), r[c] & 1 == 1);
            let lane = |shift: u32| if holds(shift) { truth } else { 0 };
            let pair = test.mode.ty.kind == Kind::HalfPair;
            r[d] = if pair { lane(0) & 0xffff | lane(16) << 16 } else { lane(0) };
        }))
    }

    pub(super) fn select(&mut self, name: &str) -> Result<Op> {
        let ty = self.ty(|ty| ty != PRED)?;
        if name == "selp" {
            return self.ternary([ty, ty, PRED], |a, b, c| if c != 0 { a } else { b });
        }
        let by = self.ty(|ty| ty == S32 || ty == F32)?;
        let mode = Mode { ty: by, flush: by == F32 && self.flag("ftz"), saturate: false };
        let test = Comparison { mode, outcomes: GREATER | EQUAL };
        self.ternary([ty, ty, by], move |a, b, c| if test.holds(c, 0) { a } else { b })
    }

    pub(super) fn classify(&mut self) -> Result<Op> {
        let ty = self.ty(|ty| ty.kind == Kind::Float)?;
        let format = ty.format();
        let (infinity, least_normal) = (format.infinity(), format.sign() - format.infinity());
        let class =
            self.required(&["finite", "infinite", "number", "notanumber", "normal", "subnormal"])?;
        let magnitudes = match class {
            "finite" => 0..infinity,
            "infinite" => infinity..infinity + 1,
            "number" => 0..infinity + 1,
            "notanumber" => infinity + 1..format.sign(),
            "normal" => least_normal..infinity,
            _ => 1..least_normal,
        };
        // PTX counts zero as normal.
        let zero = class == "normal";
        self.unary(ty, move |a| {
            let magnitude = a & !format.sign();
            u64::from(magnitudes.contains(&magnitude) || zero && magnitude == 0)
        })
    }
}
