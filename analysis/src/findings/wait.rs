//! A wait, and which of the work that it was behind took the time.

use std::{cmp::Reverse, fmt};

use rustc_hash::FxHashMap;
use serde::Serialize;
use tenure_core::trace::{Point, WaitReason};

use crate::history::{Frame, History, HostWait, NEVER, Run, Submission, Text, Time, total};

/// How far back waits between queues are followed, and how much work tells what is usual.
const MOST_SEARCHED: usize = 4096;
const WORK_SHOWN: usize = 3;
/// Beside a kernel, a transfer is taken to cost this much.
const TRANSFER_WEIGHT: f64 = 1e-6;

/// A thread's wait, with the work that it was behind.
#[derive(Clone, Debug, Serialize)]
pub struct Wait {
    /// The call that blocked.
    pub site: Text,
    pub(super) time: Time,
    /// So far, if it goes on.
    pub duration: Time,
    pub(super) ongoing: bool,
    pub(super) reason: WaitReason,
    pub(super) polled: bool,
    #[serde(skip)]
    pub(crate) object: &'static str,
    pub(super) fence: Point,
    /// What had to finish first. That which took the time comes first.
    pub work: Vec<Work>,
    pub(super) stack: Vec<Frame>,
}

/// Like submissions from one call site.
#[derive(Clone, Debug, Serialize)]
pub struct Work {
    pub(super) name: String,
    pub(super) site: Text,
    pub(super) submissions: u64,
}

/// The longest wait of each of `most` call sites, stalls or not.
pub(crate) fn longest_waits(history: &History, most: usize) -> Vec<Wait> {
    let rank = |wait: &HostWait| (Reverse(duration(history, wait)), wait.began);
    let mut by_site = FxHashMap::default();
    for wait in history.queues.host_waits.iter().flatten() {
        let longest = by_site.entry(&wait.site).or_insert(wait);
        *longest = std::cmp::min_by_key(*longest, wait, |wait| rank(wait));
    }
    let mut longest: Vec<_> = by_site.into_values().collect();
    longest.sort_by_key(|wait| rank(wait));
    longest.into_iter().take(most).map(|wait| Wait::new(history, wait)).collect()
}

pub(super) fn duration(history: &History, wait: &HostWait) -> Time {
    wait.times(history.end).end - wait.began
}

impl Wait {
    /// Finds the work that `wait` was behind.
    pub fn new(history: &History, wait: &HostWait) -> Self {
        let mut groups = FxHashMap::<_, (&Submission, u64, f64)>::default();
        for (work, time) in blame(history, wait) {
            let group = groups.entry((work.name(), &work.site)).or_insert((work, 0, 0.0));
            (group.1, group.2) = (group.1 + 1, group.2 + time);
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|&(first, _, time)| {
            (Reverse(time as Time), !first.runs_kernels(), first.time)
        });
        let work = groups.into_iter().take(WORK_SHOWN).map(|(first, submissions, _)| Work {
            name: first.name().to_owned(),
            site: first.site.clone(),
            submissions,
        });
        Self {
            site: wait.site.clone(),
            time: wait.began,
            duration: duration(history, wait),
            ongoing: wait.ended == NEVER,
            reason: wait.reason,
            polled: wait.is_polled,
            object: wait.object(),
            fence: wait.fence,
            work: work.collect(),
            stack: history.stacks.list(wait.stack),
        }
    }
}

/// The work that `wait` was behind, on its own timeline or through waits between queues. Each has the part
/// of the wait that is held to be its doing.
pub(super) fn blame<'a>(history: &'a History, wait: &HostWait) -> Vec<(&'a Submission, f64)> {
    let queues = &history.queues;
    let mut frontier = FxHashMap::from_iter([(wait.fence.timeline(), wait.fence.value())]);
    let earlier =
        &queues.queue_waits[..queues.queue_waits.partition_point(|at| at.time <= wait.began)];
    for link in earlier.iter().rev().take(MOST_SEARCHED) {
        if frontier.get(&link.waiter.timeline()).is_some_and(|last| link.waiter.value() <= *last) {
            let last = frontier.entry(link.fence.timeline()).or_default();
            *last = link.fence.value().max(*last);
        }
    }
    let (mut behind, mut frequencies) = (Vec::new(), FxHashMap::<_, f64>::default());
    for queue in &queues.all {
        let Some(last) = frontier.get(&queue.timeline) else { continue };
        let in_flight = queues.in_flight(queue, wait.began).iter();
        let in_flight = in_flight.take_while(|work| work.fence.value() <= *last);
        let measured = |work: &Submission| total(queue.runs.of(work.fence).iter().map(Run::length));
        behind.extend(in_flight.map(|work| (queues.reached(work.fence), work, measured(work))));
        let so_far = &queue.work[..queue.work.partition_point(|work| work.time <= wait.began)];
        for work in so_far.iter().rev().take(MOST_SEARCHED) {
            *frequencies.entry(work.name()).or_default() += 1.0;
        }
    }
    behind.sort_by_key(|(reached, work, _)| (*reached, work.time));

    // The host learns of the end of several at once. Unless the device has timed them, that which the
    // program seldom does is the likeliest to have taken unusually long.
    let weight = |work: &Submission| {
        let rarity = frequencies.get(work.name()).map_or(1.0, |times| times.powi(-2));
        rarity * if work.runs_kernels() { 1.0 } else { TRANSFER_WEIGHT }
    };
    let (times, mut blamed) = (wait.times(history.end), Vec::new());
    let mut since = times.start;
    for together in behind.chunk_by(|a, b| a.0 == b.0) {
        let until = together[0].0.clamp(since, times.end);
        let length = (until - std::mem::replace(&mut since, until)) as f64;
        let is_timed = together.iter().any(|(.., time)| *time > 0);
        let weights = together
            .iter()
            .map(|(_, work, time)| if is_timed { *time as f64 } else { weight(work) });
        let sum: f64 = weights.clone().sum();
        blamed
            .extend(together.iter().zip(weights).map(|(it, weight)| (it.1, length * weight / sum)));
    }
    blamed
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} × {} from {}", self.submissions, self.name, self.site)
    }
}
