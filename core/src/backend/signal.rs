//! How a stream tells core of its progress.

use std::sync::{Arc, Weak};

use super::{
    fault::{Fault, Object},
    fence::Fence,
    health::Health,
    timeline::{Owner, Stage, Timeline, as_releaser},
};
#[cfg(doc)]
use crate::backend::Backend;
use crate::{
    foreign::Dispatcher,
    trace::Event,
    values::{Error, Point, StreamId},
};

/// The end of a submission, for a backend to hand to [`Signal::reach`].
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub(crate) value: u64,
    pub(crate) launches: u64,
    pub(crate) is_routine: bool,
    pub(crate) start: Start,
}

/// Who starts flushed work, if the flush itself cannot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// Core calls [`Backend::start`] next.
    ByCaller,
    /// The caller must not wait, so a thread of the backend's does.
    InBackground,
}

impl Mark {
    /// Whether it is flushed only because its batch is full, so that probably nobody waits for it.
    pub fn is_routine(self) -> bool {
        self.is_routine
    }

    /// Who starts the work, if it is being flushed.
    pub fn start(self) -> Start {
        self.start
    }

    /// Whether `fence`, which is of the same stream, is reached once this is.
    pub fn covers(self, fence: Fence) -> bool {
        self.value >= fence.value
    }
}

/// How a stream reports to core. Where there are threads, no report runs the application's code or
/// waits for it, so one may be made on any thread, under any lock.
#[derive(Clone)]
pub struct Signal(Arc<Reporter>);

/// One stream's use of a timeline.
struct Reporter {
    timeline: &'static Timeline,
    stream: StreamId,
    health: Arc<Health>,
    /// Its own, so that a callback which waits holds up no other stream's fences.
    releases: Dispatcher,
}

impl Signal {
    pub(crate) fn new(owner: Weak<dyn Owner>, stream: StreamId, health: Arc<Health>) -> Self {
        let timeline = Timeline::take_over(owner, stream, health.recorder.clone());
        health.watch(timeline);
        Self(Arc::new(Reporter {
            timeline,
            stream,
            health,
            releases: Dispatcher::new("tenure-release"),
        }))
    }

    pub(crate) fn timeline(&self) -> &'static Timeline {
        self.0.timeline
    }

    /// The stream that it is for.
    pub fn stream(&self) -> StreamId {
        self.0.stream
    }

    /// Whether `fence` is a point on this stream.
    pub fn owns(&self, fence: Fence) -> bool {
        std::ptr::eq(self.0.timeline, fence.timeline)
    }

    /// The stream's work up to `mark` is done, and the host can see its effects.
    pub fn reach(&self, mark: Mark) {
        let Reporter { timeline, stream, health, releases } = &*self.0;
        if health.is_lost() || timeline.is_done(mark.value) {
            return;
        }
        health.recorder.emit(|| Event::Reach { fence: Point::new(*stream, mark.value) });
        let (wakers, must_release) = timeline.advance(mark.value, mark.launches);
        health.wake(wakers);
        if must_release {
            let own = self.0.clone();
            releases.post(move || {
                as_releaser(|| own.timeline.release(|wakers| own.health.wake(wakers)))
            });
        }
    }

    /// Drops `object`, which may be the application's, as a release callback of the work up to `mark`.
    pub fn keep_until(&self, mark: Mark, object: Object) {
        self.0.timeline.keep_until(mark.value, object);
    }

    /// Waits for the release callbacks that the reports so far have set off.
    pub fn wait_for_releases(&self) {
        // Those of two devices could otherwise wait for each other.
        if let Stage::Reached = Stage::for_application() {
            self.0.releases.wait_for_jobs();
            self.0.health.releases.wait_for_jobs();
        }
    }

    /// Likewise, and for the wakers too.
    pub fn wait_for_callbacks(&self) {
        self.wait_for_releases();
        if let Stage::Reached = Stage::for_application() {
            self.0.health.wakers.wait_for_jobs();
        }
    }

    /// The device is of no more use.
    pub fn lose(&self, cause: &str) {
        self.0.health.lose(cause);
    }

    /// A call that seemed to succeed has failed, and later work may have been dropped with it. The
    /// device is lost, with that call's error. `bytes` is the memory that the call asked for.
    pub fn fail_late(&self, fault: Fault, bytes: u64) {
        let Reporter { timeline, health, .. } = &*self.0;
        if health.is_lost() {
            return;
        }
        match fault {
            Fault::OutOfMemory => match timeline.owner() {
                Some((device, _)) => {
                    health.lose_with("it ran out of memory", device.out_of_memory_late(bytes))
                }
                None => health.lose("it ran out of memory"),
            },
            Fault::Compile(message, position) => {
                let late = "the driver said so too late to recover: open a new device";
                let message = format!("{}\n{late}", message.trim_end());
                health.lose_with("a kernel does not compile", Error::Compile { message, position })
            }
            Fault::Refused(cause) | Fault::Lost(cause) | Fault::Unsupported(cause) => {
                health.lose(&cause)
            }
        };
    }

    /// Whether anyone has reported the device lost.
    pub fn is_lost(&self) -> bool {
        self.0.health.is_lost()
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        if !self.timeline.is_done(self.timeline.submitted()) {
            self.health.lose("it closed before its work was done");
        }
        self.health.forget(self.timeline);
        self.timeline.give_up();
    }
}
