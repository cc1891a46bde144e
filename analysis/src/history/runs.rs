//! When the device ran each command, by its own clock, and when it had nothing to run.

use std::ops::{Deref, Range};

use tenure_core::trace::{Point, Verb};

use super::{Text, Time, queues::name_of};

/// One command on the device.
#[derive(Clone, Debug)]
pub struct Run {
    /// From its start to its end.
    pub times: Range<Time>,
    /// That of its submission. The commands of a replay share one.
    pub fence: Point,
    verb: Verb,
    kernel: Option<Text>,
    /// The lengths of all the earlier runs of its queue, summed.
    busy_before: Time,
}

/// Those of one queue, in order. None overlaps the next.
#[derive(Default)]
pub struct Runs(Vec<Run>);

impl Run {
    /// The kernel's name, or else the verb.
    pub fn name(&self) -> &str {
        name_of(self.kernel.as_ref(), self.verb)
    }

    /// How long it took.
    pub fn length(&self) -> Time {
        self.times.end - self.times.start
    }
}

impl Runs {
    /// A GPU may start a command before the last has ended. That time stays with the earlier one.
    pub(super) fn push(
        &mut self,
        times: Range<Time>,
        fence: Point,
        verb: Verb,
        kernel: Option<Text>,
    ) {
        let last = self.0.last().map(|last| (last.times.end, last.busy_before + last.length()));
        let (free_from, busy_before) = last.unwrap_or_default();
        let start = times.start.max(free_from);
        self.0.push(Run { times: start..times.end.max(start), fence, verb, kernel, busy_before });
    }

    /// Those of the submission that ends at `fence`.
    pub fn of(&self, fence: Point) -> &[Run] {
        let rest = &self[self.partition_point(|run| run.fence.value() < fence.value())..];
        &rest[..rest.partition_point(|run| run.fence == fence)]
    }

    /// How much of `times` they take.
    pub fn busy_within(&self, times: Range<Time>) -> Time {
        let until = |time| match self[..self.partition_point(|run| run.times.start < time)].last() {
            Some(run) => run.busy_before + run.times.end.min(time) - run.times.start,
            None => self.first().map_or(0, |first| first.busy_before),
        };
        until(times.end).saturating_sub(until(times.start))
    }

    pub(super) fn forget_before(&mut self, time: Time) {
        self.0.drain(..self.0.partition_point(|run| run.times.end < time));
    }
}

impl Deref for Runs {
    type Target = [Run];

    fn deref(&self) -> &[Run] {
        &self.0
    }
}

/// From the start of the first of `runs` to the end of the last.
pub fn extent(runs: &[Run]) -> Option<Range<Time>> {
    Some(runs.first()?.times.start..runs.last()?.times.end)
}

/// The times between the first run and the last in which no queue had one.
pub(super) fn gaps<'a>(
    queues: impl Iterator<Item = &'a Runs>,
) -> impl Iterator<Item = Range<Time>> {
    let mut busy = Vec::from_iter(queues.flat_map(|runs| runs.iter().map(|run| run.times.clone())));
    busy.sort_by_key(|times| times.start);
    let mut free_from = busy.first().map_or(0, |first| first.start);
    busy.into_iter().filter_map(move |times| {
        let gap = free_from..times.start;
        free_from = free_from.max(times.end);
        (!gap.is_empty()).then_some(gap)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(times: &[Range<Time>]) -> Runs {
        let (mut runs, fence) = (Runs::default(), serde_json::from_str("[0, 1]").unwrap());
        times.iter().for_each(|times| runs.push(times.clone(), fence, Verb::Fill, None));
        runs
    }

    #[test]
    fn the_device_is_idle_only_where_every_queue_is() {
        let queues = [runs(&[10..20, 15..30, 70..80]), runs(&[25..40, 50..90, 95..96])];
        assert_eq!(Vec::from_iter(gaps(queues.iter())), [40..50, 90..95]);
        let [mut first, _] = queues;
        assert_eq!([0..100, 12..75, 30..70].map(|times| first.busy_within(times)), [30, 23, 0]);
        first.forget_before(50);
        assert_eq!(first.busy_within(50..100), 10);
    }
}
