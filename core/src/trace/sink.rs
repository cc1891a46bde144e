//! The events of one trace that are yet to be written, in bounded memory.

use std::{
    sync::{Arc, OnceLock},
    thread::{self, ThreadId},
    time::Duration,
};

use web_time::Instant;

use super::event::{Event, Record};
use crate::{
    foreign::{self, Condvar, Mutex},
    values::Result,
};

/// From this many unwritten events on, the [`Overflow`] rule applies.
const BACKLOG: usize = 32_768;
/// The longest that an event waits before it is written, and so the most that a crash loses.
const LATENCY: Duration = Duration::from_millis(20);

/// What happens when the output falls behind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Overflow {
    /// The program waits, and the trace is whole.
    Wait,
    /// Events are dropped, and the trace has a [gap](Event::Gap).
    Skip,
}

pub(super) enum Writer {
    Thread(ThreadId),
    /// Where there are no threads: writes what is there.
    Inline(Box<dyn Fn(&Sink) + Send + Sync>),
}

pub(super) struct Sink {
    pub began: Instant,
    pub overflow: Overflow,
    pub writer: OnceLock<Writer>,
    unwritten: Mutex<Unwritten>,
    changed: Condvar,
}

#[derive(Default)]
struct Unwritten {
    records: Vec<Record>,
    /// How many of the records state the past, and do not count towards the backlog.
    restated: usize,
    lost: u64,
    is_closed: bool,
    /// Set once the writer has ended: why it did so early, if it did.
    outcome: Option<Result<(), String>>,
}

/// What follows some records.
#[derive(PartialEq, Eq)]
pub(super) enum Sequel {
    More,
    Gap,
    End,
}

impl Unwritten {
    fn backlog(&self) -> usize {
        self.records.len() - self.restated
    }
}

impl Sink {
    pub fn new(overflow: Overflow) -> Arc<Self> {
        let (writer, unwritten, changed) = Default::default();
        Arc::new(Self { began: Instant::now(), overflow, writer, unwritten, changed })
    }

    fn stamp(&self, event: Event) -> Record {
        Record(self.began.elapsed().as_nanos() as u64, event)
    }

    /// Adds the events that rebuild the present, after the gap if there is one. Returns whether
    /// this begins the trace.
    pub fn restate(self: &Arc<Self>, events: impl Iterator<Item = Event>) -> bool {
        let unwritten = &mut *self.unwritten.lock();
        if unwritten.is_closed {
            return false;
        }
        let lost = std::mem::take(&mut unwritten.lost);
        let Record(now, gap) = self.stamp(Event::Gap { lost });
        let events = (lost > 0).then_some(gap).into_iter().chain(events);
        unwritten.records.extend(events.map(|event| Record(now, event)));
        unwritten.restated = unwritten.records.len();
        self.write_if_inline();
        lost == 0
    }

    pub fn push(self: &Arc<Self>, event: Event) {
        let mut unwritten = self.unwritten.lock();
        let is_full = unwritten.backlog() >= BACKLOG;
        if unwritten.lost > 0 || (is_full && self.overflow == Overflow::Skip) {
            unwritten.lost += 1;
        } else if !unwritten.is_closed {
            // The output may be waiting for that very fence.
            if is_full && !event.is_completion() {
                let sink = self.clone();
                foreign::run(move || sink.wait_for_writer(|it| it.backlog() >= BACKLOG));
            }
            unwritten.records.push(self.stamp(event));
            if unwritten.backlog() == BACKLOG / 4 {
                self.changed.notify_all();
            }
            self.write_if_inline();
        }
    }

    fn write_if_inline(self: &Arc<Self>) {
        if let Some(Writer::Inline(_)) = self.writer.get() {
            let sink = self.clone();
            foreign::run(move || {
                if let Some(Writer::Inline(write)) = sink.writer.get() {
                    write(&sink);
                }
            });
        }
    }

    /// The output may call Tenure, and then cannot wait for itself.
    fn wait_for_writer(&self, is_behind: fn(&Unwritten) -> bool) {
        if matches!(self.writer.get(), Some(Writer::Thread(id)) if *id != thread::current().id()) {
            let is_behind = |it: &Unwritten| it.outcome.is_none() && is_behind(it);
            self.changed.wait_while(&mut self.unwritten.lock(), is_behind);
        }
    }

    /// Ends the trace, and unless it is a viewer's, waits until it is written. `Err` is why it
    /// stopped early.
    pub fn close(self: &Arc<Self>) -> Result<(), String> {
        let mut unwritten = self.unwritten.lock();
        if !std::mem::replace(&mut unwritten.is_closed, true) {
            let gap = (unwritten.lost > 0).then_some(Event::Gap { lost: unwritten.lost });
            unwritten.records.extend(gap.into_iter().chain([Event::End]).map(|it| self.stamp(it)));
            self.write_if_inline();
        }
        drop(unwritten);
        self.changed.notify_all();
        if self.overflow == Overflow::Wait {
            self.wait_for_writer(|_| true);
        }
        self.unwritten.lock().outcome.clone().unwrap_or(Ok(()))
    }

    /// Waits until there is enough to write, or it is time to.
    pub fn wait_for_records(&self) {
        let mut unwritten = self.unwritten.lock();
        if !unwritten.is_closed && unwritten.records.len() < BACKLOG / 4 {
            self.changed.wait(&mut unwritten, Some(LATENCY));
        }
    }

    /// Swaps the unwritten records for `records`, which is empty.
    pub fn take(&self, records: &mut Vec<Record>) -> Sequel {
        let mut unwritten = self.unwritten.lock();
        std::mem::swap(records, &mut unwritten.records);
        unwritten.restated = 0;
        self.changed.notify_all();
        match (unwritten.is_closed, unwritten.lost) {
            (true, _) => Sequel::End,
            (false, 0) => Sequel::More,
            (false, _) => Sequel::Gap,
        }
    }

    /// The writer has ended.
    pub fn finish(&self, outcome: Result<(), String>) {
        let outcome = Some(outcome);
        *self.unwritten.lock() = Unwritten { is_closed: true, outcome, ..Unwritten::default() };
        self.changed.notify_all();
    }
}
