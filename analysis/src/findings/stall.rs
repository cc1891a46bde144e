//! Waits that break the rhythm of a run.
//!
//! A program that waits for each frame's result is healthy, however long a frame takes, and so is a thread
//! that waits while the frames go on. A stall is a frame that takes several times as long as those around it,
//! because the program waited for the device or kept asking after it.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::Serialize;
use tenure_core::trace::WaitReason;

use super::{
    Account, MOST_OF_A_KIND,
    rhythm::Rhythm,
    wait::{Wait, blame, duration},
};
use crate::history::{Clock, History, HostWait, NEVER, Time, count, total};

const MILLISECOND: Time = 1_000_000;
const TIMES_USUAL: u64 = 3;
/// The least that a stall adds to a frame: the system's scheduler alone can cause less.
const SHORTEST: Time = 70 * MILLISECOND;
/// The same where the frames are in doubt: after the last, or in a loop that is too quick to be frames.
const SHORTEST_IN_DOUBT: Time = 250 * MILLISECOND;
/// The same in a run that is too short to have a rhythm,
const WITHOUT_RHYTHM: Time = 1000 * MILLISECOND;
/// and while a program sets up.
const IN_SETTING_UP: Time = 5000 * MILLISECOND;
/// Work from this many frames is a backlog, and so many waits alike are a habit.
const SEVERAL: usize = 4;
const FIRST_FRAMES: usize = 3;
/// Only the longest so many are looked into.
const MOST_HITCHES: usize = 256;

/// The stalls at one call site.
#[derive(Clone, Debug, Serialize)]
pub struct Stall {
    /// The worst of them.
    #[serde(flatten)]
    pub longest: Wait,
    pub(super) stalls: u64,
    pub(super) total_duration: Time,
    pub(super) usual_step: Option<Time>,
    /// The shortest frame, or else wait, that counts as a stall at that point.
    pub threshold: Time,
    /// When the longest wait of each began.
    #[serde(skip)]
    pub beginnings: Vec<Time>,
    /// The waiting of its whole frame.
    #[serde(skip)]
    in_frame: Time,
}

/// A frame that waited for long, or else one wait outside all frames.
struct Hitch<'a> {
    longest: &'a HostWait,
    waited: Time,
    usual: Option<Time>,
    threshold: Time,
}

struct Judge<'a> {
    history: &'a History,
    rhythm: Option<Rhythm>,
    waits: Vec<&'a HostWait>,
}

pub(super) fn find(history: &History) -> Vec<Stall> {
    let (queues, polls) = (&history.queues, &history.queues.polls);
    let waits = queues.host_waits.iter().flatten().chain(&polls.ended).chain(&polls.open);
    let waits: Vec<_> = waits.collect();
    if total(waits.iter().map(|wait| duration(history, wait))) < SHORTEST {
        return Vec::new();
    }
    let judge = Judge { history, rhythm: Rhythm::of(history), waits };
    let mut hitches = judge.hitches();
    hitches.sort_by_key(|hitch| (Reverse(hitch.waited), hitch.longest.began));
    hitches.truncate(MOST_HITCHES);
    hitches.retain(|hitch| !judge.is_backlog(hitch) && !judge.is_habit(hitch));

    let mut stalls = Vec::<Stall>::new();
    for Hitch { longest, waited, usual, threshold } in hitches {
        if let Some(stall) = stalls.iter_mut().find(|stall| stall.longest.site == longest.site) {
            stall.stalls += 1;
            stall.beginnings.push(longest.began);
            stall.total_duration = stall.total_duration.saturating_add(waited);
        } else if stalls.len() < MOST_OF_A_KIND {
            let (beginnings, longest) = (vec![longest.began], Wait::new(history, longest));
            let (total_duration, in_frame) = (waited, waited);
            stalls.push(Stall {
                longest,
                stalls: 1,
                total_duration,
                usual_step: usual,
                threshold,
                in_frame,
                beginnings,
            });
        }
    }
    stalls
}

impl<'a> Judge<'a> {
    fn hitches(&self) -> Vec<Hitch<'a>> {
        let (history, mut hitches) = (self.history, Vec::new());
        let mut by_frame = FxHashMap::<_, Vec<_>>::default();
        let results = self.waits.iter().filter(|wait| wait.is_for_result());
        let first_result = results.map(|wait| wait.began).min().filter(|_| history.start == 0);
        // Kernels compile and caches fill for the first result, unless the frames have long been running.
        let sets_up = |rhythm: &Rhythm, frame, wait: &HostWait| {
            frame < rhythm.first_ordinary
                || (frame < FIRST_FRAMES && Some(wait.began) == first_result)
        };
        for &wait in &self.waits {
            let end = wait.times(history.end).end;
            match self.rhythm.as_ref().and_then(|rhythm| Some((rhythm, rhythm.frame_at(end)?))) {
                Some((rhythm, frame)) if !sets_up(rhythm, frame, wait) => {
                    by_frame.entry(frame).or_default().push(wait);
                }
                _ => hitches.extend(self.outside_frames(wait)),
            }
        }
        if let Some(rhythm) = &self.rhythm {
            hitches.extend(
                by_frame.iter().filter_map(|(frame, waits)| self.in_frame(rhythm, *frame, waits)),
            );
        }
        hitches
    }

    fn outside_frames(&self, wait: &'a HostWait) -> Option<Hitch<'a>> {
        let waited = Some(duration(self.history, wait)).filter(|waited| *waited >= SHORTEST)?;
        let is_forgotten = wait.ended < self.history.start;
        let usual = self.rhythm.as_ref().and_then(|rhythm| rhythm.usual(0));
        let threshold = match usual {
            None => WITHOUT_RHYTHM,
            Some(usual) if is_forgotten && wait.began > IN_SETTING_UP => threshold(usual, SHORTEST),
            Some(usual) => threshold(usual, IN_SETTING_UP),
        };
        (waited >= threshold).then_some(Hitch { longest: wait, waited, usual, threshold })
    }

    fn in_frame(&self, rhythm: &Rhythm, frame: usize, waits: &[&'a HostWait]) -> Option<Hitch<'a>> {
        let (start, next) = (rhythm.starts[frame], rhythm.starts.get(frame + 1));
        let mut times: Vec<_> = waits.iter().map(|wait| wait.times(self.history.end)).collect();
        times.sort_unstable_by_key(|times| times.start);
        // Several threads may wait at once.
        let (waited, _) = times.iter().fold((0, start), |(sum, covered), times| {
            (sum + times.end.saturating_sub(times.start.max(covered)), covered.max(times.end))
        });
        let usual = (waited >= SHORTEST).then(|| rhythm.usual(frame))??;
        let is_in_doubt = next.is_none() || !rhythm.has_frames(Some(usual));
        let threshold = threshold(usual, if is_in_doubt { SHORTEST_IN_DOUBT } else { SHORTEST });
        let length = next.map_or(waited, |next| next - start);
        let longest = waits.iter().max_by_key(|wait| duration(self.history, wait))?;
        (length >= threshold && waited >= (length - usual) / 2).then_some(Hitch {
            longest,
            waited,
            usual: Some(usual),
            threshold,
        })
    }

    /// Whether the program had merely run ahead of a device that was steadily at work.
    fn is_backlog(&self, &Hitch { longest, usual, .. }: &Hitch) -> bool {
        let Some((rhythm, usual)) = self.rhythm.as_ref().zip(usual) else { return false };
        let (blamed, waited) = (blame(self.history, longest), duration(self.history, longest));
        let oldest = blamed.iter().map(|(work, _)| rhythm.frame_at(work.time).unwrap_or(0)).min();
        let now = rhythm.frame_at(longest.began).unwrap_or(0);
        let frames = now - oldest.unwrap_or(now).min(now);
        let is_even = blamed.iter().all(|(_, time)| *time < waited as f64 / 2.0);
        frames >= SEVERAL
            && is_even
            && (now + 1 == rhythm.starts.len() || usual.saturating_mul(2) < waited / frames as Time)
    }

    /// Where nothing else tells the frames, the other waits do: a stall has to stand out among those.
    fn is_habit(&self, hitch: &Hitch) -> bool {
        if self.rhythm.as_ref().is_some_and(|rhythm| rhythm.has_frames(hitch.usual)) {
            return false;
        }
        let own = duration(self.history, hitch.longest);
        let like_kind =
            self.waits.iter().filter(|it| it.is_for_result() == hitch.longest.is_for_result());
        let lengths: Vec<_> = like_kind.map(|wait| duration(self.history, wait)).collect();
        let alike: Vec<_> =
            lengths.iter().copied().filter(|length| *length >= own / TIMES_USUAL).collect();
        let stands_out = lengths.len() > SEVERAL && SEVERAL * alike.len() <= lengths.len();
        let takes_most_of_the_run = alike.len() >= SEVERAL - 1
            && total(alike) >= (self.history.end - self.history.start) / 2;
        (own < WITHOUT_RHYTHM && !stands_out)
            || (takes_most_of_the_run && hitch.longest.ended != NEVER)
    }
}

fn threshold(usual: Time, least_added: Time) -> Time {
    usual.saturating_mul(TIMES_USUAL).max(usual.saturating_add(least_added))
}

impl Stall {
    pub(super) fn account(&self, clock: Clock) -> Account {
        let Wait { duration, ongoing, object, reason, work, polled, .. } = &self.longest;
        let length = clock.length(*duration);
        let mut evidence: Vec<_> = work.iter().map(|work| format!("Behind {work}.")).collect();
        if self.in_frame > duration.saturating_add(duration / 4) {
            evidence.push(format!(
                "With its other waits, the step waited {}.",
                clock.length(self.in_frame)
            ));
        }
        if let Some(usual) = self.usual_step {
            evidence.push(format!("A usual step takes up to {}.", clock.length(usual)));
        }
        if self.stalls > 1 {
            let (stalls, lost) = (count(self.stalls, "stall"), clock.length(self.total_duration));
            evidence.push(format!("This is the longest of {stalls} here, {lost} in all."));
        }
        Account {
            headline: match (polled, ongoing) {
                (false, true) => {
                    format!("A thread has waited {length} for {object}, and still waits.")
                }
                (false, false) => format!("A thread waited {length} for {object}."),
                (true, true) => {
                    format!("A step has awaited {object} for {length}, and still does.")
                }
                (true, false) => {
                    format!("A step stood still for {length}, polling or awaiting {object}.")
                }
            },
            evidence,
            remedy: match reason {
                WaitReason::Memory => "submit less work ahead, or reuse buffers",
                WaitReason::Staging => {
                    "submit less work ahead, or use a queue that the long work is not on"
                }
                _ if *polled => {
                    "go on to the next step until the result is there, or split the work"
                }
                _ => "collect the result later, await it, or split the work that it is behind",
            },
        }
    }
}
