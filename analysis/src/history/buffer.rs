//! What is known of one buffer.

use std::{fmt, ops::Range};

use tenure_core::{
    Access, HoldKind, MemoryKind,
    trace::{Placement, Point},
};

use super::{History, NEVER, Stack, Text, Time, Tool, chains::Head, spans::Span};

/// Bytes within a segment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Block {
    pub(crate) segment: u32,
    /// From the segment's start.
    pub offset: u64,
    /// Its size.
    pub bytes: u64,
}

impl Block {
    /// The offset just after it.
    pub fn end(&self) -> u64 {
        self.offset.saturating_add(self.bytes)
    }

    pub(super) fn address(&self) -> (u32, u64) {
        (self.segment, self.offset)
    }

    pub(super) fn part(&self, range: Range<u64>) -> Self {
        Self { offset: range.start, bytes: range.end.saturating_sub(range.start), ..*self }
    }
}

impl From<Placement> for Block {
    fn from(Placement { segment, offset, bytes, .. }: Placement) -> Self {
        Self { segment, offset, bytes }
    }
}

/// A buffer while it has one size. Resizing ends one of these, and begins another.
#[derive(Clone, Debug)]
pub struct Buffer {
    /// The number by which the trace names it.
    pub generation: u64,
    /// The size that was asked for.
    pub bytes: u64,
    /// The memory that it is in.
    pub kind: MemoryKind,
    /// Empty if it has none.
    pub block: Block,
    /// Where it was made.
    pub site: Text,
    /// The calls that led there.
    pub stack: Option<Stack>,
    /// Otherwise it is older than the history, or than the end of a gap, and `born` is no true moment.
    pub is_dated: bool,
    /// The last that it was given.
    pub label: Option<Text>,
    /// When it was made, which no other buffer shares.
    pub born: Time,
    /// When it was freed, or [`NEVER`].
    pub freed: Time,
    /// Where it was freed, unless it was dropped.
    pub freed_at: Option<Text>,
    /// How many marks came before it.
    pub(crate) epoch: u32,
    pub(super) touches: Head,
    pub(super) holds: Head,
}

/// What keeps a buffer alive.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Holds {
    /// The numbers of its handles and of its views, if the trace has told them.
    pub handles_and_views: Option<(u32, u32)>,
    /// Its claims, mappings, leases and loans, and where they began.
    pub open: Vec<(HoldKind, Text)>,
    /// Its shares with other processes.
    pub shares: Vec<Share>,
}

/// A buffer's tie to another process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Share {
    pub(super) number: u64,
    /// The other process.
    pub peer: Text,
    /// The buffer is the peer's, and not lent to it.
    pub received: bool,
    pub(super) access: Access,
    pub(super) site: Text,
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let direction = if self.received { "received from" } else { "lent to" };
        let purpose = if self.access == Access::Write { "writing" } else { "reading" };
        write!(f, "{direction} {} for {purpose}, at {}", self.peer, self.site)
    }
}

/// One access of a submission's.
#[derive(Clone, Copy, Debug)]
pub struct Touch {
    /// The buffer's [`born`](Buffer::born).
    pub buffer: Time,
    /// Whether it reads or writes.
    pub access: Access,
    /// The index among [all the queues](super::Queues::all).
    pub queue: u16,
}

impl History {
    /// Every buffer, oldest first.
    pub(crate) fn buffers(&self) -> &[Buffer] {
        &self.buffers
    }

    /// The buffer that was made at `born`.
    pub fn buffer(&self, born: Time) -> Option<&Buffer> {
        self.buffers.get(self.buffers.binary_search_by_key(&born, |each| each.born).ok()?)
    }

    /// The buffers that were live at `time`, oldest first.
    pub(crate) fn live_at(&self, time: Time) -> Vec<&Buffer> {
        self.buffers.at(time)
    }

    /// A buffer's accesses up to `time`, newest first, with the times of their submissions.
    pub fn touches(&self, born: Time, time: Time) -> impl Iterator<Item = (Time, Touch)> {
        let head = self.buffer(born).map_or(Head::EMPTY, |buffer| buffer.touches);
        self.touches.until(head, time).map(|entry| (entry.time, entry.value))
    }

    /// The accesses of the work that was submitted at `time`.
    pub fn touched_at(&self, time: Time) -> impl Iterator<Item = &Touch> {
        self.touches.made_at(time)
    }

    /// What kept the buffer that was made at `born` alive at `time`.
    pub fn holds(&self, born: Time, time: Time) -> Holds {
        let head = self.buffer(born).map_or(Head::EMPTY, |buffer| buffer.holds);
        self.holds_from(head, time)
    }

    /// Its shares with other processes at `time`.
    pub fn shares(&self, buffer: &Buffer, time: Time) -> &[Share] {
        let latest = self.holds.until(buffer.holds, time).next().filter(|_| time < buffer.freed);
        latest.map_or(&[], |entry| &entry.value.shares)
    }

    pub(super) fn holds_from(&self, head: Head, time: Time) -> Holds {
        // Tenure tells of changes from one handle, and other sources tell nothing.
        let handles_and_views = (self.source.tool == Tool::Tenure).then_some((1, 0));
        let latest = self.holds.until(head, time).next().map(|entry| entry.value.clone());
        latest.unwrap_or(Holds { handles_and_views, ..Holds::default() })
    }

    /// The fences of the work on `buffer` that was in flight at `time`: the last of each timeline.
    pub fn awaited(&self, buffer: &Buffer, time: Time) -> Vec<Point> {
        /// Work that is further back than this is taken to be covered by later work.
        const MOST_SEARCHED: usize = 256;

        let mut fences: Vec<Point> = if buffer.freed <= time {
            self.pending.awaited_by(buffer.freed).collect()
        } else {
            let touches = self.touches(buffer.born, time).take(MOST_SEARCHED);
            let work = touches.filter_map(|(at, touch)| self.queues.submitted_at(touch.queue, at));
            work.map(|work| work.fence).collect()
        };
        fences.retain(|fence| self.queues.reached(*fence) > time);
        fences.sort_by_key(|fence| (fence.timeline(), u64::MAX - fence.value()));
        fences.dedup_by_key(|fence| fence.timeline());
        fences
    }
}

impl Buffer {
    /// A whole memory object of Vulkan's.
    pub(super) fn of_memory(
        block: Block,
        kind: MemoryKind,
        site: Text,
        stack: Option<Stack>,
        born: Time,
        epoch: u32,
    ) -> Self {
        let (generation, bytes, touches, holds) =
            (block.segment.into(), block.bytes, Head::EMPTY, Head::EMPTY);
        Self {
            generation,
            bytes,
            kind,
            block,
            site,
            stack,
            is_dated: true,
            label: None,
            born,
            freed: NEVER,
            freed_at: None,
            epoch,
            touches,
            holds,
        }
    }

    pub(crate) fn is_freed(&self) -> bool {
        self.freed != NEVER
    }
}

impl fmt::Display for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer {}", self.generation)?;
        self.label.iter().try_for_each(|label| write!(f, " {label:?}"))
    }
}

impl Span for Buffer {
    fn life(&self) -> Range<Time> {
        self.born..self.freed
    }

    fn set_end(&mut self, end: Time) {
        self.freed = end;
    }
}
