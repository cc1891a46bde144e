//! The work that core hands to a stream.

use std::sync::Arc;

use super::{fault::Object, fence::Fence};
use crate::values::{Access, StreamId};

/// Bytes of memory that the backend allocated.
#[derive(Clone, Copy, Debug)]
pub struct Region<'a> {
    /// From [`Backend::allocate`](super::Backend::allocate) or [`reserve`](super::Backend::reserve).
    pub memory: &'a Object,
    /// Where they start.
    pub offset: u64,
    /// How many there are.
    pub bytes: u64,
}

/// One side of a copy: rows of bytes at a fixed distance.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    /// The memory that holds them.
    pub memory: &'a Object,
    /// Where the first row starts.
    pub offset: u64,
    /// From the start of one row to the start of the next; at least the width.
    pub pitch: u64,
}

/// One step of work. It is never empty, and lies within its memory.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Command<'a> {
    /// Holds the stream until the work up to `fence`, on the device's other `stream`, is done.
    Wait { stream: StreamId, fence: Fence },
    /// Puts `data` in `staging` at `at` (a multiple of 16) now, and moves `to.bytes` from there in
    /// stream order. `to` is aligned, so it may be up to three bytes longer than `data`. Core
    /// leaves those bytes of `staging` alone until the work is done, and all of it after a flush.
    Upload { data: &'a [u8], staging: &'a Object, at: u64, to: Region<'a> },
    /// Moves an aligned region to the start of `staging`.
    Download { from: Region<'a>, staging: &'a Object },
    /// Copies `height` rows of `width` bytes, aligned or not. The two sides do not overlap.
    Copy { from: Rows<'a>, to: Rows<'a>, width: u64, height: u64 },
    /// Repeats a pattern of 1 to 128 bytes over a region, aligned or not. The last repeat may be cut.
    Fill { to: Region<'a>, pattern: &'a [u8] },
    /// Runs the program of `kernel`, with an argument for each parameter that it uses.
    Launch {
        kernel: &'a Arc<str>,
        program: &'a Object,
        arguments: &'a [Argument<'a>],
        workgroups: Workgroups<'a>,
    },
}

/// How much of a kernel runs.
#[derive(Clone, Copy, Debug)]
pub enum Workgroups<'a> {
    /// So many in each dimension.
    Count([u32; 3]),
    /// As many as three words say when the launch's turn comes, or none if one is over its `limit`.
    From {
        /// Aligned to 4, and treated as an argument that is read.
        counts: Region<'a>,
        /// The device's, as core holds it.
        limit: [u32; 3],
    },
}

impl<'a> Workgroups<'a> {
    /// The size of the counts.
    pub const BYTES: u64 = 12;

    /// For a backend that [loops over workgroups](super::Rules::loops_over_workgroups): the grid to
    /// launch, and the argument that follows the kernel's own.
    #[inline]
    pub fn as_loop(self, fixed_grid: u32) -> ([u32; 3], Option<Argument<'a>>) {
        match self {
            Self::Count(count) => (count, None),
            Self::From { counts, .. } => {
                ([fixed_grid, 1, 1], Some(Argument::Buffer(counts, Access::Read)))
            }
        }
    }

    /// Whether an indirect launch runs anything.
    pub fn are_runnable(counts: [u32; 3], limit: [u32; 3]) -> bool {
        counts.into_iter().zip(limit).all(|(count, limit)| (1..=limit).contains(&count))
    }
}

/// What a kernel's parameter is given.
#[derive(Clone, Copy, Debug)]
pub enum Argument<'a> {
    /// Memory that is aligned for the parameter, and that no other argument overlaps if either writes.
    Buffer(Region<'a>, Access),
    /// A buffer of no bytes. Only native code is given one.
    Empty,
    /// Bytes by value. WGSL is given at most [`Argument::MAX_WGSL_VALUE`] of them.
    Value(&'a [u8]),
}

impl Argument<'_> {
    /// Core passes larger values to WGSL in a buffer.
    pub const MAX_WGSL_VALUE: usize = 256;
}

impl<'a> Region<'a> {
    /// The region as one side of a copy.
    pub(crate) fn rows(self, pitch: u64) -> Rows<'a> {
        Rows { memory: self.memory, offset: self.offset, pitch }
    }

    /// The same start with another length.
    pub(crate) fn resized(self, bytes: u64) -> Self {
        Self { bytes, ..self }
    }
}
