//! Finishes a lowered program: drops what is unused, and gives temporaries their registers.
//!
//! Few registers matter for speed, since each is a row of up to 4 KiB that should stay in cache.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::code::{Address, Code, Instruction, MAX_REGISTERS, Operand, Register, ZERO};
use crate::Error;

/// How far ahead to look for a write to a variable, before settling for a copy of it.
const LOOK_AHEAD: usize = 256;

pub(super) fn allocate(mut code: Code) -> Result<Code, Error> {
    let results = code.instructions.iter_mut().filter_map(|each| temporary(*each.result()?));
    let temporaries = results.max().map_or(0, |last| last + 1);
    drop_unused(&mut code.instructions, temporaries);
    assign_registers(&mut code, temporaries);
    if code.registers > MAX_REGISTERS {
        return Err(too_many_registers());
    }
    resolve_labels(&mut code.instructions);
    Ok(code)
}

pub(super) fn too_many_registers() -> Error {
    Error::new(
        "an invocation's variables and live values are over the host's limit of 512 KiB: \
         keep large arrays in a buffer",
    )
}

fn temporary(register: Register) -> Option<usize> {
    register.checked_sub(MAX_REGISTERS).map(|index| index as usize)
}

fn for_each_temporary(instruction: &mut Instruction, mut visit: impl FnMut(usize, &mut Operand)) {
    instruction.for_each_operand(|operand| {
        if let Operand::Register(register) = *operand
            && let Some(index) = temporary(register)
        {
            visit(index, operand);
        }
    });
}

fn drop_unused(instructions: &mut Vec<Instruction>, temporaries: usize) {
    let mut used = vec![false; temporaries];
    instructions.reverse();
    instructions.retain_mut(|instruction| {
        let result = instruction.result().and_then(|result| temporary(*result));
        let keep = result.is_none_or(|result| used[result])
            || matches!(instruction, Instruction::Atomic { .. });
        if keep {
            for_each_temporary(instruction, |index, _| used[index] = true);
        }
        keep
    });
    instructions.reverse();
}

/// Where each label is, if `step` is how far each instruction moves the count.
fn label_positions(instructions: &[Instruction], step: fn(&Instruction) -> usize) -> Vec<usize> {
    let (mut positions, mut position) = (Vec::new(), 0);
    for instruction in instructions {
        if let Instruction::Label(label) = *instruction {
            positions.resize(positions.len().max(label as usize + 1), 0);
            positions[label as usize] = position;
        }
        position += step(instruction);
    }
    positions
}

/// The last position at which each temporary is needed. A loop needs what it takes from outside
/// until its own end.
fn last_uses(instructions: &mut [Instruction], temporaries: usize) -> Vec<usize> {
    let labels = label_positions(instructions, |_| 1);
    let mut loop_ends = vec![None; instructions.len()];
    for (position, instruction) in instructions.iter().enumerate() {
        if let Instruction::Branch { target, .. } = *instruction
            && labels[target as usize] < position
        {
            loop_ends[labels[target as usize]] = Some(position);
        }
    }

    let (mut born, mut last) = (vec![0; temporaries], vec![0; temporaries]);
    let mut loops: Vec<(usize, usize)> = Vec::new();
    for (position, instruction) in instructions.iter_mut().enumerate() {
        loops.pop_if(|(_, end)| *end < position);
        loops.extend(loop_ends[position].map(|end| (position, end)));
        for_each_temporary(instruction, |index, _| {
            let entered = loops.get(loops.partition_point(|&(start, _)| start < born[index]));
            last[index] = entered.map_or(position, |&(_, end)| end);
        });
        if let Some(index) = instruction.result().and_then(|result| temporary(*result)) {
            (born[index], last[index]) = (position, position);
        }
    }
    last
}

/// A linear scan. No instruction gets a result's register that is also one of its operands'.
fn assign_registers(code: &mut Code, temporaries: usize) {
    let last = last_uses(&mut code.instructions, temporaries);
    let mut homes = vec![0; temporaries];
    let (mut free, mut busy) = (Vec::new(), BinaryHeap::new());
    let mut pending = std::mem::take(&mut code.instructions).into_iter();
    for position in 0.. {
        let Some(mut instruction) = pending.next() else { break };
        for_each_temporary(&mut instruction, |index, operand| {
            *operand = Operand::Register(homes[index]);
        });
        while let Some(&Reverse((end, register))) = busy.peek()
            && end < position
        {
            busy.pop();
            free.push(register);
        }

        // A variable that does not change while its value is needed is read in place.
        if let Instruction::Get { to, variable: Address { offset, index: ZERO, .. } } = instruction
            && let Some(index) = temporary(to)
            && let needed @ ..=LOOK_AHEAD = last[index] - position
            && !pending.as_slice()[..needed].iter().any(|next| next.may_write(offset as Register))
        {
            homes[index] = offset as Register;
            continue;
        }
        if let Some(result) = instruction.result()
            && let Some(index) = temporary(*result)
        {
            *result = free.pop().unwrap_or_else(|| {
                code.registers += 1;
                code.registers - 1
            });
            homes[index] = *result;
            busy.push(Reverse((last[index], *result)));
        }
        code.instructions.push(instruction);
    }
}

fn resolve_labels(instructions: &mut Vec<Instruction>) {
    let labels = label_positions(instructions, |each| !matches!(each, Instruction::Label(_)) as _);
    instructions.retain_mut(|instruction| {
        if let Instruction::Branch { target, .. } = instruction {
            *target = labels[*target as usize] as u32;
        }
        !matches!(instruction, Instruction::Label(_))
    });
}
