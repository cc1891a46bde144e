//! Keeping a history small while its program runs for days.

use super::History;

/// Events between two milestones.
pub(super) const MILESTONE: u64 = 256;

impl History {
    /// Forgets the older half of the events if there are more than `most`.
    ///
    /// What the findings rest on stays: each live buffer with its last access, the longest waits,
    /// the counts of slow paths, and the state at each call site's last failure.
    pub fn keep_within(&mut self, most: u64) {
        if self.milestones.len() as u64 * MILESTONE <= most {
            return;
        }
        let kept = (most / MILESTONE / 2) as usize;
        let Some(time) = self.milestones.drain(..self.milestones.len() - kept).next_back() else {
            return;
        };
        let failures = self.failures.values().filter(|failure| failure.time < time);
        self.frozen = failures.map(|failure| self.at(failure.time)).collect();
        self.start = time;

        // A freed buffer stays for as long as its block awaits fences.
        let pending = self.pending.extents.at(time);
        let owners = pending.iter().filter_map(|extent| self.buffer(extent.value));
        let mut owners: Vec<_> = owners.map(|buffer| buffer.born).collect();
        owners.sort_unstable();
        self.buffers.retain(|each| each.freed >= time || owners.binary_search(&each.born).is_ok());

        let (touches, holds): (Vec<_>, Vec<_>) =
            self.buffers.iter().map(|buffer| (buffer.touches, buffer.holds)).unzip();
        let touches = self.touches.forget_before(time, &touches);
        let holds = self.holds.forget_before(time, &holds);
        let unconfirmed = std::mem::take(&mut self.unconfirmed);
        for index in 0..self.buffers.len() {
            let buffer = self.buffers.edit(index);
            (buffer.touches, buffer.holds) = (touches(buffer.touches), holds(buffer.holds));
            if !buffer.is_freed() {
                self.live.insert(buffer.generation, index);
            } else if unconfirmed.contains_key(&buffer.generation) {
                self.unconfirmed.insert(buffer.generation, index);
            }
        }

        self.reserved.forget_before(time);
        self.pending.forget_before(time, &self.queues);
        self.queues.forget_before(time, &self.marks);
        self.levels.forget_before(time);
        if let Some(graphics) = &mut self.graphics {
            graphics.forget_before(time);
            graphics.history.keep_within(most / 2);
        }
        self.labels.retain(|_, series| series.forget_before(time));
        self.sites.retain(|_, series| series.forget_before(time));
        self.parts.forget_before(time);
        self.memories.retain(|memory| memory.freed >= time);
        self.usage.drain(..self.usage.partition_point(|count| count.0 < time).saturating_sub(1));
        self.outside.iter_mut().for_each(|outside| outside.keep_within(most / 2));
        for detours in self.detours.values_mut() {
            detours.times.retain(|taken| *taken >= time);
            detours.times.shrink_to_fit();
        }
        // The last mark is where leaks are judged.
        let forgotten_marks = self.marks.partition_point(|mark| mark.0 < time);
        self.marks.drain(..forgotten_marks.min(self.marks.len().saturating_sub(1)));
        self.gaps.retain(|gap| *gap >= time);
        self.texts.forget_unused();
    }
}
