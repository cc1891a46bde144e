//! Built-in functions of integers, and packing.

use naga::MathFunction as Math;

use super::builder::{Builder, constant};
use super::float::clamp;
use super::{Number, Result, unsupported};
use crate::host::code::Operand;
use crate::host::halves::{narrow, widen};

/// The bits from `offset` on, `count` of them or as many as there are.
fn field(offset: u32, count: u32) -> u32 {
    (!u32::MAX.unbounded_shl(count)).unbounded_shl(offset)
}

fn extract_signed(value: i32, offset: u32, count: u32) -> i32 {
    let count = count.min(32u32.saturating_sub(offset));
    if count == 0 { 0 } else { value << (32 - offset - count) >> (32 - count) }
}

fn first_leading_bit(value: u32) -> u32 {
    31u32.wrapping_sub(value.leading_zeros())
}

fn quantise(value: f32, low: f32, steps: f32) -> u32 {
    (0.5 + steps * clamp(value, low, 1.0)).floor() as i32 as u32
}

fn dot4(a: u32, b: u32, widen: fn(u8) -> i32) -> i32 {
    a.to_le_bytes().into_iter().zip(b.to_le_bytes()).map(|(a, b)| widen(a) * widen(b)).sum()
}

impl Builder {
    pub fn integer_math(
        &mut self,
        function: Math,
        number: Number,
        arguments: [&[Operand]; 4],
    ) -> Result<Vec<Operand>> {
        let signed = number == Number::I32;
        let parts = self.each(&arguments, |code, parts| code.integer(function, signed, parts))?;
        Ok(if function == Math::Dot { vec![self.reduce(&parts, u32::wrapping_add)] } else { parts })
    }

    fn integer(&mut self, function: Math, signed: bool, parts: [Operand; 4]) -> Result<Operand> {
        let [a, b, c, d] = parts;
        Ok(match (function, signed) {
            (Math::Abs, true) => self.map(a, i32::wrapping_abs),
            (Math::Abs, false) => a,
            (Math::Sign, true) => self.map(a, i32::signum),
            (Math::Min, true) => self.map2(a, b, i32::min),
            (Math::Min, false) => self.map2(a, b, u32::min),
            (Math::Max, true) => self.map2(a, b, i32::max),
            (Math::Max, false) => self.map2(a, b, u32::max),
            (Math::Clamp, _) => {
                let raised = self.integer(Math::Max, signed, parts)?;
                self.integer(Math::Min, signed, [raised, c, c, c])?
            }
            (Math::Dot, _) => self.map2(a, b, u32::wrapping_mul),
            (Math::Dot4U8Packed, _) => self.map2(a, b, |a, b| dot4(a, b, i32::from)),
            (Math::Dot4I8Packed, _) => self.map2(a, b, |a, b| dot4(a, b, |byte| byte as i8 as i32)),
            (Math::CountLeadingZeros, _) => self.map(a, u32::leading_zeros),
            (Math::CountTrailingZeros, _) => self.map(a, u32::trailing_zeros),
            (Math::CountOneBits, _) => self.map(a, u32::count_ones),
            (Math::ReverseBits, _) => self.map(a, u32::reverse_bits),
            (Math::FirstTrailingBit, _) => {
                self.map(a, |a: u32| if a == 0 { u32::MAX } else { a.trailing_zeros() })
            }
            (Math::FirstLeadingBit, false) => self.map(a, first_leading_bit),
            (Math::FirstLeadingBit, true) => {
                self.map(a, |a: i32| first_leading_bit((a ^ a >> 31) as u32))
            }
            (Math::ExtractBits, true) => self.map3([a, b, c], extract_signed),
            (Math::ExtractBits, false) => self.map3([a, b, c], |a: u32, offset, count| {
                (a & field(offset, count)).unbounded_shr(offset)
            }),
            (Math::InsertBits, _) => {
                let (field, moved) = (self.map2(c, d, field), self.map2(b, c, u32::unbounded_shl));
                self.select(field, moved, a)
            }
            _ => return Err(unsupported(function)),
        })
    }

    /// The result of `function`, if it packs or unpacks.
    pub fn packing(&mut self, function: Math, [a, ..]: [&[Operand]; 4]) -> Option<Vec<Operand>> {
        Some(match function {
            Math::Pack4x8snorm => self.pack(a, |a| quantise(f32::from_bits(a), -1.0, 127.0)),
            Math::Pack4x8unorm => self.pack(a, |a| quantise(f32::from_bits(a), 0.0, 255.0)),
            Math::Pack2x16snorm => self.pack(a, |a| quantise(f32::from_bits(a), -1.0, 32767.0)),
            Math::Pack2x16unorm => self.pack(a, |a| quantise(f32::from_bits(a), 0.0, 65535.0)),
            Math::Pack2x16float => self.pack(a, |a| narrow(a).into()),
            Math::Pack4xI8 | Math::Pack4xU8 => self.pack(a, |a| a),
            Math::Pack4xI8Clamp => self.pack(a, |a| (a as i32).clamp(-128, 127) as u32),
            Math::Pack4xU8Clamp => self.pack(a, |a| a.min(255)),
            Math::Unpack4x8snorm => {
                self.unpack(a, 4, |a| (f32::from(a as i8) / 127.0).max(-1.0).to_bits())
            }
            Math::Unpack4x8unorm => self.unpack(a, 4, |a| (f32::from(a as u8) / 255.0).to_bits()),
            Math::Unpack2x16snorm => {
                self.unpack(a, 2, |a| (f32::from(a as i16) / 32767.0).max(-1.0).to_bits())
            }
            Math::Unpack2x16unorm => {
                self.unpack(a, 2, |a| (f32::from(a as u16) / 65535.0).to_bits())
            }
            Math::Unpack2x16float => self.unpack(a, 2, |a| widen(a as u16)),
            Math::Unpack4xI8 => self.unpack(a, 4, |a| a as i8 as u32),
            Math::Unpack4xU8 => self.unpack(a, 4, |a| a & 0xff),
            _ => return None,
        })
    }

    /// One word, of the low bits of each encoded part.
    fn pack(&mut self, parts: &[Operand], encode: fn(u32) -> u32) -> Vec<Operand> {
        let bits = 32 / parts.len() as u32;
        let append = move |word: u32, part: u32| word << bits | encode(part) & field(0, bits);
        vec![parts.iter().rfold(constant(0u32), |word, &part| self.map2(word, part, append))]
    }

    /// `decode` gets each part in its low bits.
    fn unpack(&mut self, word: &[Operand], parts: u32, decode: fn(u32) -> u32) -> Vec<Operand> {
        let shifts = (0..parts).map(|part| part * 32 / parts);
        shifts.map(|shift| self.map(word[0], move |word: u32| decode(word >> shift))).collect()
    }
}
