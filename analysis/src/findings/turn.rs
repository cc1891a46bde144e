//! Whether the turns of a loop are steps.
//!
//! One forward pass looks just like a leak, since each layer keeps something. So a turn is taken for a step only
//! if its stacks, its memory or its waits show that.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use tenure_core::trace::Verb;

use super::loops::Loop;
use crate::history::{Buffer, Frame, History, Stack, Submission, Time, Tool, is_python};

/// How PyTorch calls a module.
const MODULE_CALL: &str = "_call_impl";
/// Python functions that do one thing, however they loop.
const SINGLE_CALLS: [&str; 6] =
    ["backward", "generate", "__init__", "_apply", "from_pretrained", "load_state_dict"];
/// A stack that comes so often in one turn is that of a loop within it.
const NESTED: usize = 3;

pub(super) enum Nature {
    /// Each turn is a whole pass through a model.
    CallsModel,
    Steps,
    /// It is within one step, or within the setting up.
    Inner,
    Unclear,
}

/// The calls of one turn, each stack with its outermost frame first.
struct Calls<'a> {
    stacks: Vec<Vec<&'a Frame>>,
    /// Those that all are within. The last has the loop.
    around: Vec<&'a Frame>,
    has_inner_loop: bool,
}

pub(super) fn made_in(history: &History, times: Range<Time>) -> &[Buffer] {
    let buffers = history.buffers();
    let buffers = &buffers[buffers.partition_point(|buffer| buffer.born < times.start)..];
    &buffers[..buffers.partition_point(|buffer| buffer.born < times.end)]
}

/// That of each queue.
pub(super) fn work_in(
    history: &History,
    times: Range<Time>,
) -> impl Iterator<Item = &[Submission]> {
    history.queues.all.iter().map(move |queue| {
        let later = &queue.work[queue.work.partition_point(|work| work.time < times.start)..];
        &later[..later.partition_point(|work| work.time < times.end)]
    })
}

/// Judges by a turn of ordinary length.
pub(super) fn nature(history: &History, times: &Loop) -> Nature {
    let mut turns: Vec<_> = times.windows(2).skip(1).map(|pair| pair[0]..pair[1] + 1).collect();
    let middle = turns.len() / 2;
    let turn =
        turns.select_nth_unstable_by_key(middle, |it| made_in(history, it.clone()).len()).1.clone();
    let made = made_in(history, turn.clone());
    let calls = Calls::of(history, made);
    if let Some(nature) = calls.nature(history, times[0]) {
        return nature;
    }
    // A step gives back far more than it keeps, and all at once.
    let kept =
        history.levels.at(turn.end - 1).live.saturating_sub(history.levels.at(turn.start).live);
    let (bytes, buffers) = most_passing(made, times[times.len() - 1]);
    let is_tidal = |least: u64, ratio: u64| buffers >= least && bytes / ratio >= kept;
    match calls.around.iter().any(|frame| is_forward(frame)) {
        true if is_tidal(4, 8) => Nature::Steps,
        true => Nature::Inner,
        false if is_tidal(4, 4) || is_tidal(1, 64) => Nature::Steps,
        false if is_loading(history, made, turn.clone()) => Nature::Inner,
        false if awaits_result(history, turn) => Nature::Steps,
        false => Nature::Unclear,
    }
}

impl<'a> Calls<'a> {
    fn of(history: &'a History, made: &[Buffer]) -> Self {
        let mut times = FxHashMap::<_, usize>::default();
        made.iter().for_each(|buffer| *times.entry(buffer.stack).or_default() += 1);
        let stacks = times.keys().map(|stack| source_frames(history, *stack));
        let stacks: Vec<_> = stacks.filter(|frames| !frames.is_empty()).collect();
        let has_inner_loop = times.values().any(|times| *times >= NESTED);
        Self { around: enclosing_calls(&stacks), stacks, has_inner_loop }
    }

    /// What the names tell, of a loop that began at `start`.
    fn nature(&self, history: &History, start: Time) -> Option<Nature> {
        let Self { stacks, around, has_inner_loop } = self;
        if stacks.is_empty() {
            // Autograd's threads have no Python frames, and loop over the layers backwards.
            return (history.source.tool == Tool::PyTorch && !history.stacks.is_empty())
                .then_some(Nature::Inner);
        }
        if stacks.iter().all(|frames| frames.iter().any(|frame| is_optimiser(frame)))
            || around.iter().any(|frame| SINGLE_CALLS.contains(&&*frame.function))
        {
            return Some(Nature::Inner);
        }
        let frames = || stacks.iter().flatten();
        let Some(holder) = around.len().checked_sub(1) else {
            // The stacks have lost their outer frames.
            let in_model =
                stacks.iter().filter(|frames| frames.iter().any(|it| is_forward(it))).count();
            return (1..stacks.len()).contains(&in_model).then_some(Nature::CallsModel);
        };
        let is_module_call = |frame: &&Frame| &*frame.function == MODULE_CALL;
        let has_modules = frames().any(is_module_call);
        let Some(model) = around.iter().position(|frame| is_forward(frame)) else {
            return match around.iter().any(is_module_call) {
                true => Some(Nature::Inner),
                false => (has_modules || frames().any(|frame| is_forward(frame)))
                    .then_some(Nature::CallsModel),
            };
        };
        if !has_modules && around.iter().all(|frame| frame.file == around[0].file) {
            // With nothing above its file, this is the script, whatever its function is called.
            let calls_other_file = frames().any(|frame| frame.own && frame.file != around[0].file);
            return (calls_other_file && *has_inner_loop).then_some(Nature::CallsModel);
        }
        if holder != model {
            return Some(Nature::Inner);
        }
        // The outermost `forward` may itself be called over and over. Then it has no lines that came only first.
        let lines: FxHashSet<_> = stacks.iter().map(|frames| frames[holder].line).collect();
        let earlier =
            made_in(history, 0..start).iter().rev().map(|it| source_frames(history, it.stack));
        let mut within = earlier
            .take_while(|frames| frames.len() > holder && frames[..holder] == around[..holder]);
        let has_prologue = within.any(|frames| !lines.contains(&frames[holder].line));
        (*has_inner_loop && lines.len() >= NESTED && !has_prologue).then_some(Nature::CallsModel)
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

/// No model stops for the host after each layer.
fn awaits_result(history: &History, turn: Range<Time>) -> bool {
    let mut waits = history.queues.host_waits.iter().flat_map(|row| {
        row[row.partition_point(|wait| wait.began < turn.start)..]
            .iter()
            .take_while(|wait| wait.began < turn.end)
    });
    waits.any(|wait| wait.is_for_result())
        || work_in(history, turn.clone()).flatten().any(|it| it.verb == Verb::Read)
}

/// Whether a turn only makes buffers and gives them their contents.
fn is_loading(history: &History, made: &[Buffer], turn: Range<Time>) -> bool {
    /// A turn that takes this long without reading a file is pacing itself.
    const PACED: Time = 2_000_000;

    let work: Vec<_> = work_in(history, turn.clone()).flatten().collect();
    let length = turn.end - turn.start;
    let fills_new_buffers = |work: &&Submission| {
        !work.runs_kernels()
            && history.touched_at(work.time).all(|it| it.buffer + length >= turn.start)
    };
    let frees = work.is_empty() && made.iter().any(|buffer| buffer.freed < turn.end);
    (!work.is_empty() && work.iter().all(|work| work.verb == Verb::Write))
        || (length < PACED && !frees && work.iter().all(fills_new_buffers))
}
