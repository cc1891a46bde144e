//! The opcodes of protocols 2 to 5 that make plain data, named as in Python's `pickletools`.

use std::io::{self, BufReader, ErrorKind, Read};

use super::{
    Data, DataFault, MAX_DEPTH, Value,
    builder::{Builder, MOST_TEXT_BYTES, Put},
};
use crate::workload::Problem;

/// Python keeps a thousand values on the stack for each level.
const MOST_STACKED: usize = 1 << 22;
/// The key of what is not in the memo.
const UNREMEMBERED: usize = usize::MAX;

struct Machine<R> {
    input: BufReader<R>,
    at: u64,
    builder: Builder,
    stack: Vec<Value>,
    /// For each value of the stack. Filling a container makes another value, which takes its place there too.
    memo_keys: Vec<usize>,
    /// Heights of the stack.
    marks: Vec<usize>,
    memo: Vec<Value>,
}

enum Halt {
    Stop(Value),
    Cut,
    Code,
    Damaged,
    Problem(Box<Problem>),
}

impl From<DataFault> for Halt {
    fn from(fault: DataFault) -> Self {
        Self::Problem(Box::new(fault.into()))
    }
}

impl From<io::Error> for Halt {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::UnexpectedEof => Self::Cut,
            _ => Self::Problem(Box::new(error.into())),
        }
    }
}

pub(super) fn read(input: impl Read) -> Result<Data, Problem> {
    let (builder, stack, memo_keys, marks, memo) = Default::default();
    let input = BufReader::with_capacity(1 << 16, input);
    let mut machine = Machine { input, at: 0, builder, stack, memo_keys, marks, memo };
    let root = loop {
        let at = machine.at;
        match machine.step() {
            Ok(()) => machine.builder.check(at)?,
            // Only at the end of a compressed file is its checksum read.
            Err(Halt::Stop(root)) => {
                match io::copy(&mut (&mut machine.input).take(1 << 16), &mut io::sink()) {
                    Err(error) if error.kind() != ErrorKind::UnexpectedEof => {
                        return Err(error.into());
                    }
                    _ => break Some(root),
                }
            }
            Err(Halt::Cut) => break None,
            Err(Halt::Code) => return Err(DataFault::Code(at).into()),
            Err(Halt::Damaged) => return Err(DataFault::Damaged(at).into()),
            Err(Halt::Problem(problem)) => return Err(*problem),
        }
    };
    Ok(machine.builder.finish(root, machine.at))
}

impl<R: Read> Machine<R> {
    fn step(&mut self) -> Result<(), Halt> {
        let [opcode] = self.take()?;
        let value = match opcode {
            b'K' => Value::of_number(self.unsigned::<1>()? as i64), // BININT1
            b'M' => Value::of_number(self.unsigned::<2>()? as i64), // BININT2
            b'J' => Value::of_number(i32::from_le_bytes(self.take()?).into()), // BININT
            0x8a => signed(&self.counted::<1>()?),                  // LONG1
            0x8b => signed(&self.counted::<4>()?),                  // LONG4
            0x88 => Value::of_number(1),                            // NEWTRUE
            0x89 => Value::of_number(0),                            // NEWFALSE
            b'N' => Value::OTHER,                                   // NONE
            b'G' => self.take::<8>().map(|_| Value::OTHER)?,        // BINFLOAT
            0x8c | b'U' | b'C' => self.text::<1>()?, // SHORT_BIN{UNICODE,STRING,BYTES}
            b'X' | b'T' | b'B' => self.text::<4>()?, // BIN{UNICODE,STRING,BYTES}
            0x8d | 0x8e | 0x96 => self.text::<8>()?, // BIN{UNICODE,BYTES}8, BYTEARRAY8
            b']' | b')' | 0x8f => Value::EMPTY_LIST, // EMPTY_{LIST,TUPLE,SET}
            b'}' => Value::EMPTY_DICT,               // EMPTY_DICT
            b'h' => self.recall::<1>()?,             // BINGET
            b'j' => self.recall::<4>()?,             // LONG_BINGET
            // TUPLE1 to TUPLE3
            0x85..=0x87 => self.below(usize::from(opcode - 0x84)).and_then(|at| self.tuple(at))?,
            // TUPLE, FROZENSET
            b't' | 0x91 => self.mark().and_then(|height| self.tuple(height))?,
            _ => return self.step_without_value(opcode),
        };
        if self.stack.len() == MOST_STACKED {
            return Err(DataFault::TooManyValues.into());
        }
        self.stack.push(value);
        self.memo_keys.push(UNREMEMBERED);
        Ok(())
    }

    fn step_without_value(&mut self, opcode: u8) -> Result<(), Halt> {
        match opcode {
            // PROTO
            0x80 => match self.take()? {
                [..=5] => Ok(()),
                [newer] => Err(DataFault::NewerProtocol(newer).into()),
            },
            0x95 => self.take::<8>().map(drop), // FRAME
            // MARK
            b'(' if self.marks.len() == MAX_DEPTH => Err(DataFault::TooDeep.into()),
            b'(' => {
                self.marks.push(self.stack.len());
                Ok(())
            }
            b'a' => self.below(1).and_then(|height| self.fill(height, Builder::append)), // APPEND
            b'e' | 0x90 => self.mark().and_then(|height| self.fill(height, Builder::append)), // APPENDS, ADDITEMS
            b's' => self.below(2).and_then(|height| self.fill(height, set)), // SETITEM
            b'u' => self.mark().and_then(|height| self.fill(height, set)),   // SETITEMS
            0x94 => self.remember(self.memo.len() as u64),                   // MEMOIZE
            b'q' => self.unsigned::<1>().and_then(|key| self.remember(key)), // BINPUT
            b'r' => self.unsigned::<4>().and_then(|key| self.remember(key)), // LONG_BINPUT
            b'0' => self.below(1).map(|height| self.pop_to(height)),         // POP
            b'1' => self.mark().map(|height| self.pop_to(height)),           // POP_MARK
            b'.' => Err(self.stack.last().map_or(Halt::Damaged, |root| Halt::Stop(*root))), // STOP
            // GLOBAL, STACK_GLOBAL, REDUCE, BUILD, INST, OBJ, PERSID, BINPERSID, NEWOBJ, EXT, NEWOBJ_EX
            b'c' | 0x93 | b'R' | b'b' | b'i' | b'o' | b'P' | b'Q' | 0x81..=0x84 | 0x92 => {
                Err(Halt::Code)
            }
            _ => Err(Halt::Damaged),
        }
    }

    #[inline]
    fn take<const N: usize>(&mut self) -> Result<[u8; N], Halt> {
        let mut bytes = [0; N];
        self.input.read_exact(&mut bytes)?;
        self.at += N as u64;
        Ok(bytes)
    }

    #[inline]
    fn unsigned<const WIDTH: usize>(&mut self) -> Result<u64, Halt> {
        Ok(self.take::<WIDTH>()?.iter().rfold(0, |number, byte| number << 8 | u64::from(*byte)))
    }

    /// Bytes that follow their count. Of very many, those at each end.
    fn counted<const WIDTH: usize>(&mut self) -> Result<Vec<u8>, Halt> {
        let count = self.unsigned::<WIDTH>()?;
        let mut bytes = vec![0; count.min(MOST_TEXT_BYTES as u64) as usize];
        let (skipped, half) = (count - bytes.len() as u64, bytes.len() / 2);
        self.at = self.at.saturating_add(count);
        self.builder.check(self.at)?;
        self.input.read_exact(&mut bytes[..half])?;
        if skipped > 0 {
            io::copy(&mut (&mut self.input).take(skipped), &mut io::sink())?;
        }
        self.input.read_exact(&mut bytes[half..])?;
        Ok(bytes)
    }

    fn text<const WIDTH: usize>(&mut self) -> Result<Value, Halt> {
        let text = self.counted::<WIDTH>()?;
        Ok(self.builder.text(&text)?)
    }

    fn tuple(&mut self, height: usize) -> Result<Value, Halt> {
        let tuple = self.builder.append(Value::EMPTY_LIST, &self.stack[height..])?;
        self.pop_to(height);
        tuple.ok_or(Halt::Damaged)
    }

    /// Puts the values above `height` in the container below them.
    fn fill(&mut self, height: usize, put: Put<Value>) -> Result<(), Halt> {
        let index = height.checked_sub(1).ok_or(Halt::Damaged)?;
        let filled = put(&mut self.builder, self.stack[index], &self.stack[height..])?;
        self.stack[index] = filled.ok_or(Halt::Damaged)?;
        if let Some(remembered) = self.memo.get_mut(self.memo_keys[index]) {
            *remembered = self.stack[index];
        }
        self.pop_to(height);
        Ok(())
    }

    /// Picklers number the memo from 0 on. Allowing holes would let five bytes claim gigabytes.
    fn remember(&mut self, key: u64) -> Result<(), Halt> {
        let top = self.stack.len().checked_sub(1).ok_or(Halt::Damaged)?;
        if key == self.memo.len() as u64 {
            self.builder.push(&mut self.memo, Value::OTHER)?;
        }
        *self.memo.get_mut(key as usize).ok_or(Halt::Damaged)? = self.stack[top];
        self.memo_keys[top] = key as usize;
        Ok(())
    }

    #[inline]
    fn recall<const WIDTH: usize>(&mut self) -> Result<Value, Halt> {
        let key = self.unsigned::<WIDTH>()?;
        self.memo.get(key as usize).copied().ok_or(Halt::Damaged)
    }

    /// The height of the stack without its last `count` values.
    fn below(&self, count: usize) -> Result<usize, Halt> {
        let floor = self.marks.last().copied().unwrap_or(0);
        self.stack.len().checked_sub(count).filter(|height| *height >= floor).ok_or(Halt::Damaged)
    }

    fn mark(&mut self) -> Result<usize, Halt> {
        self.marks.pop().ok_or(Halt::Damaged)
    }

    fn pop_to(&mut self, height: usize) {
        self.stack.truncate(height);
        self.memo_keys.truncate(height);
    }
}

fn set(builder: &mut Builder, dict: Value, items: &[Value]) -> Result<Option<Value>, DataFault> {
    match items.as_chunks() {
        (pairs, []) => builder.set(dict, pairs),
        _ => Ok(None),
    }
}

/// Two's complement, the least byte first.
fn signed(bytes: &[u8]) -> Value {
    let sign = bytes.last().map_or(0, |last| i64::from(*last as i8) >> 8);
    let number = || bytes.iter().rfold(sign, |number, byte| number << 8 | i64::from(*byte));
    if bytes.len() <= 8 { Value::of_number(number()) } else { Value::OTHER }
}
