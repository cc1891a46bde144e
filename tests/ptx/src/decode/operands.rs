//! Takes operands in the order written, and builds the common shapes of instruction.

use super::{Decoder, compute};
use crate::parse::{Operand, Result, Symbol};
use crate::program::{Op, Reg};
use crate::types::{PRED, Type};

pub(super) trait Shareable: Send + Sync + 'static {}
impl<T: Send + Sync + 'static> Shareable for T {}

impl<'a> Decoder<'a, '_, '_> {
    pub(super) fn operand(&mut self) -> Result<Operand<'a>> {
        self.operands.next().ok_or("too few operands".into())
    }

    pub(super) fn name(&mut self) -> Result<&'a str> {
        match self.operand()? {
            Operand::Name(name, 0) => Ok(name),
            _ => Err("expected a name".into()),
        }
    }

    /// The next operand, as a list of one if it is a scalar.
    pub(super) fn vector(&mut self) -> Result<Vec<Operand<'a>>> {
        Ok(match self.operand()? {
            Operand::List(elements) => elements,
            scalar => vec![scalar],
        })
    }

    pub(super) fn destination(&mut self) -> Result<Reg> {
        let operand = self.operand()?;
        self.writable(&operand)
    }

    /// `d` or `d|p`.
    pub(super) fn destinations(&mut self) -> Result<[Reg; 2]> {
        match self.operand()? {
            Operand::Pair(d, p) => Ok([self.register(d)?, self.register(p)?]),
            single => Ok([self.writable(&single)?, self.builder.sink]),
        }
    }

    pub(super) fn writable(&mut self, operand: &Operand<'a>) -> Result<Reg> {
        match *operand {
            Operand::Name(name, 0) => self.register(name),
            _ => Err("the destination must be a register".into()),
        }
    }

    fn register(&mut self, name: &'a str) -> Result<Reg> {
        match self.builder.find(name) {
            Some(Symbol::Register(slot, _)) => Ok(slot),
            _ if name == "_" => Ok(self.builder.sink),
            _ => Err(format!("`{name}` is not a declared register")),
        }
    }

    pub(super) fn source(&mut self, ty: Type) -> Result<Reg> {
        let operand = self.operand()?;
        self.readable(&operand, ty)
    }

    pub(super) fn readable(&mut self, operand: &Operand<'a>, ty: Type) -> Result<Reg> {
        match *operand {
            Operand::Literal(literal) => Ok(self.builder.literal(literal.bits(ty))),
            Operand::Name(name, offset) => match self.builder.find(name) {
                Some(symbol) => self.builder.value_of(name, symbol, offset),
                None => {
                    self.special_register(name).ok_or_else(|| format!("`{name}` is not declared"))
                }
            },
            Operand::Not(name) if ty == PRED => {
                let (p, negated) = (self.register(name)?, self.builder.new_register());
                self.builder.emit(compute(move |r| r[negated] = !r[p] & 1), None);
                Ok(negated)
            }
            _ => Err("expected a register or a literal".into()),
        }
    }

    /// `d, a`. This and the shapes below give `f` its operands extended by their types.
    pub(super) fn unary(&mut self, ty: Type, f: impl Fn(u64) -> u64 + Shareable) -> Result<Op> {
        let (d, a) = (self.destination()?, self.source(ty)?);
        Ok(compute(move |r| r[d] = f(ty.extend(r[a]))))
    }

    pub(super) fn binary(
        &mut self,
        [ta, tb]: [Type; 2],
        f: impl Fn(u64, u64) -> u64 + Shareable,
    ) -> Result<Op> {
        let (d, a, b) = (self.destination()?, self.source(ta)?, self.source(tb)?);
        Ok(compute(move |r| r[d] = f(ta.extend(r[a]), tb.extend(r[b]))))
    }

    pub(super) fn ternary(
        &mut self,
        [ta, tb, tc]: [Type; 3],
        f: impl Fn(u64, u64, u64) -> u64 + Shareable,
    ) -> Result<Op> {
        let (d, a, b, c) =
            (self.destination()?, self.source(ta)?, self.source(tb)?, self.source(tc)?);
        Ok(compute(move |r| r[d] = f(ta.extend(r[a]), tb.extend(r[b]), tc.extend(r[c]))))
    }

    /// Any number of sources; slower than the shapes above.
    pub(super) fn variadic<const N: usize>(
        &mut self,
        types: [Type; N],
        f: impl Fn([u64; N]) -> u64 + Shareable,
    ) -> Result<Op> {
        let (d, mut sources) = (self.destination()?, [0; N]);
        for (slot, ty) in sources.iter_mut().zip(types) {
            *slot = self.source(ty)?;
        }
        Ok(compute(move |r| r[d] = f(std::array::from_fn(|i| types[i].extend(r[sources[i]])))))
    }
}
