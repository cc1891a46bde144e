//! Packing f16 by way of f32, which is what a `bitcast` of f16 becomes.
//!
//! Kernels keep packed integers in arrays of f16. Conversions would change those that look like a
//! NaN, so the bits are moved as they are.

use naga::{Expression, Handle, MathFunction};

use super::function::Writer;
use super::shape::{Kind, Shape};
use super::types::Ty;

impl Writer<'_, '_> {
    /// The text of `pack2x16float(vec2f(halves))` or `vec2h(unpack2x16float(word))`, if `handle`
    /// is one of these and the operand is a parameter, which can be read again.
    pub fn reinterpret_halves(&mut self, handle: Handle<Expression>) -> Option<String> {
        let expressions = &self.function.expressions;
        let parameter = |operand| match expressions[operand] {
            Expression::FunctionArgument(index) => Some(self.arguments[index as usize].clone()),
            _ => None,
        };
        let pair = Kind::F16.vector(2);
        match expressions[handle] {
            Expression::Math { fun: MathFunction::Pack2x16float, arg, .. }
                if let Expression::As { expr, convert: Some(4), .. } = expressions[arg]
                    && let Some(halves) = parameter(expr)
                    && Shape::of(self.info[expr].ty.inner_with(&self.unit.ir.types))
                        == Some(pair) =>
            {
                self.value(arg);
                Some(format!("((u32){halves}.x | (u32){halves}.y << 16)"))
            }
            Expression::As { expr, convert: Some(2), .. }
                if let Expression::Math { fun: MathFunction::Unpack2x16float, arg, .. } =
                    expressions[expr]
                    && let Some(word) = parameter(arg) =>
            {
                self.value(expr);
                Some(self.unit.compose(
                    Ty::Numeric(pair),
                    vec![format!("(f16){word}"), format!("(f16)({word} >> 16)")],
                ))
            }
            _ => None,
        }
    }
}
