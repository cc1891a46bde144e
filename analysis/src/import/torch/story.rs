//! A snapshot told forwards, from the state before its first event to its own.

use std::ops::Range;

use tenure_core::{MemoryKind, trace::Point};

use super::{
    layout::{Act, Entry, Snapshot},
    lives::{self, Life, Moment, START},
    space::{self, Space, joined},
};
use crate::history::{Clock, History, Time, count, total};

const UNKNOWN_SITE: &str = "an unrecorded call";

/// What happens to a life. Within one moment, lives that end come before those that begin.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Free,
    Complete,
    Begin,
}

struct Story<'a> {
    snapshot: &'a Snapshot,
    history: History,
    space: Space,
    now: Time,
    /// The buffers that lie in no segment.
    unplaced: u64,
}

/// `history` has only the stacks so far.
pub(super) fn tell(snapshot: &Snapshot, mut history: History) -> History {
    let times: Option<Vec<_>> = snapshot.entries.iter().map(|entry| entry.microseconds).collect();
    let times = times.filter(|times| times.iter().any(|time| *time != times[0]));
    let origin = times.and_then(|times| times.into_iter().min());
    history.source.clock = if origin.is_some() { Clock::Nanoseconds } else { Clock::Events };
    history.source.device = format!("PyTorch snapshot of cuda:{}", snapshot.device);
    let mut story = Story { snapshot, history, space: Space::new(snapshot), now: 0, unplaced: 0 };

    let lives = lives::reconstruct(snapshot);
    let mut turns = turns(&lives).into_iter().peekable();
    let mut steps = snapshot.steps.iter().filter(|(time, _)| origin.is_some_and(|at| *time >= at));
    let mut step = steps.next();
    let time_of = |time: u64| time.saturating_sub(origin.unwrap_or(0)).saturating_mul(1000);
    space::reserved_at_start(snapshot).iter().for_each(|addresses| story.reserve(addresses));
    for moment in START..=snapshot.entries.len() + 1 {
        let entry = moment.checked_sub(1).and_then(|index| snapshot.entries.get(index));
        if moment != START {
            let time = entry.and_then(|entry| entry.microseconds);
            while let Some((at, name)) = step.filter(|(at, _)| time.is_none_or(|time| *at < time)) {
                story.history.mark(time_of(*at), name);
                step = steps.next();
            }
            story.now = time.map_or(story.now, time_of);
            match entry {
                Some(entry) => story.follow(entry),
                None => story.settle_segments(),
            }
        }
        while let Some((_, turn, index)) = turns.next_if(|(at, ..)| *at == moment) {
            story.turn(turn, index as u64, &lives[index], entry);
        }
        if moment == START {
            story.history.begin_here();
        }
    }
    story.conclude(&lives)
}

fn turns(lives: &[Life]) -> Vec<(Moment, Turn, usize)> {
    let mut turns = Vec::new();
    for (index, life) in lives.iter().enumerate() {
        let freed = life.freed.filter(|freed| *freed != life.born);
        let completed = life.completed.filter(|_| awaited(life).is_some());
        let own =
            [(Some(life.born), Turn::Begin), (freed, Turn::Free), (completed, Turn::Complete)];
        turns.extend(own.into_iter().filter_map(|(moment, turn)| Some((moment?, turn, index))));
    }
    turns.sort_unstable();
    turns
}

/// A free that does not complete at once awaits a fence, whose value is the moment at which it does.
fn awaited(life: &Life) -> Option<Point> {
    const NEVER: u64 = u32::MAX as u64;
    match (life.freed?, life.completed) {
        (freed, Some(completed)) if completed <= freed + 1 => None,
        (_, completed) => Some((0, completed.map_or(NEVER, |moment| moment as u64)).into()),
    }
}

impl Story<'_> {
    fn follow(&mut self, entry: &Entry) {
        match entry.act {
            Act::Reserve { .. } => self.reserve(entry.addresses.clone()),
            Act::Release { .. } => self.release(&entry.addresses),
            Act::OutOfMemory { device_free, stream } => {
                let capacity = device_free.map(|free| self.reserved_bytes().saturating_add(free));
                let site = entry.caller.site().unwrap_or(UNKNOWN_SITE);
                let failure = self.history.fail(self.now, entry.addresses.end, capacity, site);
                (failure.stack, failure.stream) = (entry.caller.stack, stream);
            }
            Act::Allocate | Act::RequestFree | Act::CompleteFree => {}
        }
    }

    fn turn(&mut self, turn: Turn, generation: u64, life: &Life, entry: Option<&Entry>) {
        let (history, now) = (&mut self.history, self.now);
        if turn == Turn::Begin {
            let bytes = life.addresses.end - life.addresses.start;
            let (block, caller) = (self.space.locate(&life.addresses), &life.caller);
            self.unplaced += u64::from(block.is_none() && bytes > 0);
            let site = caller.site().unwrap_or(UNKNOWN_SITE);
            let buffer = history.allocate(now, generation, bytes, MemoryKind::Device, block, site);
            (buffer.stack, buffer.is_dated) = (caller.stack, entry.is_some());
            caller.place.iter().for_each(|place| history.label(now, generation, &place.function));
        }
        if turn == Turn::Complete {
            awaited(life).into_iter().for_each(|fence| history.reach(now, fence));
        } else if turn == Turn::Free || life.freed == Some(life.born) {
            let site = entry.and_then(|entry| entry.caller.site());
            history.free(now, generation, awaited(life).as_slice(), site);
        }
    }

    fn reserve(&mut self, addresses: Range<u64>) {
        self.space.reserved.insert(addresses.clone());
        if let Some(memory) = self.space.locate(&addresses) {
            self.history.reserve(self.now, memory, MemoryKind::Device);
        }
    }

    fn release(&mut self, addresses: &Range<u64>) {
        if let Some(memory) = self.space.locate(addresses) {
            self.history.release(self.now, memory);
        }
        self.space.reserved.remove(addresses);
    }

    fn reserved_bytes(&self) -> u64 {
        self.history.levels.at(self.history.end).reserved
    }

    /// Events that are missing may have left other segments than the final ones.
    fn settle_segments(&mut self) {
        let segments = self.snapshot.segments.iter().map(|segment| segment.addresses.clone());
        let bytes = total(segments.clone().map(|addresses| addresses.end - addresses.start));
        if self.reserved_bytes() != bytes
            || joined(self.space.reserved.iter()) != joined(segments.clone())
        {
            self.space.clear().for_each(|segment| self.history.release(self.now, segment));
            segments.for_each(|addresses| self.reserve(addresses));
        }
    }

    fn conclude(self, lives: &[Life]) -> History {
        let Self { snapshot, mut history, mut space, unplaced, .. } = self;
        for segment in &snapshot.segments {
            let number = space.locate(&segment.addresses).map(|block| block.segment);
            history.reservations.extend(number.map(|number| (number, segment.reservation)));
        }
        let Snapshot { others, entries, is_cut_off, .. } = snapshot;
        let end = Some(entries.len() + 1);
        if *is_cut_off {
            history.note(if entries.is_empty() {
                "The snapshot is cut off; these are the segments before the cut."
            } else {
                "The snapshot is cut off; it shows the buffers of the events before the cut, and \
                 then jumps to its final state."
            });
        } else if entries.is_empty() {
            history.note("The snapshot has no history, so only its final state is known.");
        } else if lives.iter().any(|life| life.completed == end || Some(life.born) == end) {
            history.note("Events are missing before the end; the final state is exact.");
        } else if lives.iter().any(|life| life.born == START) {
            history.note("The events begin in mid-run; older buffers are shown from the start.");
        }
        for contradiction in contradictions(snapshot, unplaced) {
            history.note(format!(
                "The snapshot contradicts itself: {contradiction}; totals may be off."
            ));
        }
        if !others.is_empty() {
            history.note(format!("The file also has devices {others:?}; `--device` chooses one."));
        }
        if !is_cut_off {
            history.finish();
        }
        history
    }
}

fn contradictions(snapshot: &Snapshot, unplaced: u64) -> impl Iterator<Item = String> {
    let segments = || snapshot.segments.iter().map(|segment| segment.addresses.clone());
    let size = |addresses: Range<u64>| addresses.end - addresses.start;
    let overlap = total(segments().map(size)) > total(joined(segments()).into_iter().map(size));
    let (stated, is_whole) = (snapshot.contradictory_segments, !snapshot.is_cut_off);
    let faults = [
        (stated > 0).then(|| {
            format!("the blocks of {} do not add up to what is stated", count(stated, "segment"))
        }),
        overlap.then(|| "segments overlap".into()),
        (unplaced > 0 && is_whole)
            .then(|| format!("no segment has room for {}", count(unplaced, "buffer"))),
    ];
    faults.into_iter().flatten()
}
