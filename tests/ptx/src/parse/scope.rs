//! The names in a function, and the register slots that stand for them.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Unit;
use super::tokens::Result;
use super::variable::Declaration;
use crate::program::{Function, Instruction, Layout, Op, Reg, Special};
use crate::space::{FUNCTIONS, MAX_VARIABLE_BYTES, Space};
use crate::types::{JUNK, Type};

#[derive(Clone, Copy)]
pub(crate) enum Symbol {
    Register(Reg, Type),
    /// A variable of the module, or a parameter of the kernel, by its number in its space.
    Variable(Space, usize),
    /// A `.local` variable, or a `.param` that is not the kernel's.
    InFrame {
        offset: usize,
        size: usize,
    },
    Function(usize),
}

/// What is declared between one pair of braces.
#[derive(Default)]
pub(super) struct Scope<'a> {
    pub parent: Option<usize>,
    pub symbols: FxHashMap<&'a str, Symbol>,
    /// `%r<9>`. A register gets its slot when it is first used.
    pub register_ranges: FxHashMap<&'a str, (u32, Type)>,
    pub labels: FxHashMap<&'a str, usize>,
    pub branch_tables: FxHashMap<&'a str, Vec<&'a str>>,
    pub frame_end: usize,
}

/// A function in the making.
pub(crate) struct Builder<'a, 'u> {
    pub(super) unit: &'u mut Unit<'a>,
    pub(super) function: Function,
    pub(super) scopes: Vec<Scope<'a>>,
    pub(super) scope: usize,
    /// Until the function ends, a branch holds an index into these: a label and the scope of its use.
    pub(super) label_uses: Vec<(&'a str, usize)>,
    pub(super) line: u32,
    pub is_entry: bool,
    /// Takes the results that nobody wants.
    pub sink: Reg,
    pub carry: Reg,
    literals: FxHashMap<u64, Reg>,
    specials: FxHashMap<Special, Reg>,
}

impl<'a, 'u> Builder<'a, 'u> {
    pub(super) fn new(unit: &'u mut Unit<'a>, is_entry: bool) -> Self {
        let frame = Layout { size: 0, align: 1 };
        Builder {
            unit,
            function: Function { registers: vec![JUNK, JUNK], frame, ..Function::default() },
            scopes: vec![Scope::default()],
            scope: 0,
            label_uses: Vec::new(),
            line: 0,
            is_entry,
            sink: 0,
            carry: 1,
            literals: FxHashMap::default(),
            specials: FxHashMap::default(),
        }
    }

    pub fn emit(&mut self, op: Op, guard: Option<(Reg, bool)>) {
        self.function.code.push(Instruction { op, guard, line: self.line });
    }

    pub fn new_register(&mut self) -> Reg {
        self.function.registers.push(JUNK);
        self.function.registers.len() - 1
    }

    pub fn literal(&mut self, value: u64) -> Reg {
        *self.literals.entry(value).or_insert_with(|| {
            self.function.registers.push(value);
            self.function.registers.len() - 1
        })
    }

    pub fn special(&mut self, special: Special) -> Reg {
        if let Some(&slot) = self.specials.get(&special) {
            return slot;
        }
        let slot = self.new_register();
        self.specials.insert(special, slot);
        self.function.specials.push((slot, special));
        slot
    }

    pub(super) fn declare(&mut self, name: &'a str, symbol: Symbol) {
        self.scopes[self.scope].symbols.insert(name, symbol);
    }

    pub(super) fn declare_in_frame(&mut self, variable: &Declaration<'a>) -> Result<Range<usize>> {
        let Layout { size, align } = variable.layout;
        let offset = self.scopes[self.scope].frame_end.next_multiple_of(align);
        let end = offset + size;
        if end > MAX_VARIABLE_BYTES {
            return Err(format!("a thread has at most {MAX_VARIABLE_BYTES} bytes of local memory"));
        }
        self.scopes[self.scope].frame_end = end;
        let frame = &mut self.function.frame;
        *frame = Layout { size: frame.size.max(end), align: frame.align.max(align) };
        self.declare(variable.name, Symbol::InFrame { offset, size });
        Ok(offset..end)
    }

    /// The scope `innermost`, and then each one around it.
    pub(super) fn outwards(&self, innermost: usize) -> impl Iterator<Item = &Scope<'a>> {
        std::iter::successors(self.scopes.get(innermost), |scope| Some(&self.scopes[scope.parent?]))
    }

    pub fn find(&mut self, name: &'a str) -> Option<Symbol> {
        let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let number = name[prefix.len()..].parse::<u32>().ok();
        let mut next = Some(self.scope);
        while let Some(index) = next {
            let scope = &self.scopes[index];
            if let Some(&symbol) = scope.symbols.get(name) {
                return Some(symbol);
            }
            if let Some(&(count, ty)) = scope.register_ranges.get(prefix)
                && number.is_some_and(|number| number < count)
            {
                let symbol = Symbol::Register(self.new_register(), ty);
                self.scopes[index].symbols.insert(name, symbol);
                return Some(symbol);
            }
            next = scope.parent;
        }
        self.unit.symbols.get(name).copied()
    }

    /// A slot with a register's value, or with any other symbol's address plus `offset`.
    pub fn value_of(&mut self, name: &'a str, symbol: Symbol, offset: u64) -> Result<Reg> {
        Ok(match symbol {
            Symbol::Register(slot, _) if offset == 0 => slot,
            Symbol::Register(..) => return Err(format!("register `{name}` takes no offset here")),
            Symbol::InFrame { offset: start, .. } => {
                self.special(Special::Frame(start.wrapping_add(offset as usize)))
            }
            Symbol::Variable(space, index) => {
                if space == Space::Shared {
                    self.function.shared.push(index);
                }
                self.literal(space.address_of(index).wrapping_add(offset))
            }
            Symbol::Function(index) => {
                self.function.callees.push(index);
                self.unit.function_uses.push((index, name, self.line));
                self.literal(FUNCTIONS + index as u64)
            }
        })
    }

    pub fn label(&mut self, name: &'a str) -> usize {
        self.label_uses.push((name, self.scope));
        self.label_uses.len() - 1
    }

    pub fn branch_table(&mut self, name: &str) -> Result<Vec<usize>> {
        let table = self.outwards(self.scope).find_map(|scope| scope.branch_tables.get(name));
        let labels = table.cloned().ok_or_else(|| format!("`{name}` is no `.branchtargets`"))?;
        Ok(labels.into_iter().map(|label| self.label(label)).collect())
    }
}
