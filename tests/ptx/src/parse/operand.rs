//! Operands as they are written.

use super::tokens::{Result, Tokens, integer, is_name, unexpected};
use crate::softfloat::Rounding;
use crate::types::{Kind, Type};

pub(crate) enum Operand<'a> {
    /// A register, a label, a function, or a variable's address plus an offset.
    Name(&'a str, u64),
    Literal(Literal),
    /// `!p`
    Not(&'a str),
    /// `d|p`
    Pair(&'a str, &'a str),
    /// `[name+offset]` or `[offset]`
    Address(Option<&'a str>, u64),
    /// `{a, b}` or `(a, b)`
    List(Vec<Operand<'a>>),
}

#[derive(Clone, Copy)]
pub(crate) enum Literal {
    Integer(u64),
    Single(u32),
    Double(f64),
}

impl Literal {
    pub fn parse(tokens: &mut Tokens<'_>) -> Result<Literal> {
        let negative = tokens.accept("-");
        let token = tokens.take();
        let literal = match token.split_at_checked(2) {
            Some(("0f" | "0F", hex)) => u32::from_str_radix(hex, 16).ok().map(Literal::Single),
            Some(("0d" | "0D", hex)) => {
                u64::from_str_radix(hex, 16).ok().map(f64::from_bits).map(Literal::Double)
            }
            _ if token.contains(['.', 'e', 'E']) && !token.contains(['x', 'X']) => {
                token.parse().ok().map(Literal::Double)
            }
            _ => integer(token).map(Literal::Integer),
        };
        Ok(match literal.ok_or_else(|| unexpected("an operand", token))? {
            Literal::Integer(value) if negative => Literal::Integer(value.wrapping_neg()),
            Literal::Single(bits) if negative => Literal::Single(bits ^ 1 << 31),
            Literal::Double(value) if negative => Literal::Double(-value),
            literal => literal,
        })
    }

    /// Its bits as a value of `ty`.
    pub fn bits(self, ty: Type) -> u64 {
        let rounded = |value| ty.format().encode(value, Rounding::Nearest);
        match (self, ty.kind) {
            (Literal::Integer(value), Kind::Predicate) => u64::from(value != 0),
            (Literal::Integer(value), Kind::Float) => rounded(value as i64 as f64),
            (Literal::Integer(value), _) => value,
            (Literal::Single(bits), _) if ty.bits == 32 => bits.into(),
            (Literal::Single(bits), _) => rounded(f32::from_bits(bits).into()),
            (Literal::Double(value), _) if ty.bits == 64 => value.to_bits(),
            (Literal::Double(value), _) => rounded(value),
        }
    }
}

impl<'a> Operand<'a> {
    pub fn parse(tokens: &mut Tokens<'a>) -> Result<Operand<'a>> {
        if tokens.accept("{") {
            tokens.list("}", Operand::scalar).map(Operand::List)
        } else if tokens.accept("(") {
            tokens.list(")", Operand::scalar).map(Operand::List)
        } else if tokens.accept("[") {
            let address = match Operand::scalar(tokens)? {
                Operand::Name(name, offset) => Operand::Address(Some(name), offset),
                Operand::Literal(Literal::Integer(address)) => Operand::Address(None, address),
                _ => return Err("expected an address".into()),
            };
            tokens.expect("]").map(|()| address)
        } else {
            Operand::scalar(tokens)
        }
    }

    fn scalar(tokens: &mut Tokens<'a>) -> Result<Operand<'a>> {
        if tokens.accept("!") {
            return tokens.name().map(Operand::Not);
        }
        if !is_name(tokens.peek()) {
            return Literal::parse(tokens).map(Operand::Literal);
        }
        let name = tokens.take();
        if tokens.accept("|") {
            Ok(Operand::Pair(name, tokens.name()?))
        } else {
            Ok(Operand::Name(name, offset(tokens)?))
        }
    }
}

/// The `+4`, `+-4` or `-4` that may follow a name.
pub(super) fn offset(tokens: &mut Tokens<'_>) -> Result<u64> {
    if !tokens.accept("+") && tokens.peek() != "-" {
        return Ok(0);
    }
    match Literal::parse(tokens)? {
        Literal::Integer(offset) => Ok(offset),
        _ => Err("an offset must be an integer".into()),
    }
}
