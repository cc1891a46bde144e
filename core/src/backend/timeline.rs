//! How far a stream has got, and who waits for it.
//!
//! A [`Fence`](crate::Fence) is `Copy`, so it cannot count references to its timeline. Timelines
//! are therefore never freed: when a device closes, the next one takes them over and counts on
//! from where they stand, which leaves old fences reached. A lost device keeps its timelines.

use std::{
    cell::Cell,
    collections::{BTreeMap, VecDeque},
    sync::{
        Arc, LazyLock, OnceLock, Weak,
        atomic::{AtomicU32, AtomicU64, Ordering},
    },
    task::Waker,
    thread::{self, Thread},
};

use super::{fault::Object, polls::Polls};
use crate::{
    foreign::{self, Foreign, Mutex, is_reserved_thread},
    trace::{Ongoing, Recorder, WaitReason},
    values::{
        CAN_BLOCK, Caller, Deadline, Error, FORKED, Patience, Point, Process, Result, StreamId,
    },
};

static SPARE: Mutex<Vec<&'static Timeline>> = Mutex::new(Vec::new());

thread_local! {
    /// This thread is running release callbacks, which holds fences back.
    static IS_RELEASING: Cell<bool> = const { Cell::new(false) };
}

/// The device that a timeline belongs to, as a fence needs it.
pub(crate) trait Owner: Send + Sync {
    fn name(&self) -> Arc<str>;

    /// Has the work of a stream started.
    fn flush(&self, stream: StreamId, patience: Patience) -> Result<()>;

    /// Leaves evidence of a wait, for as long as the result lives.
    fn note_wait(&self, fence: Point, reason: WaitReason, caller: Caller) -> Ongoing;

    /// Lets the backend use the thread that is about to block.
    fn before_blocking(&self, fence: Point, deadline: Option<Deadline>) -> Result<()>;

    /// The error for memory that the driver has refused after it seemed to give it.
    fn out_of_memory_late(&self, bytes: u64) -> Error;
}

/// A value is passed in two stages.
#[derive(Clone, Copy)]
pub(crate) enum Stage {
    /// The work is done. That never waits for the application's code.
    Done,
    /// What was kept for the work has been dropped too, and so its release callbacks have run.
    Reached,
}

impl Stage {
    /// What a fence means to the application. A release callback cannot wait for its own end,
    /// and nor can a thread that it may be waiting for.
    pub fn for_application() -> Self {
        if IS_RELEASING.get() || is_reserved_thread() { Self::Done } else { Self::Reached }
    }
}

/// Runs release callbacks.
pub(super) fn as_releaser(release: impl FnOnce()) {
    let was_releasing = IS_RELEASING.replace(true);
    foreign::contain(release);
    IS_RELEASING.set(was_releasing);
}

pub(crate) enum Waiter {
    Thread(Thread),
    Task(Foreign<Waker>),
}

/// A value, and a number that keeps those with one value in order.
type Key = (u64, u64);

#[derive(Default)]
pub(crate) struct Timeline {
    /// Values up to this belong to devices that have closed.
    inherited: AtomicU64,
    /// The [`Process`] that its device was opened in.
    process: AtomicU32,
    submitted: AtomicU64,
    flushed: AtomicU64,
    /// By [`Stage`]. They change only with `waiting` locked.
    passed: [AtomicU64; 2],
    launches_done: AtomicU64,
    failure: OnceLock<Error>,
    owner: Mutex<Option<(Weak<dyn Owner>, StreamId)>>,
    waiting: Mutex<Waiting>,
    polls: Mutex<Option<Polls>>,
}

#[derive(Default)]
struct Waiting {
    keys: u64,
    /// By [`Stage`].
    waiters: [BTreeMap<Key, Waiter>; 2],
    kept: BTreeMap<Key, Object>,
    /// Values of this timeline, each with the work on another that it follows.
    follows: VecDeque<(u64, &'static Timeline, u64)>,
    /// A call to [`Timeline::release`] is due or under way.
    is_releasing: bool,
}

impl Waiting {
    fn key(&mut self, value: u64) -> Key {
        self.keys += 1;
        (value, self.keys)
    }
}

/// The tasks that a change has made ready.
pub(super) type Wakers = Vec<Foreign<Waker>>;

/// A waiter's place on a timeline, which it gives up when this is dropped.
pub(crate) struct Registration {
    timeline: &'static Timeline,
    stage: Stage,
    key: Key,
}

impl Timeline {
    pub(super) fn take_over(
        owner: Weak<dyn Owner>,
        stream: StreamId,
        recorder: Arc<Recorder>,
    ) -> &'static Self {
        let timeline = SPARE.lock().pop().unwrap_or_else(|| Box::leak(Box::default()));
        timeline.inherited.store(timeline.submitted(), Ordering::Relaxed);
        timeline.process.store(Process::current().0, Ordering::Relaxed);
        timeline.launches_done.store(0, Ordering::Relaxed);
        *timeline.owner.lock() = Some((owner, stream));
        *timeline.polls.lock() = Some(Polls::new(recorder, stream));
        timeline
    }

    /// That of work which has been captured, and which nothing can wait for.
    pub(super) fn of_captures() -> &'static Self {
        static CAPTURES: LazyLock<Timeline> = LazyLock::new(|| Timeline {
            failure: Error::InCapture { what: "a wait for captured work" }.into(),
            ..Timeline::default()
        });
        &CAPTURES
    }

    /// Its stream has closed.
    pub(super) fn give_up(&'static self) {
        self.drop_kept_if_lost();
        *self.owner.lock() = None;
        *self.polls.lock() = None;
        if self.failure.get().is_none() {
            SPARE.lock().push(self);
        }
    }

    /// The device, while it is open, and this timeline's stream there.
    pub fn owner(&self) -> Option<(Arc<dyn Owner>, StreamId)> {
        let owner = self.is_in_this_process().then(|| self.owner.lock())?;
        owner.as_ref().and_then(|(device, stream)| Some((device.upgrade()?, *stream)))
    }

    /// The program has found that `value` is not reached, and `awaits` it or will ask again.
    pub fn note_poll(&self, value: u64, awaits: bool, caller: Caller) {
        if self.is_in_this_process() {
            self.polls.lock().iter_mut().for_each(|polls| polls.note(value, awaits, caller));
        }
    }

    fn is_in_this_process(&self) -> bool {
        Process(self.process.load(Ordering::Relaxed)).is_current()
    }

    #[inline]
    pub fn submitted(&self) -> u64 {
        self.submitted.load(Ordering::Acquire)
    }

    #[inline]
    pub fn set_submitted(&self, value: u64) {
        self.submitted.store(value, Ordering::Release);
    }

    pub fn is_flushed(&self, value: u64) -> bool {
        value <= self.flushed.load(Ordering::Acquire) || self.is_done(value)
    }

    pub fn set_flushed(&self, value: u64) {
        self.flushed.store(value, Ordering::Release);
    }

    #[inline]
    pub fn passed(&self, stage: Stage) -> u64 {
        self.passed[stage as usize].load(Ordering::Acquire)
    }

    #[inline]
    pub fn is_done(&self, value: u64) -> bool {
        value <= self.passed(Stage::Done)
    }

    pub fn launches_done(&self) -> u64 {
        self.launches_done.load(Ordering::Relaxed)
    }

    /// Whether `value` has passed `stage`, or the loss of its device.
    pub fn test(&self, value: u64, stage: Stage) -> Result<bool> {
        match self.failure.get() {
            Some(loss) if value > self.inherited.load(Ordering::Relaxed) => Err(loss.clone()),
            _ if value <= self.passed(stage) => Ok(true),
            _ if self.is_in_this_process() => Ok(false),
            _ => {
                Err(Error::DeviceLost { device: "the fence's device".into(), cause: FORKED.into() })
            }
        }
    }

    /// Has `waiter` woken once [`test`](Self::test) stops giving `false`. `None` if it has already.
    pub fn register(
        &'static self,
        value: u64,
        stage: Stage,
        waiter: Waiter,
    ) -> Option<Registration> {
        let mut waiting = self.is_in_this_process().then(|| self.waiting.lock())?;
        let key = matches!(self.test(value, stage), Ok(false)).then(|| waiting.key(value))?;
        waiting.waiters[stage as usize].insert(key, waiter);
        Some(Registration { timeline: self, stage, key })
    }

    /// Blocks on work that has been started.
    pub fn sleep(
        &'static self,
        value: u64,
        stage: Stage,
        deadline: Option<Deadline>,
    ) -> Result<()> {
        let _place = self.register(value, stage, Waiter::Thread(thread::current()));
        while !self.test(value, stage)? {
            match deadline {
                Some(deadline) => thread::park_timeout(deadline.remaining()?),
                None => thread::park(),
            }
        }
        Ok(())
    }

    /// The work at `value` follows that at `theirs`, and so is reached after its release callbacks too.
    pub fn follow(&self, value: u64, other: &'static Self, theirs: u64) {
        if CAN_BLOCK && theirs > other.passed(Stage::Reached) {
            self.waiting.lock().follows.push_back((value, other, theirs));
        }
    }

    /// Whether the work at `value` is done, and its release callbacks are not.
    fn is_releasing(&self, value: u64) -> bool {
        self.is_done(value) && matches!(self.test(value, Stage::Reached), Ok(false))
    }

    /// Keeps `object` until the work up to `value` is done, or its device is lost.
    pub fn keep_until(&self, value: u64, object: Object) {
        let mut waiting = self.waiting.lock();
        if !self.is_done(value) && self.failure.get().is_none() {
            let key = waiting.key(value);
            waiting.kept.insert(key, object);
        }
    }

    pub fn drop_kept_if_lost(&self) {
        if self.failure.get().is_some() {
            let _kept = std::mem::take(&mut self.waiting.lock().kept);
        }
    }

    /// The work up to `value` is done. Also returns whether to call [`release`](Self::release).
    pub(super) fn advance(&self, value: u64, launches: u64) -> (Wakers, bool) {
        let (waiting, mut wakers) = (&mut *self.waiting.lock(), Wakers::new());
        self.launches_done.fetch_max(launches, Ordering::Relaxed);
        self.pass(waiting, Stage::Done, value, &mut wakers);
        let must_release = !waiting.is_releasing && self.pass_released(waiting, &mut wakers);
        (wakers, must_release)
    }

    /// Drops what was kept for work that is done, in order, and lets each fence be reached after its own.
    pub(super) fn release(&self, wake: impl Fn(Wakers)) {
        loop {
            let (mut waiting, mut wakers) = (self.waiting.lock(), Wakers::new());
            let is_due = self.pass_released(&mut waiting, &mut wakers);
            let next = self.passed(Stage::Reached) + 1;
            let followed = waiting.follows.pop_front_if(|(value, ..)| is_due && *value == next);
            let due = (is_due && followed.is_none()).then(|| waiting.kept.pop_first()).flatten();
            drop(waiting);
            wake(wakers);
            match followed {
                Some((_, other, theirs)) => drop(other.sleep(theirs, Stage::Reached, None)),
                None if due.is_none() => return,
                None => {}
            }
        }
    }

    /// Returns whether something that is kept, here or for work that is followed, stands in the way
    /// of going further.
    fn pass_released(&self, waiting: &mut Waiting, wakers: &mut Wakers) -> bool {
        let done = self.passed(Stage::Done);
        let is_past = |(value, other, theirs): &mut (u64, &Self, u64)| {
            *value <= done && !other.is_releasing(*theirs)
        };
        while waiting.follows.pop_front_if(is_past).is_some() {}
        let first_kept = waiting.kept.first_key_value().map_or(u64::MAX, |((value, _), _)| *value);
        let obstacle =
            waiting.follows.front().map_or(first_kept, |(value, ..)| first_kept.min(*value));
        self.pass(waiting, Stage::Reached, done.min(obstacle - 1), wakers);
        waiting.is_releasing = obstacle <= done;
        waiting.is_releasing
    }

    fn pass(&self, waiting: &mut Waiting, stage: Stage, value: u64, wakers: &mut Wakers) {
        self.passed[stage as usize].fetch_max(value, Ordering::AcqRel);
        wake_up_to(value, &mut waiting.waiters[stage as usize], wakers);
    }

    pub(super) fn fail(&self, loss: &Error) -> Wakers {
        let (mut waiting, mut wakers) = (self.waiting.lock(), Wakers::new());
        self.failure.get_or_init(|| loss.clone());
        waiting.waiters.iter_mut().for_each(|waiters| wake_up_to(u64::MAX, waiters, &mut wakers));
        wakers
    }
}

fn wake_up_to(value: u64, waiters: &mut BTreeMap<Key, Waiter>, wakers: &mut Wakers) {
    while let Some(first) = waiters.first_entry().filter(|first| first.key().0 <= value) {
        match first.remove() {
            Waiter::Thread(thread) => thread.unpark(),
            Waiter::Task(waker) => wakers.push(waker),
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if self.timeline.is_in_this_process() {
            self.timeline.waiting.lock().waiters[self.stage as usize].remove(&self.key);
        }
    }
}
