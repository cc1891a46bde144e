//! The host's form of a command, and its execution.
//!
//! Every access here is sound for one reason. Core has tracked these bytes for this command, and
//! orders it after, and before, all work that conflicts; staging it lends to one command at a time.
//! Only core can reach this backend, so nothing else can hand it a command.
#![allow(unsafe_code)]

use std::sync::Arc;

use smallvec::SmallVec;
use tenure_kernels::host::Bytes;

use tenure_core::{
    Access, Fence,
    backend::{
        Argument, Command, Fault, Instant, Object, Region, Rows, Stamp, Workgroups, downcast_arc,
    },
};

use crate::{kernel::Program, memory::Slice};

#[allow(clippy::large_enum_variant, reason = "a steady launch must stay off the heap")]
pub(crate) enum Step {
    Copy { from: Slice, to: Slice, pitches: [usize; 2], width: usize },
    Fill { to: Slice, pattern: SmallVec<[u8; 16]> },
    Launch { program: Arc<Program>, operands: SmallVec<[Operand; 6]>, size: Size },
    BeginTiming,
    EndTiming(Box<Stamp>),
}

pub(crate) enum Size {
    Count([u32; 3]),
    From { counts: Slice, limit: [u32; 3] },
}

pub(crate) enum Operand {
    Buffer(Slice, Access),
    /// In words, so that it is aligned as WGSL needs.
    Value(SmallVec<[u32; 4]>),
    Empty,
}

/// What one submission does.
#[derive(Default)]
pub(crate) struct Steps {
    /// Fences of other streams that must be reached first.
    pub waits: Vec<Fence>,
    steps: SmallVec<[Step; 1]>,
}

impl Steps {
    pub fn push(&mut self, command: Command<'_>) -> Result<(), Fault> {
        let step = match command {
            Command::Wait { fence, .. } => {
                self.waits.push(fence);
                return Ok(());
            }
            Command::Upload { data, staging, at, to } => {
                let from =
                    Slice::new(Region { memory: staging, offset: at, bytes: data.len() as u64 })?;
                // SAFETY: core has lent these bytes of staging to this command.
                unsafe { from.bytes_mut() }.copy_from_slice(data);
                Step::copy_all(from, Slice::new(to)?, data.len())
            }
            Command::Download { from, staging } => {
                let to = Slice::new(Region { memory: staging, offset: 0, bytes: from.bytes })?;
                Step::copy_all(Slice::new(from)?, to, from.bytes as usize)
            }
            Command::Copy { from, to, width, height } => {
                let extent = |Rows { memory, offset, pitch }| {
                    Slice::new(Region { memory, offset, bytes: (height - 1) * pitch + width })
                };
                let pitches = [from.pitch as usize, to.pitch as usize];
                Step::Copy { from: extent(from)?, to: extent(to)?, pitches, width: width as usize }
            }
            Command::Fill { to, pattern } => {
                Step::Fill { to: Slice::new(to)?, pattern: pattern.into() }
            }
            Command::Launch { program, arguments, workgroups, .. } => Step::Launch {
                program: downcast_arc(program)?,
                operands: arguments.iter().map(Operand::new).collect::<Result<_, _>>()?,
                size: match workgroups {
                    Workgroups::Count(count) => Size::Count(count),
                    Workgroups::From { counts, limit } => {
                        Size::From { counts: Slice::new(counts)?, limit }
                    }
                },
            },
        };
        self.steps.push(step);
        Ok(())
    }

    pub fn begin_timing(&mut self) {
        self.steps.push(Step::BeginTiming);
    }

    pub fn end_timing(&mut self, stamp: Stamp) {
        self.steps.push(Step::EndTiming(Box::new(stamp)));
    }

    /// Runs the steps, if their waits are over and all earlier work of their stream is done.
    /// `Err` is why a kernel failed. `dispose` gets the programs that nothing else has.
    pub fn run(self, dispose: impl Fn(Program)) -> Result<(), String> {
        let mut began = None;
        self.steps.into_iter().try_for_each(|step| step.run(&mut began, &dispose))
    }
}

impl Step {
    fn copy_all(from: Slice, to: Slice, width: usize) -> Self {
        Self::Copy { from, to, pitches: [width; 2], width }
    }

    fn run(self, began: &mut Option<Instant>, dispose: impl Fn(Program)) -> Result<(), String> {
        match self {
            Self::BeginTiming => *began = Some(Instant::now()),
            Self::EndTiming(stamp) => stamp.report_since(began.unwrap_or_else(Instant::now)),
            Self::Copy { from, to, pitches: [from_pitch, to_pitch], width } => {
                // SAFETY: see the module's note. Core tracks each side from its first byte to its
                // last, and never passes sides that overlap.
                let (from, to) = unsafe { (from.bytes(), to.bytes_mut()) };
                for (from, to) in from.chunks(from_pitch).zip(to.chunks_mut(to_pitch)) {
                    to[..width].copy_from_slice(&from[..width]);
                }
            }
            // SAFETY: see the module's note.
            Self::Fill { to, pattern } => fill(unsafe { to.bytes_mut() }, &pattern),
            Self::Launch { program, operands, size } => {
                let bindings = operands.iter().map(|operand| match operand {
                    // SAFETY: see the module's note. Core refuses arguments that overlap a written one.
                    Operand::Buffer(slice, Access::Read) => Bytes::Read(unsafe { slice.bytes() }),
                    Operand::Buffer(slice, Access::Write) => {
                        // SAFETY: as above.
                        Bytes::Write(unsafe { slice.bytes_mut() })
                    }
                    Operand::Value(words) => Bytes::Read(bytemuck::cast_slice(words)),
                    Operand::Empty => Bytes::Write(&mut []),
                });
                let outcome = size.workgroups().map_or(Ok(()), |workgroups| {
                    program.run(&mut bindings.collect::<SmallVec<[_; 8]>>(), workgroups)
                });
                Arc::into_inner(program).into_iter().for_each(dispose);
                return outcome;
            }
        }
        Ok(())
    }
}

impl Size {
    /// `None` if nothing is to run.
    fn workgroups(&self) -> Option<[u32; 3]> {
        match self {
            Self::Count(count) => Some(*count),
            Self::From { counts, limit } => {
                // SAFETY: see the module's note.
                let counts = bytemuck::pod_read_unaligned(unsafe { counts.bytes() });
                Workgroups::are_runnable(counts, *limit).then_some(counts)
            }
        }
    }
}

impl Operand {
    fn new(argument: &Argument<'_>) -> Result<Self, Fault> {
        Ok(match *argument {
            Argument::Buffer(region, access) => Self::Buffer(Slice::new(region)?, access),
            Argument::Empty => Self::Empty,
            Argument::Value(bytes) => {
                let mut words = SmallVec::from_elem(0u32, bytes.len().div_ceil(4));
                bytemuck::cast_slice_mut(&mut words[..])[..bytes.len()].copy_from_slice(bytes);
                Self::Value(words)
            }
        })
    }
}

/// Copies out a finished download.
pub(crate) fn read_staging(staging: &Object, at: u64, into: &mut [u8]) -> Result<(), Fault> {
    let from = Slice::new(Region { memory: staging, offset: at, bytes: into.len() as u64 })?;
    // SAFETY: core calls this after the download's fence, and lends the chunk to nobody meanwhile.
    into.copy_from_slice(unsafe { from.bytes() });
    Ok(())
}

fn fill(bytes: &mut [u8], pattern: &[u8]) {
    if let [byte] = pattern {
        return bytes.fill(*byte);
    }
    // Doubles the pattern up to a size that stays in the cache, then repeats that.
    let mut filled = pattern.len().min(bytes.len());
    bytes[..filled].copy_from_slice(&pattern[..filled]);
    while filled < bytes.len() {
        let more = filled.min(pattern.len() << 8).min(bytes.len() - filled);
        bytes.copy_within(..more, filled);
        filled += more;
    }
}
