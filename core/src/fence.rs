//! Points on a queue's timeline.

use std::{fmt, panic::Location, time::Duration};

use event_listener::Listener;
use web_time::Instant;

use crate::{
    Error, Pending, Result,
    point::Point,
    site::Caller,
    timeline::Timeline,
    trace::{Event, WaitReason},
};

/// The end of some work: test it, wait for it, or `.await` it. Any of these starts the work if it
/// is still in a batch.
///
/// Tenure orders work by the bytes that it touches, so fences are needed only to learn when work
/// is done. A fence holds nothing alive, and stays valid after its device has closed.
#[derive(Clone, Copy)]
pub struct Fence {
    pub(crate) timeline: &'static Timeline,
    pub(crate) value: u64,
}

impl Fence {
    /// Whether the work is done. Never waits.
    ///
    /// # Errors
    /// [`Error::DeviceLost`].
    pub fn is_reached(self) -> Result<bool> {
        if !self.timeline.is_flushed(self.value)
            && let Some((device, number)) = self.timeline.owner()
        {
            device.flush(number)?;
        }
        self.timeline.test(self.value)
    }

    /// Blocks this thread, and no other, until the work is done.
    ///
    /// # Errors
    /// [`Error::DeviceLost`].
    #[track_caller]
    pub fn wait(self) -> Result<()> {
        self.block(None, WaitReason::Fence, Location::caller())
    }

    /// Like [`wait`](Self::wait), for at most `timeout`.
    ///
    /// # Errors
    /// [`Error::Timeout`] and [`Error::DeviceLost`].
    #[track_caller]
    pub fn wait_timeout(self, timeout: Duration) -> Result<()> {
        self.block(Deadline::after(timeout), WaitReason::Fence, Location::caller())
    }

    /// Blocks on the user's behalf, and leaves evidence of it.
    pub(crate) fn block(
        self,
        deadline: Option<Deadline>,
        reason: WaitReason,
        caller: Caller,
    ) -> Result<()> {
        if self.is_reached()? {
            return Ok(());
        }
        let Some((device, number)) = self.timeline.owner() else { return self.sleep(deadline) };
        let wait = device.counters.host_waits.increment();
        let (recorder, fence) = (&device.health.recorder, Point::new(number, self.value));
        recorder.begin_wait(wait, Event::HostWait { wait, fence, reason, site: caller.into() });
        if deadline.is_none() {
            device.backend.before_blocking(self);
        }
        let outcome = self.sleep(deadline);
        recorder.end_wait(wait);
        outcome
    }

    /// Blocks on work that needs no flush.
    pub(crate) fn sleep(self, deadline: Option<Deadline>) -> Result<()> {
        loop {
            let listener = self.timeline.listen();
            if self.timeline.test(self.value)? {
                return Ok(());
            }
            match deadline {
                Some(deadline) => drop(listener.wait_timeout(deadline.remaining()?)),
                None => listener.wait(),
            }
        }
    }
}

impl IntoFuture for Fence {
    type Output = Result<()>;
    type IntoFuture = Pending<()>;

    fn into_future(self) -> Pending<()> {
        Pending::after(vec![self], ())
    }
}

impl PartialEq for Fence {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.timeline, other.timeline) && self.value == other.value
    }
}

impl Eq for Fence {}

impl fmt::Debug for Fence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reached = self.timeline.has_reached(self.value);
        f.debug_struct("Fence").field("value", &self.value).field("reached", &reached).finish()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    at: Instant,
    timeout: Duration,
}

impl Deadline {
    /// `None` if the clock cannot count that far, which is as good as no deadline.
    pub fn after(timeout: Duration) -> Option<Self> {
        Some(Self { at: Instant::now().checked_add(timeout)?, timeout })
    }

    pub fn remaining(self) -> Result<Duration> {
        let remaining = self.at.saturating_duration_since(Instant::now());
        if remaining.is_zero() {
            return Err(Error::Timeout { waited: self.timeout });
        }
        Ok(remaining)
    }
}
