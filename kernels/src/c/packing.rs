//! Built-ins that pack a vector into a `u32`, and unpack it.

use naga::BinaryOperator::InclusiveOr;
use naga::MathFunction as M;

use super::shape::{Kind, Operand, Shape};
use super::unit::Unit;

impl Unit<'_> {
    pub fn packing(&mut self, function: M, result: Shape, operands: &[Operand]) -> Option<Operand> {
        let name = format!("{function:?}").to_lowercase();
        if let Some(field) = packed_field(function) {
            return Some(self.formula(&name, result, operands, |unit, it| {
                let bits = 32 / it[0].shape.rows;
                let fields = it[0].parts().zip(0..).map(|(part, index)| {
                    let (field, mask) = (field.replace('$', &part.text), (1u32 << bits) - 1);
                    result.named(format!("(((u32){field} & {mask:#x}u) << {})", index * bits))
                });
                unit.fold(InclusiveOr, fields.collect())
            }));
        }
        if let Some((is_signed, component)) = unpacked_component(function) {
            return Some(self.formula(&name, result, operands, |unit, _| {
                let bits = 32 / result.rows;
                unit.build(result, |_, index| {
                    let cast = if is_signed { "(i32)" } else { "" };
                    let (left, right) = (32 - bits * (index + 1), 32 - bits);
                    let field = format!("({cast}(a << {left}) >> {right})");
                    result.part().named(component.replace('$', &field))
                })
            }));
        }
        let (unpack, kind) = match function {
            M::Dot4I8Packed => (M::Unpack4xI8, Kind::I32),
            M::Dot4U8Packed => (M::Unpack4xU8, Kind::U32),
            _ => return None,
        };
        let left = self.packing(unpack, kind.vector(4), &operands[..1])?;
        let right = self.packing(unpack, kind.vector(4), &operands[1..])?;
        Some(self.dot(&left, &right))
    }
}

/// The integer whose low bits stand for the component `$`.
fn packed_field(function: M) -> Option<&'static str> {
    Some(match function {
        M::Pack4x8snorm => "(i32)@floor(0.5f + 127.0f * @fmin(1.0f, @fmax(-1.0f, $)))",
        M::Pack4x8unorm => "@floor(0.5f + 255.0f * @fmin(1.0f, @fmax(0.0f, $)))",
        M::Pack2x16snorm => "(i32)@floor(0.5f + 32767.0f * @fmin(1.0f, @fmax(-1.0f, $)))",
        M::Pack2x16unorm => "@floor(0.5f + 65535.0f * @fmin(1.0f, @fmax(0.0f, $)))",
        M::Pack2x16float => "@narrow($)",
        M::Pack4xI8 | M::Pack4xU8 => "$",
        M::Pack4xI8Clamp => "@min(@max($, -128), 127)",
        M::Pack4xU8Clamp => "@min($, 255u)",
        _ => return None,
    })
}

/// Whether fields are signed, and the component that the field `$` stands for.
fn unpacked_component(function: M) -> Option<(bool, &'static str)> {
    Some(match function {
        M::Unpack4x8snorm => (true, "@fmax((f32)$ / 127.0f, -1.0f)"),
        M::Unpack4x8unorm => (false, "((f32)$ / 255.0f)"),
        M::Unpack2x16snorm => (true, "@fmax((f32)$ / 32767.0f, -1.0f)"),
        M::Unpack2x16unorm => (false, "((f32)$ / 65535.0f)"),
        M::Unpack2x16float => (false, "@widen((f16)$)"),
        M::Unpack4xI8 => (true, "$"),
        M::Unpack4xU8 => (false, "$"),
        _ => return None,
    })
}
