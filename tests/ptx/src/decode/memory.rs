//! Loads, stores, atomics and addresses.

use super::Decoder;
use super::float::Mode;
use crate::parse::{Operand, Result, Symbol};
use crate::program::{Access, Op, Reg, Update};
use crate::softfloat::Rounding;
use crate::space::Space;
use crate::types::{F32, PRED, Type, U64};

// Threads take turns on one coherent memory, so ordering and caching change nothing.
const ORDERS: &[&str] = &["weak", "volatile", "relaxed", "acquire", "release", "acq_rel", "sc"];
const SCOPES: &[&str] = &["cta", "gpu", "gl", "sys"];
const CACHE_HINTS: &[&str] = &[
    "nc",
    "ca",
    "cg",
    "cs",
    "lu",
    "cv",
    "wb",
    "wt",
    "L1::evict_normal",
    "L1::evict_unchanged",
    "L1::evict_first",
    "L1::evict_last",
    "L1::no_allocate",
    "L2::64B",
    "L2::128B",
    "L2::256B",
];

impl Decoder<'_, '_, '_> {
    fn skip_ordering(&mut self) {
        self.one_of(ORDERS);
        self.one_of(SCOPES);
    }

    /// Takes the state space and the address operand.
    fn access(&mut self, ty: Type, values: Vec<Reg>) -> Result<Box<Access>> {
        let stated = self.suffix(Space::named).unwrap_or(Space::Generic);
        let Operand::Address(name, offset) = self.operand()? else {
            return Err("expected an address in brackets".into());
        };
        let Some(name) = name else {
            let base = self.builder.literal(0);
            return Ok(Box::new(Access {
                space: stated,
                base,
                offset,
                mask: u64::MAX,
                ty,
                values,
            }));
        };
        let symbol = self.builder.find(name).ok_or_else(|| format!("`{name}` is not declared"))?;
        let space = match (symbol, stated) {
            // The parameters of a `.func` are on the stack.
            (Symbol::Register(..), Space::Parameter) if !self.builder.is_entry => Space::Local,
            (Symbol::Register(..), _) => stated,
            (Symbol::InFrame { .. }, Space::Generic | Space::Local | Space::Parameter) => {
                Space::Local
            }
            (Symbol::Variable(own, _), _) if stated == own || stated == Space::Generic => own,
            _ => return Err(format!("`{name}` is not in that state space")),
        };
        let mask = if let Symbol::Register(_, ty) = symbol { ty.mask } else { u64::MAX };
        let base = self.builder.value_of(name, symbol, 0)?;
        Ok(Box::new(Access { space, base, offset, mask, ty, values }))
    }

    pub(super) fn load_or_store(&mut self, name: &str) -> Result<Op> {
        self.skip_ordering();
        while self.one_of(CACHE_HINTS).is_some() {}
        let ty = self.ty(|ty| ty != PRED)?;
        let length = self.one_of(&["v2", "v4"]).map_or(1, |v| if v == "v2" { 2 } else { 4 });
        let vector = |decoder: &mut Self| match decoder.vector()? {
            elements if elements.len() == length => Ok(elements),
            _ => Err(format!("expected {length} values")),
        };
        if name == "st" {
            let mut access = self.access(ty, Vec::new())?;
            access.values =
                vector(self)?.iter().map(|it| self.readable(it, ty)).collect::<Result<_>>()?;
            Ok(Op::Store(access))
        } else {
            let values = vector(self)?.iter().map(|it| self.writable(it)).collect::<Result<_>>()?;
            self.access(ty, values).map(Op::Load)
        }
    }

    pub(super) fn atomic(&mut self, name: &str) -> Result<Op> {
        self.skip_ordering();
        let ty = self.ty(|ty| ty.bits >= 16)?;
        let operation = match ty.is_float() {
            true => self.required(&["add"])?,
            false => self.required(&[
                "add", "and", "or", "xor", "exch", "cas", "inc", "dec", "min", "max",
            ])?,
        };
        let old = if name == "atom" { self.destination()? } else { self.builder.sink };
        let access = self.access(ty, vec![old])?;
        let b = self.source(ty)?;
        let c = if operation == "cas" { self.source(ty)? } else { b };
        let update: Update = match operation {
            _ if ty.is_float() => {
                self.flag("noftz");
                Box::new(move |old, [b, _], global| {
                    let mode = Mode { ty, flush: global && ty == F32, saturate: false };
                    mode.apply([old, b], |[a, b]| ty.format().add(a, b, Rounding::Nearest))
                })
            }
            "add" => Box::new(|old, [b, _], _| old.wrapping_add(b)),
            "and" => Box::new(|old, [b, _], _| old & b),
            "or" => Box::new(|old, [b, _], _| old | b),
            "xor" => Box::new(|old, [b, _], _| old ^ b),
            "exch" => Box::new(|_, [b, _], _| b),
            "cas" => Box::new(|old, [b, c], _| if old == b { c } else { old }),
            "inc" => Box::new(|old, [b, _], _| if old >= b { 0 } else { old + 1 }),
            "dec" => Box::new(|old, [b, _], _| if old == 0 || old > b { b } else { old - 1 }),
            "min" => Box::new(move |old, [b, _], _| ty.integer(old).min(ty.integer(b)) as u64),
            _ => Box::new(move |old, [b, _], _| ty.integer(old).max(ty.integer(b)) as u64),
        };
        Ok(Op::Atomic(access, [b, c], update))
    }

    pub(super) fn address_space(&mut self, name: &str) -> Result<Op> {
        let space = self.suffix(Space::named).ok_or("it needs a state space")?;
        if name == "isspacep" {
            return self.unary(U64, move |address| u64::from(Space::of(address) == space));
        }
        self.required(&["u64"])?;
        let shift = if self.flag("to") { space.window().wrapping_neg() } else { space.window() };
        self.unary(U64, move |address| address.wrapping_add(shift))
    }

    pub(super) fn memory_hint(&mut self, name: &str) -> Result<Op> {
        if name.starts_with("prefetch") {
            self.required(&["L1", "L2"])?;
            self.access(U64, Vec::new())?;
        } else {
            self.one_of(ORDERS);
            self.required(SCOPES)?;
        }
        Ok(Op::Nothing)
    }
}
