//! Blocking on a fence, which a browser does not allow.

use std::{
    panic::Location,
    time::{Duration, Instant},
};

use event_listener::Listener;

use crate::{
    Error, Fence, Result,
    point::Point,
    site::Caller,
    trace::{Event, WaitReason},
};

impl Fence {
    /// Blocks this thread, and no other, until the work is done. Not in a browser.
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
