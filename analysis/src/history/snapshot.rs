//! The whole of a device's memory at one moment.

use std::{cmp::Reverse, fmt, sync::Arc};

use rustc_hash::FxHashMap;
use serde::Serialize;
use tenure_core::{ByteSize, MemoryKind};

use super::{Block, Buffer, History, Level, Stack, Text, Time, count, parts::Part};

/// The buffers and segments at one moment.
#[derive(Debug, Default)]
pub struct Snapshot {
    /// The moment.
    pub time: Time,
    /// Its totals.
    pub level: Level,
    /// Those that are live, and those whose blocks await fences; oldest first.
    pub buffers: Vec<Buffer>,
    /// By number.
    pub segments: Vec<Segment>,
    /// By arena.
    parts: Vec<Part>,
}

/// A buffer, or of an arena either one of its buffers or what those leave.
#[derive(Clone, Copy, Debug)]
pub struct Portion<'a> {
    /// The index among the snapshot's buffers of the one that it is, or is in.
    pub buffer: usize,
    /// From 1 for an arena's buffers, and otherwise 0.
    pub part: usize,
    /// Its size.
    pub bytes: u64,
    /// When it was made, if that is known.
    pub born: Option<Time>,
    /// Its own.
    pub label: Option<&'a Text>,
    /// Where it was made.
    pub site: &'a Text,
    /// The calls that led there.
    pub stack: Option<Stack>,
}

/// Memory that the pool has from the driver.
#[derive(Debug)]
pub struct Segment {
    /// The number by which the trace names it.
    pub number: u32,
    /// The memory that it is in.
    pub kind: MemoryKind,
    /// All its reserved bytes, by offset. Addresses between two pieces have no memory behind them.
    pub pieces: Vec<Piece>,
}

/// A buffer's block, or a hole.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    /// Where it lies.
    pub block: Block,
    /// The index among the snapshot's buffers of the one that has it; `None` for a hole.
    pub buffer: Option<usize>,
}

/// The live buffers of one label and call site.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Holder {
    pub label: Option<Text>,
    pub site: Text,
    pub bytes: u64,
    pub buffers: u64,
}

impl History {
    /// The state just after the event at `time`. It costs time in proportion to its size.
    pub fn at(&self, time: Time) -> Arc<Snapshot> {
        if let Some(frozen) = self.frozen.iter().find(|frozen| frozen.time == time) {
            return frozen.clone();
        }
        let pending = self.pending.extents.at(time);
        let mut buffers = self.buffers.at(time);
        buffers.extend(pending.iter().filter_map(|extent| self.buffer(extent.value)));
        buffers.sort_by_key(|buffer| buffer.born);
        buffers.dedup_by_key(|buffer| buffer.born);

        let index_of = |born| buffers.binary_search_by_key(&born, |buffer| buffer.born).ok();
        let live = buffers.iter().enumerate().filter(|(_, buffer)| buffer.freed > time);
        let mut taken: Vec<_> = live
            .map(|(index, buffer)| Piece { block: buffer.block, buffer: Some(index) })
            .chain(pending.iter().map(|at| Piece { block: at.block, buffer: index_of(at.value) }))
            .filter(|piece| piece.block.bytes > 0)
            .collect();
        taken.sort_unstable_by_key(|piece| piece.block.address());

        let segments = lay_out(self.reserved_runs(time), taken);
        let buffers = buffers.into_iter().cloned().collect();
        let (level, parts) = (self.levels.at(time), self.parts.at(time));
        Arc::new(Snapshot { time, level, buffers, segments, parts })
    }

    /// By address, with neighbouring pages joined.
    fn reserved_runs(&self, time: Time) -> Vec<(Block, MemoryKind)> {
        let mut runs: Vec<_> =
            self.reserved.at(time).iter().map(|at| (at.block, at.value)).collect();
        runs.sort_unstable_by_key(|(run, _)| run.address());
        runs.dedup_by(|(next, _), (run, _)| {
            let continues = next.address() == (run.segment, run.end());
            if continues {
                *run = run.part(run.offset..next.end());
            }
            continues
        });
        runs
    }
}

/// Divides `runs` into the `taken` pieces and the holes between. What lies outside is left out.
fn lay_out(runs: Vec<(Block, MemoryKind)>, taken: Vec<Piece>) -> Vec<Segment> {
    let mut taken = taken.into_iter().peekable();
    let segments = runs.chunk_by(|a, b| a.0.segment == b.0.segment).map(|runs| {
        let mut pieces = Vec::new();
        for (run, _) in runs {
            let mut next = run.offset;
            let mut extend_to = |end: u64, buffer| {
                if end > next {
                    pieces.push(Piece { block: run.part(next..end), buffer });
                    next = end;
                }
            };
            while let Some(Piece { block, buffer }) =
                taken.next_if(|piece| piece.block.address() < (run.segment, run.end()))
            {
                if block.segment == run.segment {
                    extend_to(block.offset, None);
                    extend_to(block.end().min(run.end()), buffer);
                }
            }
            extend_to(run.end(), None);
        }
        Segment { number: runs[0].0.segment, kind: runs[0].1, pieces }
    });
    segments.collect()
}

impl Snapshot {
    /// The index of the buffer that was made at `born`.
    pub fn index_of(&self, born: Time) -> Option<usize> {
        self.buffers.binary_search_by_key(&born, |buffer| buffer.born).ok()
    }

    /// The buffers that are not freed, oldest first.
    pub fn live(&self) -> impl Iterator<Item = &Buffer> {
        self.buffers.iter().filter(|buffer| buffer.freed > self.time)
    }

    /// The buffer with this index, and then those that it holds if it is an arena. Their sizes add up to its own.
    pub fn portions_of(&self, index: usize) -> impl Iterator<Item = Portion<'_>> {
        let buffer = &self.buffers[index];
        let parts =
            &self.parts[self.parts.partition_point(|part| part.arena < buffer.generation)..];
        let parts = &parts[..parts.partition_point(|part| part.arena == buffer.generation)];
        let taken = total(parts.iter().map(|part| part.bytes));
        // Views that overlap may have been labelled.
        let fit = taken <= buffer.bytes && buffer.freed > self.time;
        let whole = Portion {
            buffer: index,
            part: 0,
            bytes: buffer.bytes - if fit { taken } else { 0 },
            born: buffer.is_dated.then_some(buffer.born),
            label: buffer.label.as_ref(),
            site: &buffer.site,
            stack: buffer.stack,
        };
        [whole].into_iter().chain(parts.iter().filter(move |_| fit).zip(1..).map(
            move |(part, number)| Portion {
                part: number,
                bytes: part.bytes,
                born: whole.born.and(Some(part.life.start)),
                label: Some(&part.label),
                site: &part.site,
                stack: part.stack,
                ..whole
            },
        ))
    }

    /// All the live bytes, oldest first.
    pub fn portions(&self) -> impl Iterator<Item = Portion<'_>> {
        let live = (0..self.buffers.len()).filter(|index| self.buffers[*index].freed > self.time);
        live.flat_map(|index| self.portions_of(index))
    }

    /// The sizes of the free blocks.
    pub fn holes(&self) -> impl Iterator<Item = u64> {
        let pieces = self.segments.iter().flat_map(|segment| &segment.pieces);
        pieces.filter(|piece| piece.buffer.is_none()).map(|piece| piece.block.bytes)
    }

    /// The `most` largest.
    pub(crate) fn holders(&self, most: usize) -> Vec<Holder> {
        let mut groups = FxHashMap::default();
        for (order, Portion { label, site, bytes, .. }) in self.portions().enumerate() {
            let (total, buffers, _) = groups.entry((label, site)).or_insert((0u64, 0, order));
            *total = total.saturating_add(bytes);
            *buffers += 1;
        }
        let mut groups = Vec::from_iter(groups);
        groups.sort_unstable_by_key(|(_, (bytes, _, order))| (Reverse(*bytes), *order));
        let largest = groups.into_iter().take(most);
        largest
            .map(|((label, site), (bytes, buffers, _))| Holder {
                label: label.cloned(),
                site: site.clone(),
                bytes,
                buffers,
            })
            .collect()
    }
}

impl Segment {
    /// Its reserved bytes.
    pub fn bytes(&self) -> u64 {
        total(self.pieces.iter().map(|piece| piece.block.bytes))
    }
}

/// A sum that no trace can overflow.
pub fn total(amounts: impl IntoIterator<Item = u64>) -> u64 {
    amounts.into_iter().fold(0, u64::saturating_add)
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", ByteSize(self.bytes), count(self.buffers, "buffer"))?;
        if let Some(label) = &self.label {
            write!(f, " {label:?}")?;
        }
        write!(f, " from {}", self.site)
    }
}
