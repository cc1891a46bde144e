//! Appends instructions, and counts them against the limits.

use super::Result;
use crate::Error;
use crate::host::allocate::too_many_registers;
use crate::host::code::{Instruction, MAX_REGISTERS, Operand, Register, Target, ZERO};
use crate::host::operation::{Operation, Word, binary, ternary, unary};

/// Inlining can double a program with each level of calls.
const MAX_OPERATIONS: usize = 1 << 21;

#[derive(Default)]
pub(super) struct Builder {
    pub instructions: Vec<Instruction>,
    /// Variables are a stack, of which each call has a part.
    pub stack: Register,
    pub deepest_stack: Register,
    temporaries: u32,
    labels: Target,
    effort: usize,
}

pub(super) fn constant(value: impl Word) -> Operand {
    Operand::Constant(value.word())
}

impl Builder {
    /// Counts work that leaves no instruction behind.
    pub fn spend(&mut self, effort: usize) -> Result<()> {
        self.effort = self.effort.saturating_add(effort);
        if self.instructions.len().max(self.effort / 8) > MAX_OPERATIONS {
            return Err(Error::new(format!(
                "with its calls inlined the kernel is over the host's limit of {MAX_OPERATIONS} \
                 operations: use loops for repeated calls, and pointers for large arrays"
            )));
        }
        Ok(())
    }

    pub fn push(&mut self, instruction: Instruction) {
        self.instructions.push(instruction);
    }

    /// Appends an instruction that writes a new temporary.
    pub fn define(&mut self, instruction: impl FnOnce(Register) -> Instruction) -> Operand {
        let to = MAX_REGISTERS + self.temporaries;
        self.temporaries += 1;
        self.push(instruction(to));
        Operand::Register(to)
    }

    /// The first of `count` registers for a variable. They start as zero.
    pub fn variable(&mut self, count: usize) -> Result<Register> {
        let first = self.stack;
        if count > (MAX_REGISTERS - first) as usize {
            return Err(too_many_registers());
        }
        if count > 0 {
            self.stack += count as u32;
            self.deepest_stack = self.deepest_stack.max(self.stack);
            self.push(Instruction::Reset(first..self.stack));
        }
        Ok(first)
    }

    pub fn label(&mut self) -> Target {
        self.labels += 1;
        self.labels - 1
    }

    pub fn place(&mut self, label: Target) {
        self.push(Instruction::Label(label));
    }

    pub fn branch(&mut self, condition: Operand, when: bool, target: Target) {
        if condition != constant(!when) {
            self.push(Instruction::Branch { condition, when, target });
        }
    }

    pub fn jump(&mut self, target: Target) {
        self.branch(constant(true), true, target);
    }

    pub fn apply(&mut self, operation: Box<dyn Operation>, operands: [Operand; 3]) -> Operand {
        if let [Operand::Constant(a), Operand::Constant(b), Operand::Constant(c)] = operands {
            return Operand::Constant(operation.once([a, b, c]));
        }
        self.define(|to| Instruction::Compute { to, operation, operands })
    }

    pub fn map<A: Word, R: Word>(
        &mut self,
        a: Operand,
        function: impl Fn(A) -> R + Send + Sync + 'static,
    ) -> Operand {
        self.apply(unary(function), [a, ZERO, ZERO])
    }

    pub fn map2<A: Word, B: Word, R: Word>(
        &mut self,
        a: Operand,
        b: Operand,
        function: impl Fn(A, B) -> R + Send + Sync + 'static,
    ) -> Operand {
        self.apply(binary(function), [a, b, ZERO])
    }

    pub fn map3<A: Word, B: Word, C: Word, R: Word>(
        &mut self,
        operands: [Operand; 3],
        function: impl Fn(A, B, C) -> R + Send + Sync + 'static,
    ) -> Operand {
        self.apply(ternary(function), operands)
    }

    pub fn select(&mut self, condition: Operand, accept: Operand, reject: Operand) -> Operand {
        self.map3([condition, accept, reject], |all: u32, a: u32, b: u32| a & all | b & !all)
    }

    /// Combines `operands` from the left.
    pub fn reduce<A: Word>(
        &mut self,
        operands: &[Operand],
        function: impl Fn(A, A) -> A + Copy + Send + Sync + 'static,
    ) -> Operand {
        operands.iter().copied().reduce(|a, b| self.map2(a, b, function)).unwrap_or(ZERO)
    }

    /// Lowers an operation for each component. A scalar among vectors stands for all of theirs,
    /// and an empty or missing argument for zeros.
    pub fn each(
        &mut self,
        arguments: &[&[Operand]],
        mut lower: impl FnMut(&mut Self, [Operand; 4]) -> Result<Operand>,
    ) -> Result<Vec<Operand>> {
        let components = arguments.iter().map(|argument| argument.len()).max().unwrap_or(0);
        let component = |argument: usize, index: usize| match arguments.get(argument) {
            Some([scalar]) => *scalar,
            Some(vector) => vector.get(index).copied().unwrap_or(ZERO),
            None => ZERO,
        };
        (0..components)
            .map(|index| lower(self, std::array::from_fn(|argument| component(argument, index))))
            .collect()
    }
}
