//! The unit of work: an action on some bytes, which takes one point of a timeline.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use super::{arguments::Slot, kernel::Compiled};
use crate::{
    backend::{CommandList, Object},
    ordering::allocation::{Allocation, Live, RawBuffer},
    trace::Verb,
    values::{Access, Frontier, Patience, Result, Side, StreamId},
};

#[derive(Clone, Copy)]
pub(crate) struct Step<'a> {
    pub action: &'a Action<'a>,
    pub uses: &'a [Use<'a>],
}

/// Bytes of an allocation that some work touches.
#[derive(Clone)]
pub(crate) struct Use<'a> {
    pub raw: &'a RawBuffer,
    /// From the start of the allocation.
    pub bytes: Range<u64>,
    pub intent: Intent,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Intent {
    Read,
    Modify,
    /// Every byte is written, and none read.
    Overwrite,
}

/// What a step does with its uses. Where it has two, it goes from the first to the second.
#[derive(Clone, Copy)]
pub(crate) enum Action<'a> {
    /// At most a piece of staging, or of scratch if it is not aligned.
    Upload(&'a [u8]),
    /// With `lead` bytes before the use, and `bytes` in all. A read that `is_accepted` has been
    /// checked against the holds already, and no later one can change what it is to give.
    Download {
        staging: &'a Object,
        lead: u64,
        bytes: u64,
        is_accepted: bool,
    },
    Fill(&'a [u8]),
    Copy,
    /// For sides that overlap, or that the backend cannot take in one command.
    CopyThroughScratch,
    CopyRows {
        width: u64,
        height: u64,
        pitches: [u64; 2],
    },
    /// One device's half of a copy between two.
    CopyBetweenPeers,
    /// A use for each slot that is not passed by value. With no `count`, one more has the counts.
    Launch {
        kernel: &'a Arc<Compiled>,
        program: &'a Object,
        slots: &'a [Slot<'a>],
        count: Option<[u32; 3]>,
    },
    /// At least one use for each of the buffers.
    Replay(&'a Replay<'a>),
    /// Nothing, at a moment that the device tells.
    Timestamp(&'a Arc<OnceLock<u64>>),
    /// Zeros in the rest of a buffer's last word.
    ClearPadding,
    /// Nothing but the zeros that the use is owed.
    Clear,
    /// Nothing: the borrower's work follows.
    Lease,
    Wait(&'a Frontier),
    Prefetch(Side),
    /// Gives the use's buffer this size, where it is.
    Resize(u64),
    /// Copies the first use's buffer to the second, trades their blocks, and gives the first this size.
    Relocate(u64),
}

/// Commands of a graph, and what they run on.
pub(crate) struct Replay<'a> {
    pub label: Option<&'a Arc<str>>,
    pub commands: &'a CommandList,
    /// What the backend has made of them.
    pub prepared: Option<&'a Object>,
    /// Their kernels, each with the number of its launches.
    pub launches: &'a [(Arc<str>, u64)],
    /// By the numbers that they have in the commands.
    pub buffers: &'a [Fixed],
}

/// An allocation as a graph has it.
pub(crate) struct Fixed {
    pub whole: RawBuffer,
    /// How often it had been resized when it was captured.
    pub resizes: u64,
}

impl Fixed {
    /// A use of none of its bytes, which finds where it starts.
    pub fn start(&self) -> Use<'_> {
        Use::part(&self.whole, 0, 0, Intent::Read)
    }
}

impl<'a> Use<'a> {
    #[inline]
    pub fn of(raw: &'a RawBuffer, intent: Intent) -> Self {
        Self { raw, bytes: raw.range(), intent }
    }

    /// `bytes` of `raw`, from `start` on.
    #[inline]
    pub fn part(raw: &'a RawBuffer, start: u64, bytes: u64, intent: Intent) -> Self {
        Self { raw, bytes: raw.offset + start..raw.offset + start + bytes, intent }
    }

    #[inline]
    pub fn access(&self) -> Access {
        if self.intent == Intent::Read { Access::Read } else { Access::Write }
    }

    #[inline]
    pub fn allocation(&self) -> &'a Allocation {
        &self.raw.allocation
    }

    pub fn ends_allocation(&self) -> bool {
        self.bytes.end == self.allocation().bytes()
    }

    /// Fails if a hold on `live`, which is its allocation's, keeps the work of `stream` off it.
    #[inline]
    pub fn check_holds(&self, live: &Live, stream: StreamId) -> Result<()> {
        live.refuse_hold(|holds| {
            holds.conflict(&self.raw.pass, &self.bytes, self.access(), Some(stream))
        })
    }
}

impl Action<'_> {
    #[inline]
    pub fn verb(&self) -> Verb {
        match self {
            Self::Upload(_) => Verb::Write,
            Self::Download { .. } => Verb::Read,
            Self::Fill(_) | Self::ClearPadding | Self::Clear => Verb::Fill,
            Self::Copy
            | Self::CopyThroughScratch
            | Self::CopyRows { .. }
            | Self::CopyBetweenPeers => Verb::Copy,
            Self::Launch { .. } => Verb::Launch,
            Self::Replay(_) => Verb::Replay,
            Self::Timestamp(_) => Verb::Timestamp,
            Self::Lease => Verb::Lease,
            Self::Wait(_) => Verb::Wait,
            Self::Prefetch(_) => Verb::Prefetch,
            Self::Resize(_) | Self::Relocate(_) => Verb::Grow,
        }
    }

    /// How many submissions it counts as.
    #[inline]
    pub fn weight(&self) -> u32 {
        match self {
            Self::Replay(replay) => replay.commands.len().try_into().unwrap_or(u32::MAX),
            _ => 1,
        }
    }

    #[inline]
    pub fn launches(&self) -> u64 {
        match self {
            Self::Launch { .. } => 1,
            Self::Replay(replay) => replay.launches.iter().map(|(_, count)| count).sum(),
            _ => 0,
        }
    }

    /// Some serve calls that never wait. Staging or the limit on shares bounds their number.
    #[inline]
    pub fn patience(&self) -> Patience {
        match self {
            Self::Download { .. } | Self::Clear => Patience::NeverWaits,
            _ => Patience::MayWait,
        }
    }

    /// The bytes of a use that will not be as they were.
    #[inline]
    pub fn changes(&self, of: &Use<'_>) -> Range<u64> {
        match self {
            _ if of.intent == Intent::Read => 0..0,
            Self::Resize(bytes) | Self::Relocate(bytes) => *bytes..of.bytes.end,
            _ => of.bytes.clone(),
        }
    }
}
