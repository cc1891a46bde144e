//! Timing a span of work by the device's clock.

use std::{
    fmt,
    panic::Location,
    sync::{Arc, OnceLock},
    time::Duration,
};

use super::{pending::Pending, queue::Queue};
#[cfg(doc)]
use crate::Error;
use crate::{
    backend::{Fault, Fence},
    values::{Caller, Result},
    work::step::Action,
};

/// Measures from one place in a queue's work to a later one, on the device.
#[must_use = "the time comes from `.stop()`"]
pub struct Timer {
    queue: Queue,
    start: Arc<OnceLock<u64>>,
}

impl Queue {
    /// Starts a timer at the end of the work that this queue has so far. It needs no option, and waits
    /// only if the queue [is full](Queue).
    ///
    /// # Errors
    /// [`Error::Unsupported`] unless the device [has timestamps](crate::Capabilities::timestamps).
    #[track_caller]
    pub fn timer(&self) -> Result<Timer> {
        Ok(Timer { queue: self.clone(), start: self.timestamp(Location::caller())?.0 })
    }

    fn timestamp(&self, caller: Caller) -> Result<(Arc<OnceLock<u64>>, Fence)> {
        self.core.refuse_in_capture("a timer")?;
        let (device, slot) = (&self.core.device, Arc::default());
        if !device.info.capabilities.timestamps {
            let what = "timestamps; time the wait for a fence on the host, or open an adopted wgpu \
                        device with TIMESTAMP_QUERY";
            return Err(device.health.unsupported(what));
        }
        self.core.run_step(Action::Timestamp(&slot), &[], caller).map(|fence| (slot, fence))
    }
}

impl Timer {
    /// The time that the device takes from the timer's start to the end of the work that the queue
    /// has now. That includes any time in which it waits for the host, or for another queue.
    ///
    /// # Errors
    /// The result has those of every call to a queue.
    #[track_caller]
    pub fn stop(self) -> Pending<Duration> {
        let (end, fence) = match self.queue.timestamp(Location::caller()) {
            Ok(stamped) => stamped,
            Err(error) => return Pending::ready(Err(error)),
        };
        let (start, health) = (self.start, self.queue.core.device.health.clone());
        Pending::computed(fence, move || match start.get().zip(end.get()) {
            Some((start, end)) => Ok(Duration::from_nanos(end.saturating_sub(*start))),
            None => Err(health.explain(Fault::Refused("it gave no timestamp".into()))),
        })
    }
}

impl fmt::Debug for Timer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timer").field("queue", &self.queue).finish_non_exhaustive()
    }
}
