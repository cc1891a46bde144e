//! What naga accepts of 64-bit numbers, and devices lack or would get wrong.

use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{Expression, Handle, MathFunction as Math, Scalar, ScalarKind, Statement};

use crate::tokens::call_at;
use crate::{Error, walk};

fn wide_scalar(ir: &naga::Module, info: &FunctionInfo, of: Handle<Expression>) -> Option<Scalar> {
    info[of].ty.inner_with(&ir.types).scalar().filter(|scalar| scalar.width == 8)
}

/// Refuses what no backend takes.
pub(crate) fn check(source: &str, ir: &naga::Module, info: &ModuleInfo) -> Result<(), Error> {
    for (function, types) in walk::functions(ir, info) {
        // Its exponent would have 64 bits. A rewrite answers this, where the source names the type.
        if let Some(call) = function.expressions.fetch_if(|expression| {
            matches!(*expression, Expression::Math { fun: Math::Frexp, arg, .. }
                if wide_scalar(ir, types, arg).is_some())
        }) {
            let message = "`frexp` takes an f64 only as `frexp(f64(…))`";
            return Err(Error::at(source, function.expressions.get_span(call), message));
        }
        let mut narrow =
            Vec::from_iter(function.expressions.iter().filter_map(|(_, expression)| {
                match *expression {
                    Expression::Access { index, .. } => Some((index, "an index")),
                    _ => None,
                }
            }));
        walk::statements(&function.body, &mut |statement| {
            if let Statement::Switch { selector, .. } = *statement {
                narrow.push((selector, "the selector of a `switch`"));
            }
        });
        if let Some((at, what)) = narrow.iter().find(|it| wide_scalar(ir, types, it.0).is_some()) {
            let message = format!("{what} has 32 bits: convert this with `u32(…)` or `i32(…)`");
            return Err(Error::at(source, function.expressions.get_span(*at), message));
        }
    }
    Ok(())
}

/// Refuses what graphics APIs have only for 32 bits. Given it, their drivers may do anything.
pub(crate) fn check_for_shaders(
    source: &str,
    ir: &naga::Module,
    info: &ModuleInfo,
) -> Result<(), Error> {
    for (function, types) in walk::functions(ir, info) {
        let mut lacking = Vec::new();
        for (handle, expression) in function.expressions.iter() {
            if let Expression::Math { fun, arg, .. } = *expression
                && wide_scalar(ir, types, arg).is_some()
            {
                lacking.extend(lack_of(fun).map(|message| (handle, message)));
            }
        }
        walk::statements(&function.body, &mut |statement| {
            if let Statement::SubgroupCollectiveOperation { argument, result, .. }
            | Statement::SubgroupGather { argument, result, .. } = *statement
                && wide_scalar(ir, types, argument).is_some_and(|it| it.kind != ScalarKind::Float)
            {
                let message = "this device has no subgroup operations on 64-bit integers: use \
                               workgroup memory, or work on `u32(x)` and `u32(x >> 32)`";
                lacking.push((result, message));
            }
        });
        if let Some(&(at, message)) = lacking.first() {
            return Err(Error::at(source, function.expressions.get_span(at), message));
        }
    }
    Ok(())
}

/// What to insert where, for naga to widen an integer by its own sign and not by its result's.
pub(crate) fn widenings(
    source: &str,
    ir: &naga::Module,
    info: &ModuleInfo,
) -> Vec<(usize, &'static str)> {
    const UNSIGNED: [&str; 4] = ["u64(", "vec2<u64>(", "vec3<u64>(", "vec4<u64>("];
    const SIGNED: [&str; 4] = ["i64(", "vec2<i64>(", "vec3<i64>(", "vec4<i64>("];
    let mut insertions = Vec::new();
    for (function, types) in walk::functions(ir, info) {
        for (handle, expression) in function.expressions.iter() {
            let Expression::As { expr, kind, convert: Some(8) } = *expression else { continue };
            let (size, first_step) =
                match (types[expr].ty.inner_with(&ir.types).vector_size_and_scalar(), kind) {
                    (Some((size, Scalar::U32)), ScalarKind::Sint) => (size, UNSIGNED),
                    (Some((size, Scalar::I32)), ScalarKind::Uint) => (size, SIGNED),
                    _ => continue,
                };
            if let Some([_, arguments, end]) =
                call_at(source, function.expressions.get_span(handle))
            {
                let first_step = first_step[size.map_or(0, |size| size as usize - 1)];
                insertions.extend([(arguments, first_step), (end, ")")]);
            }
        }
    }
    insertions
}

fn lack_of(function: Math) -> Option<&'static str> {
    use Math::*;
    match function {
        Sin | Cos | Tan | Sinh | Cosh | Tanh | Asin | Acos | Atan | Atan2 | Asinh | Acosh
        | Atanh | Exp | Exp2 | Log | Log2 | Pow | Radians | Degrees => Some(
            "this device has this function only for f32: convert with `f32(…)`, or write it out \
             as a polynomial",
        ),
        CountLeadingZeros | CountTrailingZeros | CountOneBits | ReverseBits | FirstLeadingBit
        | FirstTrailingBit | ExtractBits | InsertBits => Some(
            "this device has this function only for 32 bits: apply it to `u32(x)` and \
             `u32(x >> 32)`",
        ),
        _ => None,
    }
}
