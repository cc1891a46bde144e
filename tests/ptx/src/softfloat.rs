//! IEEE 754 arithmetic on bit patterns, exact in every rounding direction.
//!
//! The host rounds only to nearest, and the CUDA maths library depends on the other directions.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
}

pub(crate) const HALF: Format = Format { exponent_bits: 5, fraction_bits: 10 };
pub(crate) const SINGLE: Format = Format { exponent_bits: 8, fraction_bits: 23 };
pub(crate) const DOUBLE: Format = Format { exponent_bits: 11, fraction_bits: 52 };

/// `±digits * 2^exponent`. An inexact value has many spare digits, the lowest of them set.
#[derive(Clone, Copy)]
struct Finite {
    negative: bool,
    digits: u128,
    exponent: i32,
}

impl Finite {
    /// The same value with its leading digit at bit 124, which leaves room for a carry.
    fn normalised(self) -> Finite {
        let shift = self.digits.leading_zeros() - 3;
        Finite { digits: self.digits << shift, exponent: self.exponent - shift as i32, ..self }
    }

    fn times(self, other: Finite) -> Finite {
        Finite {
            negative: self.negative != other.negative,
            digits: self.digits * other.digits,
            exponent: self.exponent + other.exponent,
        }
    }

    fn plus(self, other: Finite, rounding: Rounding) -> Finite {
        let (a, b) = (self.normalised(), other.normalised());
        let size = |x: Finite| (x.digits != 0, x.exponent, x.digits);
        let (large, small) = if size(a) >= size(b) { (a, b) } else { (b, a) };
        let shift = (large.exponent - small.exponent).clamp(0, 127);
        let lost = small.digits & !(u128::MAX << shift) != 0;
        let aligned = small.digits >> shift | u128::from(lost);
        if a.negative == b.negative {
            Finite { digits: large.digits + aligned, ..large }
        } else if large.digits == aligned {
            Finite { negative: rounding == Rounding::Down, digits: 0, exponent: 0 }
        } else {
            Finite { digits: large.digits - aligned, ..large }
        }
    }
}

impl Format {
    #[inline(always)]
    pub fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    #[inline(always)]
    pub fn infinity(self) -> u64 {
        self.sign() - (1 << self.fraction_bits)
    }

    /// The one NaN that NVIDIA's arithmetic produces.
    #[inline(always)]
    pub fn nan(self) -> u64 {
        if self.fraction_bits == 52 { 0xfff8 << 48 } else { self.sign() - 1 }
    }

    pub fn one(self) -> u64 {
        (self.bias() as u64) << self.fraction_bits
    }

    #[inline(always)]
    pub fn is_nan(self, x: u64) -> bool {
        x & (self.sign() - 1) > self.infinity()
    }

    /// A subnormal becomes a zero of the same sign.
    #[inline(always)]
    pub fn flush(self, x: u64) -> u64 {
        if x & self.infinity() == 0 { x & self.sign() } else { x }
    }

    /// Clamps to `[+0, 1]`; NaN becomes zero.
    pub fn saturate(self, x: u64) -> u64 {
        if x > self.infinity() { 0 } else { x.min(self.one()) }
    }

    /// The value, exactly.
    #[inline(always)]
    pub fn value(self, x: u64) -> f64 {
        match self.fraction_bits {
            52 => f64::from_bits(x),
            23 => f32::from_bits(x as u32) as f64,
            _ => self.half_value(x),
        }
    }

    fn half_value(self, x: u64) -> f64 {
        match self.finite(x) {
            Some(finite) => f64::from_bits(DOUBLE.round(finite, Rounding::Nearest)),
            None if self.is_nan(x) => f64::NAN,
            None if x & self.sign() != 0 => f64::NEG_INFINITY,
            None => f64::INFINITY,
        }
    }

    pub fn encode(self, value: f64, rounding: Rounding) -> u64 {
        match DOUBLE.finite(value.to_bits()) {
            Some(finite) => self.round(finite, rounding),
            None if value.is_nan() => self.nan(),
            None => self.infinity() | if value < 0.0 { self.sign() } else { 0 },
        }
    }

    pub fn encode_integer(self, value: i128, rounding: Rounding) -> u64 {
        let exact = Finite { negative: value < 0, digits: value.unsigned_abs(), exponent: 0 };
        self.round(exact, rounding)
    }

    pub fn add(self, a: u64, b: u64, rounding: Rounding) -> u64 {
        self.fma(a, self.one(), b, rounding)
    }

    pub fn mul(self, a: u64, b: u64, rounding: Rounding) -> u64 {
        match (self.finite(a), self.finite(b)) {
            (Some(a), Some(b)) => self.round(a.times(b), rounding),
            _ => self.encode(self.value(a) * self.value(b), rounding),
        }
    }

    pub fn fma(self, a: u64, b: u64, c: u64, rounding: Rounding) -> u64 {
        match (self.finite(a), self.finite(b), self.finite(c)) {
            (Some(a), Some(b), Some(c)) => self.round(a.times(b).plus(c, rounding), rounding),
            // With an infinity or a NaN among the operands nothing is rounded.
            _ => self.encode(self.value(a).mul_add(self.value(b), self.value(c)), rounding),
        }
    }

    pub fn div(self, a: u64, b: u64, rounding: Rounding) -> u64 {
        match (self.finite(a).map(Finite::normalised), self.finite(b)) {
            (Some(a), Some(b)) if b.digits != 0 => {
                let digits = (a.digits / b.digits) | u128::from(a.digits % b.digits != 0);
                let negative = a.negative != b.negative;
                self.round(Finite { negative, digits, exponent: a.exponent - b.exponent }, rounding)
            }
            _ => self.encode(self.value(a) / self.value(b), rounding),
        }
    }

    pub fn sqrt(self, a: u64, rounding: Rounding) -> u64 {
        match self.finite(a).map(Finite::normalised) {
            Some(Finite { negative: false, digits, exponent }) => {
                let square = digits << (exponent & 1);
                let root = square.isqrt();
                let digits = root | u128::from(root * root != square);
                self.round(Finite { negative: false, digits, exponent: exponent >> 1 }, rounding)
            }
            _ => self.encode(self.value(a).sqrt(), rounding),
        }
    }

    fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    fn finite(self, x: u64) -> Option<Finite> {
        let biased = (x & self.infinity()) >> self.fraction_bits;
        let hidden = u64::from(biased != 0) << self.fraction_bits;
        (x & self.infinity() != self.infinity()).then_some(Finite {
            negative: x & self.sign() != 0,
            digits: u128::from(hidden | x & !(u64::MAX << self.fraction_bits)),
            exponent: biased.max(1) as i32 - self.bias() - self.fraction_bits as i32,
        })
    }

    fn round(self, Finite { negative, digits, exponent }: Finite, rounding: Rounding) -> u64 {
        let sign = if negative { self.sign() } else { 0 };
        if digits == 0 {
            return sign;
        }
        let outwards = rounding == if negative { Rounding::Down } else { Rounding::Up };
        let lowest = 1 - self.bias();
        let leading = (exponent + digits.ilog2() as i32).max(lowest);
        let dropped = (leading - self.fraction_bits as i32 - exponent).min(127);
        let kept = if dropped <= 0 {
            digits << -dropped
        } else {
            let (kept, half) = (digits >> dropped, 1 << (dropped - 1));
            let rest = digits - (kept << dropped);
            let increment = match rounding {
                Rounding::Nearest => rest > half || rest == half && kept & 1 == 1,
                _ => outwards && rest != 0,
            };
            kept + u128::from(increment)
        };
        // The hidden bit, and any carry out of it, add themselves to the exponent field.
        let magnitude = (((leading - lowest) as u128) << self.fraction_bits) + kept;
        let largest = self.infinity() - u64::from(!outwards && rounding != Rounding::Nearest);
        sign | magnitude.min(largest.into()) as u64
    }
}
