//! Waits that break the rhythm of a run.
//!
//! A program that waits for each step's result is healthy, however long a step takes. So a wait is a
//! stall only if it is several times as long as a usual step.

use std::{cmp::Reverse, fmt};

use rustc_hash::FxHashMap;
use serde::Serialize;
use tenure_core::trace::{Point, WaitReason};

use super::{Account, MOST_OF_A_KIND};
use crate::history::{Clock, History, HostWait, NEVER, Submission, Text, Time, count, total};

/// No shorter wait is a stall: the system's scheduler alone can cause as much.
const SHORTEST: Time = 250_000_000;
/// What it takes in a run that is too short to have a rhythm.
const WITHOUT_RHYTHM: Time = 1_000_000_000;
const TIMES_USUAL: u64 = 4;
/// A rhythm takes this many steps to show, and is judged from at most so many of the last.
const LEAST_STEPS: usize = 4;
const MOST_STEPS: usize = 4096;
const WORK_SHOWN: usize = 3;

/// The stalls at one call site.
#[derive(Clone, Debug, Serialize)]
pub struct Stall {
    /// The worst of them.
    #[serde(flatten)]
    pub longest: Wait,
    pub(super) stalls: u64,
    pub(super) total_duration: Time,
    pub(super) usual_step: Option<Time>,
    /// The shortest wait that counts as a stall in this run.
    pub threshold: Time,
}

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
    #[serde(skip)]
    pub(crate) object: &'static str,
    pub(super) fence: Point,
    /// What had to finish first, kernels before the rest.
    pub work: Vec<Work>,
}

/// Like submissions from one call site.
#[derive(Clone, Debug, Serialize)]
pub struct Work {
    pub(super) name: String,
    pub(super) site: Text,
    pub(super) submissions: u64,
}

pub(super) fn find(history: &History) -> Vec<Stall> {
    let between_marks = history.marks.windows(2).rev().map(|pair| pair[1].0 - pair[0].0);
    let usual_step = ninth_decile(between_marks.take(MOST_STEPS).collect());
    // Loading waits for room often and briefly, which says nothing of how long a result takes.
    let usual_result = usual_step.or_else(|| usual_wait(history, is_for_result));
    let usual_any = usual_result.or_else(|| usual_wait(history, |_| true));
    let usual = |wait: &HostWait| if is_for_result(wait) { usual_result } else { usual_any };
    let threshold = |wait: &HostWait| {
        usual(wait).map_or(WITHOUT_RHYTHM, |usual| usual.saturating_mul(TIMES_USUAL)).max(SHORTEST)
    };
    // The first result waits for kernels to compile and caches to fill.
    let first = waits(history).map(|wait| wait.began).min();
    let first_result = waits(history).filter(|it| is_for_result(it)).map(|it| it.began).min();
    let has_warm_up = history.start == 0 && usual_any.is_some();
    let is_stall = |wait: &&HostWait| {
        let is_first = [first, first_result].contains(&Some(wait.began));
        let warms_up = has_warm_up && is_first && wait.ended != NEVER;
        duration(history, wait) >= threshold(wait) && !warms_up
    };
    let mut by_site = FxHashMap::<_, Vec<_>>::default();
    for wait in waits(history).filter(is_stall) {
        by_site.entry(&wait.site).or_default().push(wait);
    }
    let rank = |wait: &HostWait| (Reverse(duration(history, wait)), wait.began);
    let mut sites: Vec<_> = by_site.into_values().collect();
    sites.iter_mut().for_each(|waits| waits.sort_by_key(|wait| rank(wait)));
    sites.sort_by_key(|waits| rank(waits[0]));
    let stalls = sites.iter().take(MOST_OF_A_KIND).map(|waits| Stall {
        longest: Wait::new(history, waits[0]),
        stalls: waits.len() as u64,
        total_duration: total(waits.iter().map(|wait| duration(history, wait))),
        usual_step: usual(waits[0]),
        threshold: threshold(waits[0]),
    });
    stalls.collect()
}

/// The longest wait of each of `most` call sites, stalls or not.
pub(crate) fn longest_waits(history: &History, most: usize) -> Vec<Wait> {
    let rank = |wait: &HostWait| (Reverse(duration(history, wait)), wait.began);
    let mut by_site = FxHashMap::default();
    for wait in waits(history) {
        let longest = by_site.entry(&wait.site).or_insert(wait);
        *longest = std::cmp::min_by_key(*longest, wait, |wait| rank(wait));
    }
    let mut longest: Vec<_> = by_site.into_values().collect();
    longest.sort_by_key(|wait| rank(wait));
    longest.into_iter().take(most).map(|wait| Wait::new(history, wait)).collect()
}

fn waits(history: &History) -> impl Iterator<Item = &HostWait> {
    history.queues.host_waits.iter().flatten()
}

fn duration(history: &History, wait: &HostWait) -> Time {
    wait.times(history.end).end - wait.began
}

fn is_for_result(wait: &HostWait) -> bool {
    !matches!(wait.reason, WaitReason::Memory | WaitReason::Staging)
}

fn usual_wait(history: &History, counts: fn(&HostWait) -> bool) -> Option<Time> {
    let rows = history.queues.host_waits.iter();
    let waits = rows.flat_map(|row| row.iter().rev().take(MOST_STEPS));
    let waits = waits.filter(|wait| wait.ended != NEVER && counts(wait));
    ninth_decile(waits.map(|wait| duration(history, wait)).collect())
}

/// What nine steps in ten stay within.
fn ninth_decile(mut steps: Vec<Time>) -> Option<Time> {
    let index = (steps.len() >= LEAST_STEPS).then(|| (steps.len() - 1) * 9 / 10)?;
    Some(*steps.select_nth_unstable(index).1)
}

impl Wait {
    /// Finds the work that `wait` was behind.
    pub fn new(history: &History, wait: &HostWait) -> Self {
        Self {
            site: wait.site.clone(),
            time: wait.began,
            duration: duration(history, wait),
            ongoing: wait.ended == NEVER,
            reason: wait.reason,
            object: wait.object(),
            fence: wait.fence,
            work: work_before(history, wait.fence, wait.began),
        }
    }
}

/// The work in flight at `time` that `fence` follows, on its own timeline or through queue waits.
fn work_before(history: &History, fence: Point, time: Time) -> Vec<Work> {
    let queues = &history.queues;
    let mut frontier = FxHashMap::from_iter([(fence.timeline(), fence.value())]);
    let earlier = &queues.queue_waits[..queues.queue_waits.partition_point(|at| at.time <= time)];
    for wait in earlier.iter().rev().take(MOST_STEPS) {
        if frontier.get(&wait.waiter.timeline()).is_some_and(|last| wait.waiter.value() <= *last) {
            let last = frontier.entry(wait.fence.timeline()).or_default();
            *last = wait.fence.value().max(*last);
        }
    }
    let mut groups = FxHashMap::<_, (&Submission, u64)>::default();
    for queue in &queues.all {
        let Some(last) = frontier.get(&queue.timeline) else { continue };
        for work in queues.in_flight(queue, time).iter().take_while(|at| at.fence.value() <= *last)
        {
            groups.entry((work.name(), &work.site)).or_insert((work, 0)).1 += 1;
        }
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|(first, number)| (!first.runs_kernels(), Reverse(*number), first.time));
    let shown = groups.into_iter().take(WORK_SHOWN);
    shown
        .map(|(first, submissions)| Work {
            name: first.name().to_owned(),
            site: first.site.clone(),
            submissions,
        })
        .collect()
}

impl Stall {
    pub(super) fn account(&self, clock: Clock) -> Account {
        let Wait { duration, ongoing, object, reason, work, .. } = &self.longest;
        let length = clock.length(*duration);
        let mut evidence: Vec<_> = work.iter().map(|work| format!("Behind {work}.")).collect();
        if let Some(usual) = self.usual_step {
            evidence.push(format!("A usual step takes up to {}.", clock.length(usual)));
        }
        if self.stalls > 1 {
            let (stalls, lost) = (count(self.stalls, "stall"), clock.length(self.total_duration));
            evidence.push(format!("This is the longest of {stalls} here, {lost} in all."));
        }
        Account {
            headline: match ongoing {
                true => format!("A thread has waited {length} for {object}, and still waits."),
                false => format!("A thread waited {length} for {object}."),
            },
            evidence,
            remedy: match reason {
                WaitReason::Memory => "submit less work ahead, or reuse buffers",
                WaitReason::Staging => {
                    "submit less work ahead, or use a queue that the long work is not on"
                }
                _ => "collect the result later, await it, or split the work that it is behind",
            },
        }
    }
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} × {} from {}", self.submissions, self.name, self.site)
    }
}
