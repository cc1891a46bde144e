//! Submissions, fences and waits.

use std::{fmt, ops::Range};

use rustc_hash::FxHashMap;
use serde::Serialize;
use tenure_core::trace::{Point, Verb, WaitReason};

use super::{NEVER, Runs, Stack, Text, Time, polls::Polls, runs::gaps, search::first_from};

/// Queues from this number on are taken as one.
const LAST_QUEUE: u32 = 15;
/// Host waits that overlap go in rows of their own, up to this many.
const MOST_ROWS: usize = 8;
/// So many of the longest host waits are never forgotten.
const REMEMBERED_WAITS: usize = 32;

/// One call's work.
#[derive(Clone, Debug, Serialize)]
pub struct Submission {
    /// When it was submitted.
    pub time: Time,
    /// Reached when it is done.
    pub fence: Point,
    /// What it does.
    pub verb: Verb,
    pub(super) kernel: Option<Text>,
    /// Where it was submitted.
    pub site: Text,
}

/// The work of one queue, in order.
pub struct Queue {
    /// The queue's number in the trace.
    pub number: u32,
    pub(crate) timeline: usize,
    /// Oldest first.
    pub work: Vec<Submission>,
    /// Empty unless the device was timed.
    pub runs: Runs,
}

/// The work that ends at `waiter` was made to wait for `fence`.
#[derive(Clone, Copy, Debug)]
pub struct QueueWait {
    /// When the wait was submitted.
    pub time: Time,
    /// The fence of the work that waits.
    pub waiter: Point,
    /// The fence that it waits for.
    pub fence: Point,
}

/// A thread's wait for a fence.
#[derive(Clone, Debug)]
pub struct HostWait {
    /// When the thread blocked.
    pub began: Time,
    /// [`NEVER`] while it goes on.
    pub ended: Time,
    /// What it waited for.
    pub fence: Point,
    pub(crate) reason: WaitReason,
    /// The call that blocked.
    pub site: Text,
    pub(crate) stack: Option<Stack>,
    /// The thread did not block, but kept asking.
    pub is_polled: bool,
}

/// The work of every queue, and the waits for it.
#[derive(Default)]
pub struct Queues {
    /// In the order of their first work.
    pub all: Vec<Queue>,
    /// Oldest first.
    pub queue_waits: Vec<QueueWait>,
    /// Rows of waits, each in order.
    pub host_waits: Vec<Vec<HostWait>>,
    /// The waits in which no thread blocked.
    pub polls: Polls,
    /// For each timeline, when the host learned that a value was reached. Both rise.
    reaches: Vec<Vec<(Time, u64)>>,
    /// The row and the beginning of each wait that goes on.
    blocked: FxHashMap<u64, (usize, Time)>,
}

impl Queues {
    pub(crate) fn reaches(&self, timeline: usize) -> &[(Time, u64)] {
        self.reaches.get(timeline).map_or(&[], Vec::as_slice)
    }

    /// When the host learned that `fence` was reached, or [`NEVER`].
    pub fn reached(&self, fence: Point) -> Time {
        let reaches = self.reaches(fence.timeline());
        let first = first_from(reaches, fence.value(), |reach| reach.1);
        reaches.get(first).map_or(NEVER, |reach| reach.0)
    }

    /// The work that ends at `fence`, and the index of its queue.
    pub fn work_of(&self, fence: Point) -> Option<(usize, &Submission)> {
        let queues = self.all.iter().enumerate();
        queues.filter(|(_, queue)| queue.timeline == fence.timeline()).find_map(|(index, queue)| {
            let work = queue
                .work
                .get(first_from(&queue.work, fence.value(), |work| work.fence.value()))?;
            (work.fence == fence).then_some((index, work))
        })
    }

    /// The work that was submitted at `time`, to the queue that a [`Touch`](super::Touch) names.
    pub fn submitted_at(&self, queue: u16, time: Time) -> Option<&Submission> {
        let work = &self.all.get(usize::from(queue))?.work;
        work.get(work.binary_search_by_key(&time, |work| work.time).ok()?)
    }

    /// The work of `queue` that was submitted and not known to be done at `time`.
    pub fn in_flight<'a>(&self, queue: &'a Queue, time: Time) -> &'a [Submission] {
        let reaches = self.reaches(queue.timeline);
        let done = reaches[..reaches.partition_point(|reach| reach.0 <= time)].last();
        let work = &queue.work[..queue.work.partition_point(|work| work.time <= time)];
        &work[work.partition_point(|work| done.is_some_and(|done| work.fence.value() <= done.1))..]
    }

    /// From the start of the device's first run to the end of its last.
    pub fn timed(&self) -> Option<Range<Time>> {
        let extents = self.all.iter().filter_map(|queue| super::extent(&queue.runs));
        extents.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }

    /// The parts of [that](Self::timed) in which it ran nothing.
    pub fn idle(&self) -> impl Iterator<Item = Range<Time>> {
        gaps(self.all.iter().map(|queue| &queue.runs))
    }

    pub(super) fn has_reached(&self, fence: Point) -> bool {
        self.reaches(fence.timeline()).last().is_some_and(|reach| reach.1 >= fence.value())
    }

    /// Returns the index of its queue.
    pub(super) fn submit(&mut self, number: u32, work: Submission) -> u16 {
        let (number, timeline) = (number.min(LAST_QUEUE), work.fence.timeline());
        let known = self.all.iter().position(|at| (at.number, at.timeline) == (number, timeline));
        let index = known.unwrap_or_else(|| {
            self.all.push(Queue { number, timeline, work: Vec::new(), runs: Runs::default() });
            self.all.len() - 1
        });
        self.all[index].work.push(work);
        index as u16
    }

    pub(super) fn reach(&mut self, now: Time, fence: Point) {
        self.polls.reach(now, fence);
        if !self.has_reached(fence) {
            self.reaches.resize(self.reaches.len().max(fence.timeline() + 1), Vec::new());
            self.reaches[fence.timeline()].push((now, fence.value()));
        }
    }

    pub(super) fn block(&mut self, number: u64, wait: HostWait) {
        self.wake(wait.began, number);
        let is_free = |row: &Vec<HostWait>| row.last().is_none_or(|last| last.ended != NEVER);
        let row = self.host_waits.iter().position(is_free).unwrap_or(self.host_waits.len());
        let row = row.min(MOST_ROWS - 1);
        self.host_waits.resize(self.host_waits.len().max(row + 1), Vec::new());
        self.blocked.insert(number, (row, wait.began));
        self.host_waits[row].push(wait);
    }

    pub(super) fn wake(&mut self, now: Time, number: u64) {
        if let Some((row, began)) = self.blocked.remove(&number)
            && let Ok(index) = self.host_waits[row].binary_search_by_key(&began, |wait| wait.began)
        {
            self.host_waits[row][index].ended = now;
        }
    }

    pub(super) fn wake_all(&mut self, now: Time) {
        self.polls.mark();
        let numbers: Vec<_> = self.blocked.keys().copied().collect();
        numbers.into_iter().for_each(|number| self.wake(now, number));
    }

    pub(super) fn forget_before(&mut self, time: Time, marks: &[(Time, Text)]) {
        for index in 0..self.all.len() {
            let queue = &self.all[index];
            let earlier = queue.work.partition_point(|work| work.time <= time);
            let done = earlier - self.in_flight(queue, time).len();
            self.all[index].work.drain(..done);
            self.all[index].runs.forget_before(time);
        }
        for reaches in &mut self.reaches {
            reaches.drain(..reaches.partition_point(|reach| reach.0 < time).saturating_sub(1));
        }
        self.queue_waits.retain(|wait| wait.time >= time);

        // Once the marks are gone, nothing would tell a wait that steps went on beside from a stall.
        let step_of = |time| marks.partition_point(|mark| mark.0 < time);
        let length = |wait: &HostWait| {
            let held_a_step_up = step_of(wait.began) == step_of(wait.ended);
            held_a_step_up.then(|| (wait.ended - wait.began, wait.began))
        };
        let all = self.host_waits.iter().flatten().chain(&self.polls.ended);
        let mut lengths: Vec<_> = all.filter(|wait| wait.ended < time).filter_map(length).collect();
        lengths.sort_unstable();
        let notable = lengths.iter().rev().take(REMEMBERED_WAITS).min().copied();
        for row in self.host_waits.iter_mut().chain([&mut self.polls.ended]) {
            row.retain(|wait| wait.ended >= time || (notable.is_some() && length(wait) >= notable));
        }
    }
}

impl HostWait {
    /// Its extent, in a history that ends at `end`.
    pub fn times(&self, end: Time) -> Range<Time> {
        self.began..self.ended.min(end)
    }

    pub(crate) fn is_for_result(&self) -> bool {
        !matches!(self.reason, WaitReason::Memory | WaitReason::Staging)
    }

    /// What the thread waited for, to follow "for".
    pub fn object(&self) -> &'static str {
        match self.reason {
            WaitReason::Read => "a read-back",
            WaitReason::Staging => "room on its queue",
            WaitReason::Memory => "freed memory",
            _ => "a fence",
        }
    }
}

impl Submission {
    /// The name of the kernel or the graph, or else the verb.
    pub fn name(&self) -> &str {
        name_of(self.kernel.as_ref(), self.verb)
    }

    /// Whether it is a launch or a replay.
    pub fn runs_kernels(&self) -> bool {
        matches!(self.verb, Verb::Launch | Verb::Replay)
    }
}

pub(super) fn name_of(kernel: Option<&Text>, verb: Verb) -> &str {
    kernel.map(|name| &**name).unwrap_or(match verb {
        Verb::Write => "write",
        Verb::Read => "read",
        Verb::Copy => "copy",
        Verb::Fill => "fill",
        Verb::Launch => "launch",
        Verb::Wait => "wait",
        Verb::Lease => "lease",
        Verb::Grow => "grow",
        Verb::Prefetch => "prefetch",
        Verb::Replay => "replay",
        Verb::Timestamp => "timestamp",
        _ => "work",
    })
}

impl fmt::Display for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "queue {}{}", self.number, if self.number == LAST_QUEUE { "+" } else { "" })
    }
}
