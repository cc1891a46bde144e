//! A device's submissions, and what its fences and semaphores tell of them. Each queue is one timeline.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use rustc_hash::FxHashMap;

use crate::{
    event::{Event, Point},
    trace::Trace,
};

/// A program that spins would fill its trace.
const BETWEEN_POLLS: Duration = Duration::from_millis(1);
/// Of a semaphore that the host never asks after, so many signals are remembered.
const MOST_SIGNALS: usize = 1024;
/// Further queues are taken as the last.
const MOST_QUEUES: usize = 64;

/// Semaphores, each with its value.
pub type Semaphores = Vec<(u64, u64)>;

/// What one call submits.
#[derive(Default)]
pub struct Batch {
    pub commands: Vec<u64>,
    pub waits: Semaphores,
    pub signals: Semaphores,
    pub fence: u64,
}

#[derive(Default)]
pub struct Work {
    queues: Vec<Timeline>,
    fences: FxHashMap<u64, Point>,
    /// The values that are signalled and not known to be reached, in order.
    semaphores: FxHashMap<u64, VecDeque<(u64, Point)>>,
    /// Of command buffers: their own names, and the first label since each was begun.
    names: FxHashMap<u64, Arc<str>>,
    labels: FxHashMap<u64, Arc<str>>,
    waits_begun: u64,
    polled_at: Option<Instant>,
}

struct Timeline {
    queue: u64,
    submitted: u64,
    reached: u64,
}

impl Work {
    pub fn submit(&mut self, trace: &Trace, queue: u64, batch: Batch, call: &'static str) {
        let index = self.timeline_of(queue);
        self.queues[index].submitted += 1;
        let point = Point(index, self.queues[index].submitted);
        for (semaphore, value) in batch.waits {
            let fence = self.signal_of(semaphore, value).filter(|fence| fence.0 != index);
            fence
                .into_iter()
                .for_each(|fence| trace.push(Event::QueueWait { waiter: point, fence }));
        }
        for (semaphore, value) in batch.signals {
            let signals = self.semaphores.entry(semaphore).or_default();
            // A binary semaphore has only its last signal, whatever value the program leaves there.
            if signals.back().is_some_and(|last| last.0 >= value) {
                signals.clear();
            } else if signals.len() == MOST_SIGNALS {
                signals.pop_front();
            }
            signals.push_back((value, point));
        }
        if batch.fence != 0 {
            self.fences.insert(batch.fence, point);
        }
        let among =
            |known| batch.commands.iter().find_map(|commands| FxHashMap::get(known, commands));
        let name = among(&self.labels).or_else(|| among(&self.names));
        trace.push(Event::Submit(point, name.cloned(), call));
    }

    pub fn name(&mut self, commands: u64, name: &str) {
        match is_telling(name) {
            true => self.names.insert(commands, name.into()),
            false => self.names.remove(&commands),
        };
    }

    pub fn begin(&mut self, commands: u64) {
        self.labels.remove(&commands);
    }

    pub fn label(&mut self, commands: u64, label: &str) {
        if is_telling(label) {
            self.labels.entry(commands).or_insert_with(|| label.into());
        }
    }

    pub fn forget_fence(&mut self, fence: u64) {
        self.fences.remove(&fence);
    }

    pub fn forget_semaphore(&mut self, semaphore: u64) {
        self.semaphores.remove(&semaphore);
    }

    /// Like those that follow, it gives only work that is not known to be done.
    pub fn of_fence(&self, fence: u64) -> Option<Point> {
        self.fences.get(&fence).copied().filter(|point| self.is_pending(point))
    }

    /// The first submission that takes `semaphore` to `value`.
    pub fn signal_of(&self, semaphore: u64, value: u64) -> Option<Point> {
        let signals = self.semaphores.get(&semaphore)?;
        let signal = signals.get(signals.partition_point(|signal| signal.0 < value))?;
        // The host, or a signal that is forgotten, may have given an earlier value.
        let is_this = signal.0 == value || signals.front().is_some_and(|first| first.0 < value);
        Some(signal.1).filter(|point| is_this && self.is_pending(point))
    }

    /// The last submission of `queue`, or of each.
    pub fn last_of(&self, queue: Option<u64>) -> Vec<Point> {
        let queues = self
            .queues
            .iter()
            .enumerate()
            .filter(|(_, it)| queue.is_none_or(|queue| it.queue == queue));
        queues
            .map(|(index, it)| Point(index, it.submitted))
            .filter(|it| self.is_pending(it))
            .collect()
    }

    pub fn reach(&mut self, trace: &Trace, point: Point) {
        if self.is_pending(&point) {
            self.queues[point.0].reached = point.1;
            trace.push(Event::Reach(point));
        }
    }

    /// The host has seen `semaphore` at `value`. Returns the next work that signals it.
    pub fn see(&mut self, trace: &Trace, semaphore: u64, value: u64) -> Option<Point> {
        let signals = self.semaphores.get_mut(&semaphore)?;
        let last = signals.drain(..signals.partition_point(|signal| signal.0 <= value)).next_back();
        let next = signals.front().map(|signal| signal.1);
        last.into_iter().for_each(|signal| self.reach(trace, signal.1));
        next.filter(|point| self.is_pending(point))
    }

    pub fn is_poll_due(&mut self) -> bool {
        let now = Instant::now();
        let is_due = self.polled_at.is_none_or(|last| now - last >= BETWEEN_POLLS);
        self.polled_at = if is_due { Some(now) } else { self.polled_at };
        is_due
    }

    pub fn next_wait(&mut self) -> u64 {
        self.waits_begun += 1;
        self.waits_begun
    }

    fn is_pending(&self, point: &Point) -> bool {
        point.1 > self.queues[point.0].reached
    }

    fn timeline_of(&mut self, queue: u64) -> usize {
        self.queues.iter().position(|it| it.queue == queue).unwrap_or_else(|| {
            if self.queues.len() < MOST_QUEUES {
                self.queues.push(Timeline { queue, submitted: 0, reached: 0 });
            }
            self.queues.len() - 1
        })
    }
}

/// wgpu puts its own command buffers before the application's.
fn is_telling(name: &str) -> bool {
    !name.is_empty() && !name.starts_with("(wgpu internal)")
}
