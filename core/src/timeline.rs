//! How far a stream has got.
//!
//! A [`Fence`](crate::Fence) is `Copy`, so it cannot count references to its timeline. Timelines
//! are therefore never freed: when a device closes, the next one takes them over and counts on
//! from where they stand, which leaves old fences reached. A lost device keeps its timelines.

use std::sync::{
    Arc, OnceLock, Weak,
    atomic::{AtomicU32, AtomicU64, Ordering},
};

use event_listener::EventListener;
use parking_lot::Mutex;

use crate::{
    Error, Result,
    backend::{Fault, Object},
    device::DeviceCore,
    health::Health,
    point::Point,
    process::{FORKED, Process},
    trace::Event,
};

static SPARE: Mutex<Vec<&'static Timeline>> = Mutex::new(Vec::new());

#[derive(Default)]
pub(crate) struct Timeline {
    /// Values up to this belong to devices that have closed.
    inherited: AtomicU64,
    /// The [`Process`] that its device was opened in.
    process: AtomicU32,
    submitted: AtomicU64,
    flushed: AtomicU64,
    /// Set just before `reached`, so that whoever sees a fence reached finds `kept` dropped.
    done: AtomicU64,
    reached: AtomicU64,
    launches_done: AtomicU64,
    failure: OnceLock<Error>,
    changed: event_listener::Event,
    owner: Mutex<(Weak<DeviceCore>, usize)>,
    /// Objects to keep until a value is reached.
    kept: Mutex<Vec<(u64, Object)>>,
}

impl Timeline {
    pub fn submitted(&self) -> u64 {
        self.submitted.load(Ordering::Acquire)
    }

    pub fn set_submitted(&self, value: u64) {
        self.submitted.store(value, Ordering::Release);
    }

    pub fn is_flushed(&self, value: u64) -> bool {
        value <= self.flushed.load(Ordering::Acquire) || self.has_reached(value)
    }

    pub fn set_flushed(&self, value: u64) {
        self.flushed.store(value, Ordering::Release);
    }

    #[inline]
    pub fn has_reached(&self, value: u64) -> bool {
        value <= self.reached.load(Ordering::Acquire)
    }

    pub fn launches_done(&self) -> u64 {
        self.launches_done.load(Ordering::Relaxed)
    }

    /// Whether `value` is reached, or the loss of its device.
    pub fn test(&self, value: u64) -> Result<bool> {
        match self.failure.get() {
            Some(loss) if value > self.inherited.load(Ordering::Relaxed) => Err(loss.clone()),
            _ if self.has_reached(value) => Ok(true),
            _ if Process(self.process.load(Ordering::Relaxed)).is_current() => Ok(false),
            _ => {
                Err(Error::DeviceLost { device: "the fence's device".into(), cause: FORKED.into() })
            }
        }
    }

    pub fn listen(&self) -> EventListener {
        self.changed.listen()
    }

    pub fn fail(&self, loss: &Error) {
        self.failure.get_or_init(|| loss.clone());
        self.changed.notify(usize::MAX);
    }

    /// Keeps `object` until `value` is reached, or its device is lost.
    pub fn keep_until(&self, value: u64, object: Object) {
        let mut kept = self.kept.lock();
        if value > self.done.load(Ordering::Acquire) {
            kept.push((value, object));
        }
        drop(kept);
        self.drop_kept_if_lost();
    }

    /// Otherwise it is for [`Signal::reach`] to drop them: a fence must not be reached while
    /// another thread is still in a destructor.
    pub fn drop_kept_if_lost(&self) {
        if self.failure.get().is_some() {
            self.drop_kept();
        }
    }

    fn drop_kept(&self) {
        let passed = |(value, _): &mut (u64, _)| {
            *value <= self.done.load(Ordering::Acquire) || self.failure.get().is_some()
        };
        // Dropped after the lock, because their destructors are the application's.
        let _passed: Vec<_> = self.kept.lock().extract_if(.., passed).collect();
    }

    /// The device, while it is open, and this timeline's number there.
    pub fn owner(&self) -> Option<(Arc<DeviceCore>, usize)> {
        let owner = self.owner.lock();
        Some((owner.0.upgrade()?, owner.1))
    }
}

/// The end of a submission, for a backend to hand to [`Signal::reach`].
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub(crate) value: u64,
    pub(crate) launches: u64,
    pub(crate) is_routine: bool,
}

impl Mark {
    /// Whether it is flushed only because its batch is full, so that probably nobody waits for it.
    pub fn is_routine(self) -> bool {
        self.is_routine
    }

    /// Whether `fence`, which is of the same stream, is reached once this is.
    pub fn covers(self, fence: crate::Fence) -> bool {
        self.value >= fence.value
    }
}

/// How a stream reports to core, from any thread.
#[derive(Clone)]
pub struct Signal(Arc<Tenancy>);

/// One stream's use of a timeline.
struct Tenancy {
    timeline: &'static Timeline,
    number: usize,
    health: Arc<Health>,
}

impl Signal {
    pub(crate) fn new(device: &Arc<DeviceCore>, number: usize) -> Self {
        let timeline = SPARE.lock().pop().unwrap_or_else(|| Box::leak(Box::default()));
        timeline.inherited.store(timeline.submitted(), Ordering::Relaxed);
        timeline.process.store(Process::current().0, Ordering::Relaxed);
        timeline.launches_done.store(0, Ordering::Relaxed);
        *timeline.owner.lock() = (Arc::downgrade(device), number);
        device.health.watch(timeline);
        Self(Arc::new(Tenancy { timeline, number, health: device.health.clone() }))
    }

    pub(crate) fn timeline(&self) -> &'static Timeline {
        self.0.timeline
    }

    /// The stream's number within its device, from 0.
    pub fn number(&self) -> usize {
        self.0.number
    }

    /// The stream's work up to `mark` is done, and the host can see its effects. This runs the
    /// application's wakers and destructors, so it must not be called from within a [`Stream`](crate::backend::Stream)'s methods.
    pub fn reach(&self, mark: Mark) {
        let Tenancy { timeline, number, health } = &*self.0;
        if health.is_lost() || timeline.has_reached(mark.value) {
            return;
        }
        health.recorder.emit(|| Event::Reach { fence: Point::new(*number, mark.value) });
        timeline.launches_done.fetch_max(mark.launches, Ordering::Relaxed);
        timeline.done.fetch_max(mark.value, Ordering::AcqRel);
        timeline.drop_kept();
        timeline.reached.fetch_max(mark.value, Ordering::AcqRel);
        timeline.changed.notify(usize::MAX);
    }

    /// The device is of no more use.
    pub fn lose(&self, cause: &str) {
        self.0.health.lose(cause);
    }

    /// A call that seemed to succeed has failed, and later work may have been dropped with it. The
    /// device is lost, with that call's error. `bytes` is the memory that the call asked for.
    pub fn fail_late(&self, fault: Fault, bytes: u64) {
        let Tenancy { timeline, health, .. } = &*self.0;
        if health.is_lost() {
            return;
        }
        match (fault, timeline.owner()) {
            (Fault::OutOfMemory, Some((device, _))) => {
                health.lose_with("it ran out of memory", device.out_of_memory_late(bytes))
            }
            (Fault::OutOfMemory, None) => health.lose("it ran out of memory"),
            (Fault::Compile(message, position), _) => {
                let late = "the driver said so too late to recover: open a new device";
                let message = format!("{}\n{late}", message.trim_end());
                health.lose_with("a kernel does not compile", Error::Compile { message, position })
            }
            (Fault::Refused(cause) | Fault::Lost(cause) | Fault::Unsupported(cause), _) => {
                health.lose(&cause)
            }
        };
    }

    /// Whether anyone has reported the device lost.
    pub fn is_lost(&self) -> bool {
        self.0.health.is_lost()
    }
}

impl Drop for Tenancy {
    fn drop(&mut self) {
        let timeline = self.timeline;
        if !timeline.has_reached(timeline.submitted()) {
            self.health.lose("it closed before its work was done");
        }
        self.health.forget(timeline);
        timeline.drop_kept();
        *timeline.owner.lock() = Default::default();
        if timeline.failure.get().is_none() {
            SPARE.lock().push(timeline);
        }
    }
}
