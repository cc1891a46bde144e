//! Dividing a run into steps: by its marks, or else by its loops.

use std::ops::Range;

use super::{
    growth::LEAST_EVEN_RISES,
    kin::Families,
    loops::{self, Loop},
    turn::{Nature, made_in, nature, work_in},
};
use crate::history::{Buffer, History, Time, Tool};

/// The first is the setting up.
const LEAST_STEPS: usize = LEAST_EVEN_RISES + 1;
/// A loop whose nature is unclear has to have more turns than a model has layers.
const DEEPER_THAN_MODELS: usize = 90;
/// Models on Vulkan keep their layers' outputs in pools of their own, so there a shorter loop shows as much.
const LONGER_THAN_SETTING_UP: usize = 30;
/// So many loops of one length, which are mostly one loop, are looked into, and so many phases of a run.
const MOST_ALIKE: usize = 8;
const MOST_PHASES: usize = 4;

pub(super) struct Steps {
    /// Where each ends, as far as that is remembered.
    pub ends: Vec<Time>,
    /// How many ended before those.
    pub forgotten: u64,
    pub are_marked: bool,
    /// Growth over fewer shows nothing.
    pub least: u64,
}

impl Steps {
    /// Those of each phase of the run, such as training and then evaluation. None if it is too short.
    pub fn of(history: &History) -> Vec<Self> {
        let marks_pace_the_run =
            history.tally.allocations_since_mark <= history.tally.allocations / 2;
        match Self::marked(history) {
            Some(marked) if marks_pace_the_run => vec![marked],
            // Where marks end early, they may be those of loading. An optimiser's are not.
            Some(marked) if history.source.tool == Tool::PyTorch => {
                Self::inferred(history, vec![marked])
            }
            _ => Self::inferred(history, Vec::new()),
        }
    }

    /// The number of the last.
    pub fn last(&self) -> u64 {
        self.forgotten + self.ends.len() as u64 - 1
    }

    /// The steps at whose ends `buffer` was live.
    pub fn outlived_by(&self, buffer: &Buffer) -> Range<u64> {
        let step_of = |time| self.forgotten + self.ends.partition_point(|end| *end < time) as u64;
        let is_forgotten = self.forgotten > 0 && buffer.born < self.ends[0];
        let first = if is_forgotten {
            self.forgotten.min(buffer.epoch.into())
        } else {
            step_of(buffer.born)
        };
        first..step_of(buffer.freed)
    }

    fn marked(history: &History) -> Option<Self> {
        let marks = &history.marks;
        let forgotten = u64::from(history.tally.marks).saturating_sub(marks.len() as u64);
        let mut ends: Vec<_> = marks.iter().map(|mark| mark.0).collect();
        // Programs drop even their leaks before a last mark, which is of another sort or the only one to see that.
        let (mut families, last) = (Families::default(), marks.last()?);
        let family = families.of(&last.1);
        let is_alone = marks.iter().rev().skip(1).all(|mark| families.of(&mark.1) != family);
        let clears =
            |pair: &[Time]| history.levels.at(pair[1]).live < history.levels.at(pair[0]).live / 4;
        let clears_first = ends.windows(2).next_back().is_some_and(clears)
            && ends.windows(2).filter(|it| clears(it)).count() == 1;
        if ends.len() > LEAST_STEPS && (is_alone || clears_first) {
            ends.pop();
        }
        let number = forgotten + ends.len() as u64;
        (number >= LEAST_STEPS as u64).then(|| Self {
            ends,
            forgotten,
            are_marked: true,
            least: Self::least(number),
        })
    }

    fn inferred(history: &History, mut phases: Vec<Self>) -> Vec<Self> {
        let loops = loops::of_allocations(history).into_iter().chain(loops::of_work(history));
        let (mut longest_unclear, mut alike) = (None::<Loop>, (0, 0));
        for times in loops.filter(|times| times.len() >= LEAST_STEPS) {
            let is_known = |phase: &Self| covers(&phase.ends, &times);
            if phases.len() == MOST_PHASES || phases.iter().any(is_known) {
                continue;
            }
            alike = (times.len(), if alike.0 == times.len() { alike.1 + 1 } else { 0 });
            let is_last = runs_to_the_end(history, &times);
            if alike.1 >= MOST_ALIKE || (!is_last && history.stacks.is_empty()) {
                continue;
            }
            match nature(history, &times) {
                nature @ (Nature::CallsModel | Nature::Steps)
                    if is_last || matches!(nature, Nature::CallsModel) =>
                {
                    // A call that stops, such as the one that fills a cache, shows only a part of its loop.
                    phases.retain(|phase| phase.are_marked || !covers(&times, &phase.ends));
                    phases.push(Self::before_each(times, 0));
                }
                Nature::Unclear if is_last => {
                    longest_unclear =
                        longest_unclear.into_iter().chain([times]).max_by_key(Vec::len);
                }
                _ => {}
            }
        }
        let least = if history.source.tool == Tool::Vulkan {
            LONGER_THAN_SETTING_UP
        } else {
            DEEPER_THAN_MODELS
        };
        let unclear = longest_unclear.filter(|times| phases.is_empty() && times.len() > least);
        phases.extend(unclear.map(|times| Self::before_each(times, least as u64)));
        phases
    }

    fn before_each(times: Loop, least: u64) -> Self {
        let least = least.max(Self::least(times.len() as u64));
        let ends = times.into_iter().map(|time| time - 1).collect();
        Self { ends, forgotten: 0, are_marked: false, least }
    }

    /// In a long run, what has only just begun to grow may be the loading of something new.
    fn least(steps: u64) -> u64 {
        (steps / 12).min(120)
    }
}

/// Whether the loop `outer` runs for as long as `inner`, give or take a turn of that.
fn covers(outer: &[Time], inner: &[Time]) -> bool {
    let (first, last) = (outer[0], outer[outer.len() - 1]);
    first <= inner[1] && inner[inner.len() - 2] <= last
}

/// What is followed by much else was the setting up.
fn runs_to_the_end(history: &History, times: &Loop) -> bool {
    let (during, later) = (times[0]..times[times.len() - 1], times[times.len() - 1]..Time::MAX);
    let made = |times| made_in(history, times).iter().filter(|buffer| buffer.is_dated).count();
    let submitted = |times| work_in(history, times).map(<[_]>::len).sum::<usize>();
    // Most programs end by reading their results.
    const LAST_WORK: usize = 8;
    made(later.clone()) <= made(during.clone()) / 3
        && submitted(later) <= submitted(during) / 3 + LAST_WORK
}
