//! Feeding a history. Each call is one event, whose time comes first.

use std::fmt::Display;

use tenure_core::{MemoryKind, SlowPath, trace::Point};

use super::{
    Block, Buffer, Clock, Failure, History, Holds, Level, NEVER, Stack, Text, Time, chains::Head,
    forget::MILESTONE, printable,
};

/// Later times are taken as this one, which leaves room to count on.
const LATEST: Time = 1 << 62;

impl History {
    pub(crate) fn reserve(&mut self, time: Time, memory: Block, kind: MemoryKind) {
        let now = self.tick(time);
        self.reserved.insert(now, memory, kind);
        self.note_level();
    }

    pub(crate) fn release(&mut self, time: Time, memory: Block) {
        let now = self.tick(time);
        self.reserved.remove(now, memory);
        self.pending.extents.remove(now, memory);
        self.note_level();
    }

    pub(crate) fn allocate(
        &mut self,
        time: Time,
        generation: u64,
        bytes: u64,
        kind: MemoryKind,
        block: Option<Block>,
        site: impl Display,
    ) -> &mut Buffer {
        let (born, block) = (self.tick(time), block.unwrap_or_default());
        if self.end_life(generation).is_some() {
            self.tally.contradictions += 1;
        }
        let earlier = self.unconfirmed.remove(&generation);
        let is_same = |old: &Buffer| (old.bytes, old.block) == (bytes, block);
        let index = match earlier.filter(|index| is_same(&self.buffers[*index])) {
            Some(index) => {
                self.buffers.reopen(index);
                index
            }
            None => {
                self.tally.allocations += 1;
                self.tally.allocations_since_mark += 1;
                self.buffers.push(Buffer {
                    generation,
                    bytes,
                    kind,
                    block,
                    site: self.texts.intern(site),
                    stack: None,
                    is_dated: true,
                    label: None,
                    born,
                    freed: NEVER,
                    freed_at: None,
                    epoch: self.tally.marks,
                    touches: Head::EMPTY,
                    holds: Head::EMPTY,
                })
            }
        };
        self.begin_life(index);
        self.buffers.edit(index)
    }

    /// The buffer keeps its generation, and has a new size and block.
    pub(super) fn resize(&mut self, time: Time, generation: u64, bytes: u64, block: Option<Block>) {
        let (born, block) = (self.tick(time), block.unwrap_or_default());
        let Some(old) = self.end_life(generation) else { return self.tally.contradictions += 1 };
        let (epoch, old) = (self.tally.marks, self.buffers[old].clone());
        let new = Buffer { bytes, block, born, freed: NEVER, epoch, is_dated: true, ..old };
        let index = self.buffers.push(new);
        self.begin_life(index);
    }

    pub(crate) fn label(&mut self, time: Time, generation: u64, label: impl Display) {
        let (now, label) = (self.tick(time), self.texts.intern(label));
        let Some(&index) = self.live.get(&generation) else { return };
        let buffer = self.buffers.edit(index);
        let old = buffer.label.replace(label.clone());
        let since = if old.is_some() { now } else { buffer.born };
        if let Some(old) = old {
            self.labels.entry(old).or_default().subtract(now, buffer.bytes);
        }
        self.labels.entry(label).or_default().add(since, buffer.bytes);
    }

    /// Its block awaits fences until all of `awaits` are [reached](Self::reach).
    pub(crate) fn free(
        &mut self,
        time: Time,
        generation: u64,
        awaits: &[Point],
        site: Option<&str>,
    ) {
        self.tick(time);
        let Some(index) = self.end_life(generation) else {
            return self.tally.contradictions += u64::from(generation >= self.unstated_below);
        };
        let buffer = self.buffers.edit(index);
        buffer.freed_at = site.map(|site| self.texts.intern(site));
        self.pending.add(buffer, awaits, &self.queues);
        self.note_level();
    }

    pub(crate) fn reach(&mut self, time: Time, fence: Point) {
        let now = self.tick(time);
        self.queues.reach(now, fence);
        self.pending.reach(now, fence, &self.queues);
        self.note_level();
    }

    /// An allocation failed. `capacity` is the most that the pool could have reserved, if known.
    pub(crate) fn fail(
        &mut self,
        time: Time,
        requested: u64,
        capacity: Option<u64>,
        site: impl Display,
    ) -> &mut Failure {
        let (time, site) = (self.tick(time), self.texts.intern(site));
        let count = self.failures.get(&site).map_or(0, |earlier| earlier.count) + 1;
        let failure = Failure { time, requested, capacity, count, stack: None, stream: None };
        self.failures.entry(site).insert_entry(failure).into_mut()
    }

    pub(crate) fn mark(&mut self, time: Time, label: impl Display) {
        let mark = (self.tick(time), self.texts.intern(label));
        self.marks.push(mark);
        self.queues.polls.mark();
        self.tally.marks = self.tally.marks.saturating_add(1);
        self.tally.allocations_since_mark = 0;
    }

    /// All so far has only stated what there was at first, so the history begins here.
    pub(crate) fn begin_here(&mut self) {
        self.start = self.now;
        self.peak = Level { time: self.now, ..self.levels.at(self.now) };
        self.levels.forget_before(self.now);
    }

    /// The trace has ended in good order.
    pub(crate) fn finish(&mut self) {
        self.complete = true;
    }

    /// Adds a sentence to the [notes](Self::notes).
    pub(crate) fn note(&mut self, sentence: impl Display) {
        self.notes.push(printable(&sentence.to_string()));
    }

    /// The program has run until `time` with nothing to tell, so its waits have grown longer.
    pub(crate) fn pass_time(&mut self, time: Time) {
        self.end = self.end.max(time.min(LATEST));
        self.graphics.iter_mut().for_each(|graphics| graphics.history.pass_time(time));
    }

    pub(super) fn detour(
        &mut self,
        time: Time,
        path: SlowPath,
        bytes: u64,
        site: Text,
        stack: Option<Stack>,
    ) {
        let now = self.tick(time);
        let detours = self.detours.entry((path, site)).or_default();
        detours.count += 1;
        detours.bytes = detours.bytes.saturating_add(bytes);
        (detours.last, detours.stack) = (now, stack);
        detours.times.push(now);
    }

    pub(super) fn change_holds(&mut self, generation: u64, change: impl FnOnce(&mut Holds)) {
        let Some(&index) = self.live.get(&generation) else { return };
        let mut holds = self.holds_from(self.buffers[index].holds, self.now);
        change(&mut holds);
        self.holds.push(&mut self.buffers.edit(index).holds, self.now, holds);
    }

    /// Events were lost. All ends here, and what is stated again goes on as it was.
    pub(super) fn gap(&mut self, time: Time) {
        let now = self.tick(time);
        self.gaps.push(now);
        self.tally.gaps += 1;
        self.unconfirmed = self.live.clone();
        for generation in Vec::from_iter(self.live.keys().copied()) {
            self.end_life(generation);
        }
        self.reserved.clear(now);
        self.pending.clear(now);
        self.parts.end_all(now);
        self.queues.wake_all(now);
        self.note_level();
    }

    /// Counts an event, and gives it a moment of its own.
    pub(super) fn tick(&mut self, time: Time) -> Time {
        let time = if self.source.clock == Clock::Events { 0 } else { time.min(LATEST) };
        self.now = time.max(self.now + 1);
        self.end = self.end.max(self.now);
        self.complete = false;
        self.events += 1;
        if self.events.is_multiple_of(MILESTONE) {
            self.milestones.push(self.now);
        }
        self.now
    }

    fn begin_life(&mut self, index: usize) {
        let Buffer { generation, bytes, block, site, label, .. } = &self.buffers[index];
        self.live.insert(*generation, index);
        self.live_bytes = self.live_bytes.saturating_add(*bytes);
        self.sites.entry(site.clone()).or_default().add(self.now, *bytes);
        if let Some(label) = label {
            self.labels.entry(label.clone()).or_default().add(self.now, *bytes);
        }
        self.pending.extents.remove(self.now, *block);
        self.note_level();
    }

    fn end_life(&mut self, generation: u64) -> Option<usize> {
        let index = self.live.remove(&generation)?;
        self.buffers.close(index, self.now);
        let Buffer { bytes, site, label, .. } = &self.buffers[index];
        self.live_bytes = self.live_bytes.saturating_sub(*bytes);
        let site = self.sites.get_mut(site);
        let label = label.as_ref().and_then(|label| self.labels.get_mut(label));
        site.into_iter().chain(label).for_each(|series| series.subtract(self.now, *bytes));
        Some(index)
    }

    fn note_level(&mut self) {
        let (pending, reserved) = (self.pending.extents.bytes(), self.reserved.bytes());
        let level = Level { time: self.now, live: self.live_bytes, pending, reserved };
        self.levels.push(level);
        self.peak_reserved = self.peak_reserved.max(reserved);
        if level.live > self.peak.live {
            self.peak = level;
        }
    }
}
