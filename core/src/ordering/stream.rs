//! One of the backend's streams, with its timeline and its staging. Queues run on streams.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use super::{
    downloads::Downloads,
    staging::{Chunk, PIECE, Uploads},
};
#[cfg(doc)]
use crate::backend::Backend;
use crate::{
    backend::{Driver, Fence, Mark, Signal, Stage, Start, Stream, Timeline},
    foreign::{Mutex, MutexGuard},
    trace::Verb,
    values::{Frontier, Patience, Point, Result, StreamId},
};

/// The most submissions that a stream has in flight. The next waits until half of them are done.
const MOST_IN_FLIGHT: u64 = 32_768;

/// Small writes are so little work that this many fill a batch as much as one launch does.
const WRITES_TO_A_SUBMISSION: u32 = 8;

pub(crate) struct StreamCore {
    pub id: StreamId,
    /// It is the application's, and serves no other queue.
    pub adopted: bool,
    pub timeline: &'static Timeline,
    pub launches: AtomicU64,
    /// New work waits for this value, because read-backs are over their limit.
    throttle: AtomicU64,
    state: Mutex<StreamState>,
    pub downloads: Arc<Mutex<Downloads>>,
    _signal: Signal,
}

// The backend's stream is first, so that it finishes before its staging goes.
pub(crate) struct StreamState {
    pub backend: Box<dyn Stream>,
    /// What it has been told to wait for, and so need not be told again.
    pub waited: Frontier,
    unflushed: u32,
    pub uploads: Uploads,
    pub scratch: Option<Chunk>,
}

/// The right to submit to a stream. It is taken before any allocation's lock.
pub(crate) struct LockedStream<'a> {
    driver: &'a Driver,
    stream: &'a StreamCore,
    pub state: MutexGuard<'a, StreamState>,
}

impl StreamCore {
    pub fn new(backend: Box<dyn Stream>, signal: Signal, adopted: bool) -> Self {
        let (waited, unflushed, scratch) = Default::default();
        Self {
            id: signal.stream(),
            adopted,
            timeline: signal.timeline(),
            launches: AtomicU64::new(0),
            throttle: AtomicU64::new(0),
            state: Mutex::new(StreamState {
                backend,
                waited,
                unflushed,
                uploads: Uploads::new(),
                scratch,
            }),
            downloads: Arc::new(Mutex::new(Downloads::new(signal.timeline()))),
            _signal: signal,
        }
    }

    /// The queues on this stream. The device's first queue counts even while nobody holds it.
    pub fn queue_count(self: &Arc<Self>) -> usize {
        Arc::strong_count(self) - usize::from(self.id != StreamId::FIRST)
    }

    #[inline]
    pub fn fence(&self, value: u64) -> Fence {
        Fence { timeline: self.timeline, value }
    }

    #[inline]
    pub fn latest_fence(&self) -> Fence {
        self.fence(self.timeline.submitted())
    }

    pub fn is_idle(&self) -> bool {
        self.timeline.is_done(self.timeline.submitted())
    }

    #[inline]
    pub fn lock<'a>(&'a self, driver: &'a Driver) -> LockedStream<'a> {
        LockedStream { driver, stream: self, state: self.state.lock() }
    }

    /// Has the work so far started.
    pub fn flush(&self, driver: &Driver, patience: Patience) -> Result<()> {
        driver.health.check()?;
        self.lock(driver).flush(patience, false)?;
        if patience == Patience::MayWait {
            driver.backend.start();
        }
        driver.health.check()
    }

    /// A read-back is about to go over the limit.
    pub fn throttle_downloads(&self) {
        self.throttle.fetch_max(self.downloads.lock().throttle(), Ordering::Relaxed);
    }

    /// Gives up on pieces of a read-back. What they have over the limit goes as soon as they are done.
    pub fn abandon_downloads(&self, values: VecDeque<u64>, was_overtaken: bool) {
        struct Sweep(Arc<Mutex<Downloads>>);
        impl Drop for Sweep {
            fn drop(&mut self) {
                self.0.lock().sweep();
            }
        }
        let Some(&last) = values.back() else { return };
        if self.downloads.lock().abandon(values, was_overtaken) {
            self.timeline.keep_until(last, Arc::new(Sweep(self.downloads.clone())));
        }
    }

    /// Has the work so far started, and releases the staging that no work uses.
    pub fn trim(&self, driver: &Driver) {
        let mut locked = self.lock(driver);
        // A failure is reported to whoever waits for the work.
        drop(locked.flush(Patience::NeverWaits, false));
        let passed =
            if driver.health.is_lost() { u64::MAX } else { self.timeline.passed(Stage::Done) };
        locked.state.uploads.close();
        locked.state.uploads.chunks.trim(|value| value <= passed);
        locked.state.scratch.take_if(|scratch| scratch.busy_until <= passed);
        drop(locked);
        self.downloads.lock().trim(passed);
        self.timeline.drop_kept_if_lost();
    }
}

impl LockedStream<'_> {
    #[inline]
    fn mark(&self) -> Mark {
        let (value, launches) =
            (self.stream.timeline.submitted(), self.stream.launches.load(Ordering::Relaxed));
        Mark { value, launches, is_routine: false, start: Start::InBackground }
    }

    /// If it may wait, the caller goes on to [`Backend::start`] once it has unlocked.
    fn flush(&mut self, patience: Patience, is_routine: bool) -> Result<()> {
        self.driver.health.check()?;
        self.state.unflushed = 0;
        self.state.uploads.unflushed_bytes = 0;
        // Even if the device is ahead, so that its pace does not decide which chunks a loop needs.
        self.state.uploads.close();
        let start =
            if patience == Patience::MayWait { Start::ByCaller } else { Start::InBackground };
        let mark = Mark { is_routine, start, ..self.mark() };
        if !self.stream.timeline.is_flushed(mark.value) {
            self.driver.counters.flushes.increment();
            self.state.backend.flush(mark).map_err(|fault| self.driver.explain(fault))?;
            self.stream.timeline.set_flushed(mark.value);
        }
        Ok(())
    }

    /// Where the next submission ends. One of many `commands` takes as many values, so that the limit
    /// on work in flight counts them.
    #[inline]
    pub fn next_point(&self, commands: u32) -> Point {
        let values = u64::from(commands).clamp(1, MOST_IN_FLIGHT / 8);
        Point::new(self.stream.id, self.stream.timeline.submitted() + values)
    }

    /// Ends a submission, whose point has been [published](Timeline::set_submitted).
    #[inline]
    pub fn commit(&mut self) {
        let mark = self.mark();
        self.state.backend.commit(mark);
    }

    /// Counts a submission towards the batch, and flushes that if it is full. Returns whether it has.
    #[inline]
    pub fn flush_if_full(&mut self, verb: Verb, commands: u32, patience: Patience) -> Result<bool> {
        let weight = if verb == Verb::Write { 1 } else { WRITES_TO_A_SUBMISSION };
        self.state.unflushed = self.state.unflushed.saturating_add(commands.saturating_mul(weight));
        let batch_is_full = self.driver.rules.batch_size.is_some_and(|size| {
            self.state.unflushed / WRITES_TO_A_SUBMISSION >= size || self.state.backend.is_full()
        });
        if batch_is_full || self.state.uploads.unflushed_bytes >= PIECE {
            return self.flush(patience, batch_is_full).map(|()| true);
        }
        Ok(false)
    }

    /// A new point that follows whatever other code has put on the stream.
    pub fn pass_foreign_work(&mut self) -> Point {
        let point = self.next_point(1);
        self.stream.timeline.set_submitted(point.value());
        self.commit();
        point
    }

    /// The work that must be done before the stream takes more.
    #[inline]
    pub fn backlog(&mut self) -> Option<Fence> {
        let (timeline, throttle) =
            (self.stream.timeline, self.stream.throttle.load(Ordering::Relaxed));
        let done = timeline.passed(Stage::Done);
        let in_flight = timeline.submitted() - done;
        if in_flight < MOST_IN_FLIGHT / 2 && throttle <= done {
            return None;
        }
        let needed = self.older_half()?;
        let needed = if in_flight < MOST_IN_FLIGHT { throttle } else { needed.max(throttle) };
        (needed > done).then(|| self.stream.fence(needed))
    }

    /// The end of the older half of a full backlog. It is flushed early, so that a wait for it leaves
    /// the device the newer half to go on with. `None` if the driver will not tell of it.
    #[cold]
    fn older_half(&mut self) -> Option<u64> {
        let end = self.stream.timeline.submitted().saturating_sub(MOST_IN_FLIGHT / 2);
        if !self.stream.timeline.is_flushed(end) {
            self.flush(Patience::NeverWaits, true).ok()?;
        }
        Some(end)
    }

    /// Makes sure that the next submission can stage `bytes`, or returns the work to wait for first.
    pub fn make_upload_room(&mut self, bytes: u64) -> Result<Option<Fence>> {
        let needed = self.state.uploads.make_room(bytes, self.driver, self.stream.timeline)?;
        Ok(needed.map(|value| self.stream.fence(value)))
    }
}
