//! The fundamental types.
//!
//! Every register is a `u64`. The bits above a value's width mean nothing, so each instruction
//! extends what it reads by its own type. A predicate alone is always exactly 0 or 1.

use crate::softfloat::{DOUBLE, Format, HALF, SINGLE};

/// What stands for every value that PTX leaves undefined: huge as an integer and as a float.
pub(crate) const JUNK: u64 = 0xcdcd_cdcd_cdcd_cdcd;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    Float,
    /// `.f16x2`
    HalfPair,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Type {
    pub kind: Kind,
    pub bits: u32,
    pub mask: u64,
    /// The sign bit of a signed integer; zero for every other type.
    sign: u64,
}

pub(crate) const PRED: Type = Type::new(Kind::Predicate, 1);
pub(crate) const U32: Type = Type::new(Kind::Unsigned, 32);
pub(crate) const S32: Type = Type::new(Kind::Signed, 32);
pub(crate) const U64: Type = Type::new(Kind::Unsigned, 64);
pub(crate) const F16: Type = Type::new(Kind::Float, 16);
pub(crate) const F32: Type = Type::new(Kind::Float, 32);
pub(crate) const F64: Type = Type::new(Kind::Float, 64);

impl Type {
    pub const fn new(kind: Kind, bits: u32) -> Type {
        let sign = if matches!(kind, Kind::Signed) { 1 << (bits - 1) } else { 0 };
        Type { kind, bits, mask: u64::MAX >> (64 - bits), sign }
    }

    /// The type that a suffix such as `u32` names.
    pub fn named(name: &str) -> Option<Type> {
        let (kind, bits) = match name.split_at_checked(1)? {
            ("p", "red") => return Some(PRED),
            ("f", "16x2") => (Kind::HalfPair, "32"),
            ("f", bits) if bits != "8" => (Kind::Float, bits),
            ("b", bits) => (Kind::Bits, bits),
            ("u", bits) => (Kind::Unsigned, bits),
            ("s", bits) => (Kind::Signed, bits),
            _ => return None,
        };
        bits.parse().ok().filter(|bits| [8, 16, 32, 64].contains(bits)).map(|n| Type::new(kind, n))
    }

    pub fn bytes(self) -> usize {
        self.bits.div_ceil(8) as usize
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float | Kind::HalfPair)
    }

    pub fn is_integer(self) -> bool {
        matches!(self.kind, Kind::Signed | Kind::Unsigned)
    }

    #[inline(always)]
    pub fn is_signed(self) -> bool {
        self.sign != 0
    }

    /// The format of a float, or of each half of a pair.
    #[inline(always)]
    pub fn format(self) -> Format {
        match (self.kind, self.bits) {
            (Kind::HalfPair, _) | (_, 16) => HALF,
            (_, 32) => SINGLE,
            _ => DOUBLE,
        }
    }

    /// A register's value, extended to 64 bits with its sign or with zeros.
    #[inline(always)]
    pub fn extend(self, register: u64) -> u64 {
        ((register & self.mask) ^ self.sign).wrapping_sub(self.sign)
    }

    /// The integer that an extended value stands for.
    #[inline(always)]
    pub fn integer(self, extended: u64) -> i128 {
        if self.is_signed() { extended as i64 as i128 } else { extended as i128 }
    }

    /// The integer of this type that is nearest to `value`, extended.
    pub fn saturate(self, value: i128) -> u64 {
        value.clamp(-i128::from(self.sign), i128::from(self.mask - self.sign)) as u64
    }
}
