//! Commands that are kept, to be run again and again.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{
    command::{Argument, Command, Region, Rows, Workgroups},
    fault::{Fault, Object, downcast},
};
use crate::values::Access;

/// Copies, fills and launches. They name memory by number, so keeping them keeps none alive.
#[derive(Clone, Default)]
pub(crate) struct CommandList(Vec<Kept>);

/// The memory object that stands for a buffer in the commands that are [pushed](CommandList::push).
pub(crate) struct Symbol(pub usize);

/// A byte of a numbered buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Spot {
    pub buffer: usize,
    pub offset: u64,
}

#[derive(Clone)]
enum Kept {
    Copy { sides: [Spot; 2], pitches: [u64; 2], width: u64, height: u64 },
    Fill { to: Spot, bytes: u64, pattern: Box<[u8]> },
    Launch { kernel: Arc<str>, program: Object, operands: Box<[Operand]>, size: Size },
}

#[derive(Clone)]
enum Operand {
    Buffer(Spot, u64, Access),
    Empty,
    Value(Box<[u8]>),
}

#[derive(Clone, Copy)]
enum Size {
    Count([u32; 3]),
    From(Spot, [u32; 3]),
}

impl Spot {
    fn of(memory: &Object, offset: u64) -> Result<Self, Fault> {
        Ok(Self { buffer: downcast::<Symbol>(memory)?.0, offset })
    }
}

impl CommandList {
    pub fn push(&mut self, command: Command<'_>) -> Result<(), Fault> {
        let start = |region: Region<'_>| Spot::of(region.memory, region.offset);
        let operand = |argument: &Argument<'_>| {
            Ok(match *argument {
                Argument::Buffer(at, access) => Operand::Buffer(start(at)?, at.bytes, access),
                Argument::Empty => Operand::Empty,
                Argument::Value(bytes) => Operand::Value(bytes.into()),
            })
        };
        self.0.push(match command {
            Command::Copy { from, to, width, height } => Kept::Copy {
                sides: [Spot::of(from.memory, from.offset)?, Spot::of(to.memory, to.offset)?],
                pitches: [from.pitch, to.pitch],
                width,
                height,
            },
            Command::Fill { to, pattern } => {
                Kept::Fill { to: start(to)?, bytes: to.bytes, pattern: pattern.into() }
            }
            Command::Launch { kernel, program, arguments, workgroups } => Kept::Launch {
                kernel: kernel.clone(),
                program: program.clone(),
                operands: arguments.iter().map(operand).collect::<Result<_, Fault>>()?,
                size: match workgroups {
                    Workgroups::Count(count) => Size::Count(count),
                    Workgroups::From { counts, limit } => Size::From(start(counts)?, limit),
                },
            },
            Command::Wait { .. } | Command::Upload { .. } | Command::Download { .. } => {
                return Err(Fault::Unsupported("keeping a wait or a transfer".into()));
            }
        });
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn kernels(&self) -> impl Iterator<Item = &Arc<str>> {
        self.0.iter().filter_map(|kept| match kept {
            Kept::Launch { kernel, .. } => Some(kernel),
            _ => None,
        })
    }

    /// For each command in turn: the places that it names, and what it does there.
    pub fn spots_mut(&mut self) -> impl Iterator<Item = SmallVec<[(&mut Spot, Access); 8]>> {
        self.0.iter_mut().map(|kept| match kept {
            Kept::Copy { sides: [from, to], .. } => {
                [(from, Access::Read), (to, Access::Write)].into_iter().collect()
            }
            Kept::Fill { to, .. } => [(to, Access::Write)].into_iter().collect(),
            Kept::Launch { operands, size, .. } => {
                let bound = operands.iter_mut().filter_map(|operand| match operand {
                    Operand::Buffer(spot, _, access) => Some((spot, *access)),
                    _ => None,
                });
                let counts = if let Size::From(spot, _) = size { Some(spot) } else { None };
                bound.chain(counts.map(|spot| (spot, Access::Read))).collect()
            }
        })
    }

    /// Where the counts are, if it is one indirect launch.
    pub fn counts(&self) -> Option<Spot> {
        if let [Kept::Launch { size: Size::From(spot, _), .. }] = self.0[..] {
            Some(spot)
        } else {
            None
        }
    }

    /// That launch, with the counts known.
    pub fn with_count(mut self, count: [u32; 3]) -> Self {
        if let [Kept::Launch { size, .. }] = &mut self.0[..] {
            *size = Size::Count(count);
        }
        self
    }

    /// `starts` gives the place of each buffer's first byte.
    pub fn at<'a>(&'a self, starts: &'a [Region<'a>]) -> Commands<'a> {
        Commands { kept: &self.0, starts }
    }
}

/// The commands of a graph: copies, fills and launches, on the same memory at every replay.
#[derive(Clone, Copy)]
pub struct Commands<'a> {
    kept: &'a [Kept],
    starts: &'a [Region<'a>],
}

impl Commands<'_> {
    /// Calls `visit` with each, in order, until that fails.
    ///
    /// # Errors
    /// That failure.
    pub fn try_for_each<E>(
        self,
        mut visit: impl FnMut(Command<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        (0..self.kept.len()).try_for_each(|index| self.with(index, &mut visit))
    }

    /// Calls `visit` with the one at `index`.
    pub fn with<R>(self, index: usize, visit: impl FnOnce(Command<'_>) -> R) -> R {
        let region = |Spot { buffer, offset }, bytes| {
            let start = self.starts[buffer];
            Region { offset: start.offset + offset, bytes, ..start }
        };
        match self.kept[index] {
            Kept::Copy { sides, pitches, width, height } => {
                let [from, to]: [Rows<'_>; 2] =
                    [0, 1].map(|side| region(sides[side], width).rows(pitches[side]));
                visit(Command::Copy { from, to, width, height })
            }
            Kept::Fill { to, bytes, ref pattern } => {
                visit(Command::Fill { to: region(to, bytes), pattern })
            }
            Kept::Launch { ref kernel, ref program, ref operands, size } => {
                let arguments = operands.iter().map(|operand| match *operand {
                    Operand::Buffer(at, bytes, access) => {
                        Argument::Buffer(region(at, bytes), access)
                    }
                    Operand::Empty => Argument::Empty,
                    Operand::Value(ref bytes) => Argument::Value(bytes),
                });
                let arguments = &arguments.collect::<SmallVec<[_; 8]>>();
                let workgroups = match size {
                    Size::Count(count) => Workgroups::Count(count),
                    Size::From(at, limit) => {
                        Workgroups::From { counts: region(at, Workgroups::BYTES), limit }
                    }
                };
                visit(Command::Launch { kernel, program, arguments, workgroups })
            }
        }
    }
}
