//! Between an f16 and the f32 that holds it in a register.
//!
//! Kernels keep packed integers in arrays of f16, and `bitcast` them back. So a NaN keeps all its
//! bits here, where a processor's conversion would set one.

use half::f16;

pub(super) fn widen(half: u16) -> u32 {
    match f16::from_bits(half) {
        nan if nan.is_nan() => {
            u32::from(half & 0x8000) << 16 | 0x7f80_0000 | u32::from(half & 0x3ff) << 13
        }
        number => number.to_f32().to_bits(),
    }
}

pub(super) fn narrow(word: u32) -> u16 {
    let payload = (word >> 13 & 0x3ff) as u16;
    match f32::from_bits(word) {
        nan if nan.is_nan() && payload != 0 => (word >> 16 & 0x8000) as u16 | 0x7c00 | payload,
        number => f16::from_f32(number).to_bits(),
    }
}
