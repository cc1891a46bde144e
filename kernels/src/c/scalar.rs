//! What each operator and component-wise built-in does to scalars. There is no f16 here: it is
//! computed in f32.

use naga::{BinaryOperator as B, MathFunction as M, UnaryOperator as U};

use super::shape::Kind::{self, Bool, F32, I32, U32};

/// An operation's name, and its C. `@name` is an intrinsic of the dialect.
#[derive(Clone, Copy)]
pub(super) struct Rule(pub &'static str, pub Form);

#[derive(Clone, Copy)]
pub(super) enum Form {
    Infix(&'static str),
    /// An intrinsic that takes the operands in order.
    Call(&'static str),
    /// An expression in which `$a`, `$b` and `$c` each stand at most once.
    Inline(&'static str),
    /// The body of a function of `a`, `b`, `c` and `d`.
    Body(&'static str),
}

use Form::{Body, Call, Infix, Inline};

pub(super) const SELECT: Rule = Rule("select", Inline("($a ? $b : $c)"));
pub(super) const MODF_FRACT: Rule = Rule("modf_fract", Body("return a - @trunc(a);"));
pub(super) const FREXP_FRACT: Rule = Rule("frexp_fract", Body("i32 e;\nreturn @frexp(a, &e);"));
pub(super) const FREXP_EXP: Rule = Rule("frexp_exp", Body("i32 e;\n@frexp(a, &e);\nreturn e;"));

pub(super) fn unary(operator: U, kind: Kind) -> Rule {
    match (operator, kind) {
        (U::Negate, I32) => Rule("neg", Body("return (i32)(0u - (u32)a);")),
        (U::Negate, _) => Rule("neg", Inline("(-$a)")),
        (U::LogicalNot, _) => Rule("not", Inline("(!$a)")),
        (U::BitwiseNot, _) => Rule("not", Inline("(~$a)")),
    }
}

/// Signed overflow, division by zero and long shifts are undefined in C, and defined in WGSL.
pub(super) fn binary(operator: B, kind: Kind) -> Rule {
    match (operator, kind) {
        (B::Add, I32) => Rule("add", Body("return (i32)((u32)a + (u32)b);")),
        (B::Subtract, I32) => Rule("sub", Body("return (i32)((u32)a - (u32)b);")),
        (B::Multiply, I32) => Rule("mul", Body("return (i32)((u32)a * (u32)b);")),
        (B::Add, _) => Rule("add", Infix("+")),
        (B::Subtract, _) => Rule("sub", Infix("-")),
        (B::Multiply, _) => Rule("mul", Infix("*")),
        (B::Divide, U32) => Rule("div", Body("return a / (b == 0u ? 1u : b);")),
        (B::Modulo, U32) => Rule("rem", Body("return a % (b == 0u ? 1u : b);")),
        (B::Divide, I32) => {
            Rule("div", Body("return a / (b == 0 || (b == -1 && a == -2147483647 - 1) ? 1 : b);"))
        }
        (B::Modulo, I32) => Rule("rem", Body("return a % (b == 0 || b == -1 ? 1 : b);")),
        (B::Divide, _) => Rule("div", Infix("/")),
        (B::Modulo, _) => Rule("rem", Body("return a - b * @trunc(a / b);")),
        (B::Equal, _) => Rule("eq", Infix("==")),
        (B::NotEqual, _) | (B::ExclusiveOr, Bool) => Rule("ne", Infix("!=")),
        (B::Less, _) => Rule("lt", Infix("<")),
        (B::LessEqual, _) => Rule("le", Infix("<=")),
        (B::Greater, _) => Rule("gt", Infix(">")),
        (B::GreaterEqual, _) => Rule("ge", Infix(">=")),
        (B::LogicalAnd, _) | (B::And, Bool) => Rule("and", Infix("&&")),
        (B::LogicalOr, _) | (B::InclusiveOr, Bool) => Rule("or", Infix("||")),
        (B::And, _) => Rule("and", Infix("&")),
        (B::InclusiveOr, _) => Rule("or", Infix("|")),
        (B::ExclusiveOr, _) => Rule("xor", Infix("^")),
        (B::ShiftLeft, I32) => Rule("shl", Body("return (i32)((u32)a << (b & 31u));")),
        (B::ShiftLeft, _) => Rule("shl", Inline("($a << ($b & 31u))")),
        (B::ShiftRight, _) => Rule("shr", Inline("($a >> ($b & 31u))")),
    }
}

/// Between two different kinds, of which one is f32 if the other is f16.
pub(super) fn conversion(from: Kind, to: Kind) -> Rule {
    match (from, to) {
        (Kind::F16, _) => Rule("to_f32", Call("widen")),
        (_, Kind::F16) => Rule("to_f16", Call("narrow")),
        (_, Bool) => Rule("to_bool", Inline("($a != 0)")),
        (_, F32) => Rule("to_f32", Inline("((f32)$a)")),
        // WGSL saturates at the largest value that both types can hold.
        (F32, I32) => Rule("to_i32", Body("return @min(@truncate_i32(a), 2147483520);")),
        (F32, U32) => Rule("to_u32", Body("return @min(@truncate_u32(a), 4294967040u);")),
        (_, I32) => Rule("to_i32", Inline("((i32)$a)")),
        (_, U32) => Rule("to_u32", Inline("((u32)$a)")),
    }
}

/// Between two different kinds of 32 bits.
pub(super) fn bitcast(from: Kind, to: Kind) -> Rule {
    match (from, to) {
        (F32, U32) => Rule("as_u32", Call("float_bits")),
        (F32, _) => Rule("as_i32", Inline("((i32)@float_bits($a))")),
        (U32, F32) => Rule("as_f32", Call("bits_float")),
        (_, F32) => Rule("as_f32", Inline("@bits_float((u32)$a)")),
        _ => conversion(from, to),
    }
}

/// None for a function that is not component-wise.
pub(super) fn math(function: M, kind: Kind) -> Option<Rule> {
    let same = |name| Rule(name, Call(name));
    Some(match (function, kind) {
        (M::Abs, I32) => Rule("abs", Body("return a < 0 ? (i32)(0u - (u32)a) : a;")),
        (M::Abs, U32) => Rule("abs", Inline("$a")),
        (M::Abs, _) => Rule("abs", Call("fabs")),
        (M::Min, I32 | U32) => same("min"),
        (M::Max, I32 | U32) => same("max"),
        (M::Min, _) => Rule("min", Call("fmin")),
        (M::Max, _) => Rule("max", Call("fmax")),
        (M::Clamp, I32 | U32) => Rule("clamp", Body("return @min(@max(a, b), c);")),
        (M::Clamp, _) => Rule("clamp", Body("return @fmin(@fmax(a, b), c);")),
        (M::Saturate, _) => Rule("saturate", Body("return @fmin(@fmax(a, 0.0f), 1.0f);")),
        (M::Sign, I32) => Rule("sign", Body("return (i32)(a > 0) - (i32)(a < 0);")),
        (M::Sign, _) => Rule("sign", Body("return a > 0.0f ? 1.0f : a < 0.0f ? -1.0f : 0.0f;")),
        (M::Cos, _) => same("cos"),
        (M::Cosh, _) => same("cosh"),
        (M::Sin, _) => same("sin"),
        (M::Sinh, _) => same("sinh"),
        (M::Tan, _) => same("tan"),
        (M::Tanh, _) => same("tanh"),
        (M::Acos, _) => same("acos"),
        (M::Asin, _) => same("asin"),
        (M::Atan, _) => same("atan"),
        (M::Atan2, _) => same("atan2"),
        (M::Asinh, _) => same("asinh"),
        (M::Acosh, _) => same("acosh"),
        (M::Atanh, _) => same("atanh"),
        (M::Ceil, _) => same("ceil"),
        (M::Floor, _) => same("floor"),
        (M::Trunc, _) => same("trunc"),
        (M::Ldexp, _) => same("ldexp"),
        (M::Exp, _) => same("exp"),
        (M::Exp2, _) => same("exp2"),
        (M::Log, _) => same("log"),
        (M::Log2, _) => same("log2"),
        (M::Pow, _) => same("pow"),
        (M::Fma, _) => same("fma"),
        (M::Sqrt, _) => same("sqrt"),
        (M::InverseSqrt, _) => same("rsqrt"),
        // Ties go to even, which C's `round` does not do.
        (M::Round, _) => same("rint"),
        (M::Radians, _) => Rule("radians", Inline("($a * 0.017453292f)")),
        (M::Degrees, _) => Rule("degrees", Inline("($a * 57.29578f)")),
        (M::Fract, _) => Rule("fract", Body("return a - @floor(a);")),
        (M::Mix, _) => Rule("mix", Body("return a * (1.0f - c) + b * c;")),
        (M::Step, _) => Rule("step", Body("return a <= b ? 1.0f : 0.0f;")),
        (M::SmoothStep, _) => Rule("smoothstep", Body(SMOOTHSTEP)),
        (M::QuantizeToF16, _) => Rule("quantize", Inline("@widen(@narrow($a))")),
        (M::CountOneBits, _) => Rule("count_ones", Body("return @count_ones(a);")),
        (M::ReverseBits, _) => Rule("reverse_bits", Body("return @reverse_bits(a);")),
        (M::CountLeadingZeros, _) => Rule("leading_zeros", Body("return @leading_zeros(a);")),
        (M::CountTrailingZeros, _) => {
            Rule("trailing_zeros", Body("return @leading_zeros(@reverse_bits(a));"))
        }
        (M::FirstTrailingBit, _) => Rule(
            "first_trailing_bit",
            Body("return a == 0 ? -1 : @leading_zeros(@reverse_bits(a));"),
        ),
        (M::FirstLeadingBit, I32) => {
            Rule("first_leading_bit", Body("return 31 - @leading_zeros(a < 0 ? ~a : a);"))
        }
        (M::FirstLeadingBit, _) => {
            Rule("first_leading_bit", Body("return 31 - @leading_zeros(a);"))
        }
        (M::ExtractBits, I32) => Rule("extract_bits", Body(EXTRACT_SIGNED)),
        (M::ExtractBits, _) => Rule("extract_bits", Body(EXTRACT_UNSIGNED)),
        (M::InsertBits, _) => Rule("insert_bits", Body(INSERT)),
        _ => return None,
    })
}

const SMOOTHSTEP: &str = "\
const f32 t = @fmin(@fmax((c - a) / (b - a), 0.0f), 1.0f);
return t * t * (3.0f - 2.0f * t);";

const EXTRACT_SIGNED: &str = "\
const u32 offset = @min(b, 32u), count = @min(c, 32u - offset);
return count == 0u ? 0 : (i32)((u32)a << (32u - offset - count)) >> (32u - count);";

const EXTRACT_UNSIGNED: &str = "\
const u32 offset = @min(b, 32u), count = @min(c, 32u - offset);
return count == 0u ? 0u : a << (32u - offset - count) >> (32u - count);";

const INSERT: &str = "\
const u32 offset = @min(c, 32u), count = @min(d, 32u - offset);
if (count == 0u) return a;
const u32 mask = 0xffffffffu >> (32u - count) << offset;
return ((u32)b << offset & mask) | ((u32)a & ~mask);";
