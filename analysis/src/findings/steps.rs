//! Dividing a run into steps: by its marks, or else by a loop that is not merely over a model's layers.
//!
//! One forward pass looks just like a leak, since each layer keeps something. So a loop is taken for steps only
//! if its stacks or its memory show that, or if it is longer than any model is deep.

use std::ops::Range;

use rustc_hash::FxHashSet;
use tenure_core::trace::Verb;

use super::{
    growth::LEAST_EVEN_RISES,
    kin::Families,
    loops::{self, Loop},
};
use crate::history::{Buffer, Frame, History, Stack, Time, Tool, is_python};

/// The first is the setting up.
const LEAST_STEPS: usize = LEAST_EVEN_RISES + 1;
const DEEPER_THAN_MODELS: usize = 90;
/// Of the loops of one length, which are mostly one loop, so many are looked into.
const MOST_ALIKE: usize = 8;
/// How PyTorch calls a module.
const MODULE_CALL: &str = "_call_impl";
/// Python functions that do one thing, however they loop.
const SINGLE_CALLS: [&str; 6] =
    ["backward", "generate", "__init__", "_apply", "from_pretrained", "load_state_dict"];

pub(super) struct Steps {
    /// Where each ends, as far as that is remembered.
    pub ends: Vec<Time>,
    /// How many ended before those.
    pub forgotten: u64,
    pub are_marked: bool,
    /// Growth over fewer shows nothing.
    pub least: u64,
}

enum Nature {
    Steps,
    /// It is within one step, or within the setting up.
    Inner,
    Unclear,
}

impl Steps {
    /// `None` if the run is too short to have enough.
    pub fn of(history: &History) -> Option<Self> {
        Self::marked(history).or_else(|| Self::inferred(history))
    }

    /// The number of the last.
    pub fn last(&self) -> u64 {
        self.forgotten + self.ends.len() as u64 - 1
    }

    /// The steps at whose ends `buffer` was live.
    pub fn outlived_by(&self, buffer: &Buffer) -> Range<u64> {
        let step_of = |time| self.forgotten + self.ends.partition_point(|end| *end < time) as u64;
        let first = if self.are_marked { buffer.epoch.into() } else { step_of(buffer.born) };
        first..step_of(buffer.freed)
    }

    fn marked(history: &History) -> Option<Self> {
        let (tally, mut marks) = (history.tally, &history.marks[..]);
        let forgotten = u64::from(tally.marks).saturating_sub(marks.len() as u64);
        // Programs drop even their leaks before a last mark of another sort, such as `done`.
        let mut families = Families::default();
        if let [earlier @ .., last] = marks
            && let family = families.of(&last.1)
            && earlier.len() >= LEAST_STEPS
            && earlier.iter().rev().all(|mark| families.of(&mark.1) != family)
        {
            marks = earlier;
        }
        let ends: Vec<_> = marks.iter().map(|mark| mark.0).collect();
        let number = forgotten + ends.len() as u64;
        let pace_the_run = tally.allocations_since_mark <= tally.allocations / 2;
        (pace_the_run && number >= LEAST_STEPS as u64 && !ends.is_empty()).then(|| Self {
            ends,
            forgotten,
            are_marked: true,
            least: Self::least(number),
        })
    }

    fn inferred(history: &History) -> Option<Self> {
        let mut loops = loops::of_allocations(history);
        loops.extend(loops::of_work(history));
        let (mut longest_unclear, mut alike) = (None::<Loop>, (0, 0));
        for times in loops {
            alike = (times.len(), if alike.0 == times.len() { alike.1 + 1 } else { 0 });
            if times.len() < LEAST_STEPS
                || alike.1 >= MOST_ALIKE
                || !runs_to_the_end(history, &times)
            {
                continue;
            }
            match nature(history, &times) {
                Nature::Steps => return Some(Self::before_each(times, 0)),
                Nature::Inner => {}
                Nature::Unclear => {
                    longest_unclear =
                        longest_unclear.into_iter().chain([times]).max_by_key(Vec::len);
                }
            }
        }
        let times = longest_unclear.filter(|times| times.len() > DEEPER_THAN_MODELS)?;
        Some(Self::before_each(times, DEEPER_THAN_MODELS as u64))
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

fn made_in(history: &History, times: Range<Time>) -> &[Buffer] {
    let buffers = history.buffers();
    let buffers = &buffers[buffers.partition_point(|buffer| buffer.born < times.start)..];
    &buffers[..buffers.partition_point(|buffer| buffer.born < times.end)]
}

fn runs_to_the_end(history: &History, times: &Loop) -> bool {
    let last = times[times.len() - 1];
    let later = made_in(history, last..Time::MAX).iter().filter(|buffer| buffer.is_dated).count();
    later <= made_in(history, times[0]..last).len() / 3
}

/// Judges by a turn of ordinary length.
fn nature(history: &History, times: &Loop) -> Nature {
    let mut turns: Vec<_> = times.windows(2).skip(1).map(|pair| pair[0]..pair[1] + 1).collect();
    let middle = turns.len() / 2;
    let turn =
        turns.select_nth_unstable_by_key(middle, |it| made_in(history, it.clone()).len()).1.clone();
    let made = made_in(history, turn.clone());
    let stacks: FxHashSet<_> = made.iter().map(|buffer| buffer.stack).collect();
    let stacks = stacks.into_iter().map(|stack| source_frames(history, stack));
    let stacks: Vec<_> = stacks.filter(|frames| !frames.is_empty()).collect();
    // Autograd's threads have no Python frames, and loop over the layers backwards.
    let is_backward =
        history.source.tool == Tool::PyTorch && !history.stacks.is_empty() && stacks.is_empty();
    let optimises =
        !stacks.is_empty() && stacks.iter().all(|frames| frames.iter().any(|it| is_optimiser(it)));
    let around = enclosing_calls(&stacks);
    if is_backward
        || optimises
        || around.iter().any(|frame| SINGLE_CALLS.contains(&&*frame.function))
    {
        return Nature::Inner;
    }
    let calls_modules = stacks.iter().flatten().any(|frame| &*frame.function == MODULE_CALL);
    let calls_model = calls_modules || stacks.iter().flatten().any(|frame| is_forward(frame));
    let first_forward = around.iter().position(|frame| is_forward(frame));
    let is_within_forward =
        first_forward.is_some() || around.iter().any(|it| &*it.function == MODULE_CALL);
    // If only the lines of the outermost `forward` differ, the whole model may be called over and over.
    if is_within_forward && calls_modules && first_forward != Some(around.len() - 1) {
        return Nature::Inner;
    }
    if !is_within_forward && !around.is_empty() && calls_model {
        return Nature::Steps;
    }
    // A step gives back far more than it keeps, and all at once.
    let kept =
        history.levels.at(turn.end - 1).live.saturating_sub(history.levels.at(turn.start).live);
    let (bytes, buffers) = most_passing(made, times[times.len() - 1]);
    let is_tidal = |least: u64, ratio: u64| buffers >= least && bytes / ratio >= kept;
    match is_within_forward {
        true if is_tidal(4, 8) => Nature::Steps,
        true => Nature::Inner,
        false if is_tidal(4, 4) || is_tidal(1, 64) => Nature::Steps,
        false if is_loading(history, made, turn) => Nature::Inner,
        false => Nature::Unclear,
    }
}

/// The outermost first, without those of the interpreter and of C++.
fn source_frames(history: &History, stack: Option<Stack>) -> Vec<&Frame> {
    let is_native = |frame: &Frame| !frame.file.as_deref().is_some_and(is_python);
    let frames = history.stacks.frames(stack);
    let mut frames: Vec<_> =
        frames.filter(|it| history.source.tool != Tool::PyTorch || !is_native(it)).collect();
    frames.reverse();
    frames
}

/// The calls that all of `stacks` are within. The last has the loop.
fn enclosing_calls<'a>(stacks: &[Vec<&'a Frame>]) -> Vec<&'a Frame> {
    let Some(first) = stacks.first() else { return Vec::new() };
    let shared_with = |other: &Vec<&Frame>| {
        let same = first.iter().zip(other).take_while(|(a, b)| a == b).count();
        let next = first.get(same).zip(other.get(same));
        same + usize::from(
            next.is_some_and(|(a, b)| (&a.function, &a.file) == (&b.function, &b.file)),
        )
    };
    first[..stacks.iter().map(shared_with).min().unwrap_or(0)].to_vec()
}

fn is_forward(frame: &Frame) -> bool {
    frame.function.rsplit("::").next() == Some("forward")
}

fn is_optimiser(frame: &Frame) -> bool {
    frame.file.as_ref().is_some_and(|file| file.replace('\\', "/").contains("torch/optim/"))
}

/// The most bytes, and buffers, among `made` that were live together and freed before `end`.
fn most_passing(made: &[Buffer], end: Time) -> (u64, u64) {
    let passing = made.iter().filter(|buffer| buffer.freed < end);
    let mut changes: Vec<_> =
        passing.flat_map(|it| [(it.born, 1, it.bytes), (it.freed, -1, it.bytes)]).collect();
    changes.sort_unstable();
    let (mut live, mut most) = ((0i128, 0i128), (0, 0));
    for (_, sign, bytes) in changes {
        live = (live.0 + sign * i128::from(bytes), live.1 + sign);
        most = (most.0.max(live.0), most.1.max(live.1));
    }
    (most.0.try_into().unwrap_or(u64::MAX), most.1 as u64)
}

/// Whether a turn only makes buffers and gives them their contents.
fn is_loading(history: &History, made: &[Buffer], turn: Range<Time>) -> bool {
    /// A turn that takes this long with no work at all is pacing itself.
    const PACED: Time = 2_000_000;

    let mut work = history
        .queues
        .all
        .iter()
        .flat_map(|queue| {
            let later = &queue.work[queue.work.partition_point(|work| work.time < turn.start)..];
            later.iter().take_while(|work| work.time < turn.end)
        })
        .peekable();
    if work.peek().is_none() {
        let frees = made.iter().any(|buffer| buffer.freed < turn.end);
        return !frees && turn.end - turn.start < PACED;
    }
    work.all(|work| work.verb == Verb::Write)
}
