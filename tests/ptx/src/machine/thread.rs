//! One thread: its registers, its stack, and the loop that executes instructions.

use std::ops::Range;

use super::{Failure, Machine, service};
use crate::program::{Call, Collective, Function, Instruction, Op, Service};
use crate::space::{FUNCTIONS, MAX_VARIABLE_BYTES, STACK};
use crate::types::JUNK;

/// The branches that a thread takes before the others get a turn: it may be spinning for one of them.
pub(super) const BRANCHES_PER_TURN: u32 = 2048;
const MAX_CALL_DEPTH: usize = 1024;

#[derive(Clone, Copy)]
struct Frame<'a> {
    function: &'a Function,
    /// The instruction after the one that ran last.
    next: usize,
    /// Where the frame starts in the thread's registers and in its stack.
    registers: usize,
    stack: usize,
}

impl<'a> Frame<'a> {
    fn current(&self) -> &'a Instruction {
        &self.function.code[self.next - 1]
    }

    fn place(&self, range: &Range<usize>) -> Range<usize> {
        self.stack + range.start..self.stack + range.end
    }
}

pub(super) struct Thread<'a> {
    index: usize,
    frame: Frame<'a>,
    /// Each caller, its call, and the height of the stack at that time.
    callers: Vec<(Frame<'a>, &'a Call, usize)>,
    registers: Vec<u64>,
    stack: Vec<u8>,
}

/// Why a thread hands control back.
pub(super) enum Pause<'a> {
    Exited,
    TurnOver,
    Collective(&'a Collective),
    Converge,
}

/// What ends a stretch of instructions within one frame.
enum Transfer<'a> {
    Call(&'a Call),
    Return,
    Service(Service),
    Pause(Pause<'a>),
}

impl<'a> Thread<'a> {
    pub fn new(entry: &'a Function) -> Thread<'a> {
        let frame = Frame { function: entry, next: 0, registers: 0, stack: 0 };
        Thread {
            index: 0,
            frame,
            callers: Vec::new(),
            registers: entry.registers.clone(),
            stack: Vec::new(),
        }
    }

    /// Makes a new or finished thread into number `index` of the block. The literals are in place.
    pub fn start(&mut self, index: usize, machine: &Machine<'a>) {
        if let Some(&(entry, ..)) = self.callers.first() {
            self.frame = entry;
            self.callers.clear();
            self.registers.truncate(entry.function.registers.len());
        }
        (self.index, self.frame.next) = (index, 0);
        self.stack.clear();
        self.enter(machine);
    }

    fn enter(&mut self, machine: &Machine<'a>) {
        let Frame { function, registers, stack, .. } = self.frame;
        self.stack.resize(stack + function.frame.size, JUNK as u8);
        for &(slot, special) in &function.specials {
            self.registers[registers + slot] =
                machine.special(special, self.index, STACK + stack as u64);
        }
    }

    /// The instruction at which it paused or failed.
    pub fn current(&self) -> &'a Instruction {
        self.frame.current()
    }

    /// That instruction's line or, inside a function of the driver, the line of the call.
    pub fn line(&self) -> u32 {
        match (&self.current().op, self.callers.last()) {
            (Op::Service(_), Some((caller, ..))) => caller.current().line,
            _ => self.current().line,
        }
    }

    /// The registers of the current frame.
    pub fn registers(&mut self) -> &mut [u64] {
        &mut self.registers[self.frame.registers..]
    }

    /// How far it has come, outermost call first. Lanes with equal progress are converged.
    pub fn progress(&self) -> impl Iterator<Item = (usize, *const Function)> {
        let frames = self.callers.iter().map(|(frame, ..)| frame).chain([&self.frame]);
        frames
            .map(|frame| (frame.function.ranks[frame.next - 1], std::ptr::from_ref(frame.function)))
    }

    pub fn run(&mut self, machine: &mut Machine<'a>) -> Result<Pause<'a>, Failure> {
        let mut branches = BRANCHES_PER_TURN;
        loop {
            match self.run_frame(machine, &mut branches)? {
                Transfer::Pause(pause) => return Ok(pause),
                Transfer::Call(call) => self.call(call, machine)?,
                Transfer::Return if self.return_to_caller() => {}
                Transfer::Return => return Ok(Pause::Exited),
                Transfer::Service(which) => {
                    let (function, start) = (self.frame.function, self.frame.stack);
                    service::perform(which, function, start, &mut self.stack, &mut machine.memory)?;
                }
            }
        }
    }

    fn run_frame(
        &mut self,
        machine: &mut Machine<'a>,
        branches: &mut u32,
    ) -> Result<Transfer<'a>, Failure> {
        let code = &self.frame.function.code[..];
        let registers = &mut self.registers[self.frame.registers..];
        let (stack, next) = (&mut self.stack[..], &mut self.frame.next);
        loop {
            let instruction = &code[*next];
            *next += 1;
            if let Some((predicate, wanted)) = instruction.guard
                && (registers[predicate] & 1 == 1) != wanted
            {
                continue;
            }
            match &instruction.op {
                Op::Compute(compute) => compute(registers),
                Op::Load(access) => machine.memory.load(access, registers, stack)?,
                Op::Store(access) => machine.memory.store(access, registers, stack)?,
                Op::Atomic(access, operands, update) => {
                    machine.memory.atomic(access, *operands, update, registers)?;
                }
                Op::Branch(target) => {
                    *next = *target;
                    *branches -= 1;
                    if *branches == 0 {
                        return Ok(Transfer::Pause(Pause::TurnOver));
                    }
                }
                Op::BranchTable(index, targets) => {
                    let index = registers[*index] as u32;
                    let outside = || Failure::Trap(format!("`brx.idx` has no target {index}"));
                    *next = *targets.get(index as usize).ok_or_else(outside)?;
                }
                Op::Clock(slot) => {
                    machine.clock += 1000;
                    registers[*slot] = machine.clock;
                }
                Op::Nothing => {}
                Op::Call(call) => return Ok(Transfer::Call(call)),
                Op::Return => return Ok(Transfer::Return),
                Op::Service(which) => return Ok(Transfer::Service(*which)),
                Op::Exit => return Ok(Transfer::Pause(Pause::Exited)),
                Op::Sleep => return Ok(Transfer::Pause(Pause::TurnOver)),
                Op::Collective(it) => return Ok(Transfer::Pause(Pause::Collective(it))),
                Op::Converge(_) => return Ok(Transfer::Pause(Pause::Converge)),
                Op::Trap => return Err(Failure::Trap("the kernel aborted".into())),
            }
        }
    }

    fn call(&mut self, call: &'a Call, machine: &Machine<'a>) -> Result<(), Failure> {
        let address = self.registers()[call.target];
        let functions = &machine.kernel.program.functions;
        let same = |a: &[Range<usize>], b: &[Range<usize>]| {
            a.iter().map(Range::len).eq(b.iter().map(Range::len))
        };
        let function = functions
            .get(address.wrapping_sub(FUNCTIONS) as usize)
            .filter(|it| !it.code.is_empty())
            .filter(|it| same(&it.parameters, &call.arguments) && same(&it.results, &call.results))
            .ok_or_else(|| {
                Failure::Trap(format!("no function of that signature at {address:#x}"))
            })?;
        let stack = self.stack.len().next_multiple_of(function.frame.align);
        if self.callers.len() == MAX_CALL_DEPTH || stack + function.frame.size > MAX_VARIABLE_BYTES
        {
            return Err(Failure::Trap("stack overflow".into()));
        }
        let caller = self.frame;
        self.callers.push((caller, call, self.stack.len()));
        self.frame = Frame { function, next: 0, registers: self.registers.len(), stack };
        self.registers.extend_from_slice(&function.registers);
        self.enter(machine);
        for (from, to) in call.arguments.iter().zip(&function.parameters) {
            self.stack.copy_within(caller.place(from), stack + to.start);
        }
        Ok(())
    }

    /// False if there is no caller.
    fn return_to_caller(&mut self) -> bool {
        let Some((caller, call, height)) = self.callers.pop() else { return false };
        for (from, to) in self.frame.function.results.iter().zip(&call.results) {
            self.stack.copy_within(self.frame.place(from), caller.stack + to.start);
        }
        self.stack.truncate(height);
        self.registers.truncate(self.frame.registers);
        self.frame = caller;
        true
    }
}
