//! Points on a queue's timeline.

mod blocking;

use std::{fmt, panic::Location};

pub use blocking::sleep_until_done;

use super::timeline::{Stage, Timeline};
#[cfg(doc)]
use crate::Error;
use crate::values::{Patience, Result};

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
    /// [`Error::DeviceLost`](crate::Error::DeviceLost), and
    /// [`Error::InCapture`](crate::Error::InCapture) for work that was captured.
    #[track_caller]
    pub fn is_reached(self) -> Result<bool> {
        let is_reached = self.test()?;
        if !is_reached {
            self.timeline.note_poll(self.value, false, Location::caller());
        }
        Ok(is_reached)
    }

    /// Like [`is_reached`](Self::is_reached), where it is not the program that asks.
    pub(crate) fn test(self) -> Result<bool> {
        self.start()?;
        self.timeline.test(self.value, Stage::for_application())
    }

    /// What a call gives that has been captured, and not run.
    pub(crate) fn captured() -> Self {
        Self { timeline: Timeline::of_captures(), value: 1 }
    }

    /// Has the work started, if it is still in a batch. Never waits.
    pub(crate) fn start(self) -> Result<()> {
        if !self.timeline.is_flushed(self.value)
            && let Some((device, stream)) = self.timeline.owner()
        {
            device.flush(stream, Patience::NeverWaits)?;
        }
        Ok(())
    }

    /// The end of all that has been submitted to its stream.
    pub(crate) fn latest(self) -> Self {
        Self { value: self.timeline.submitted(), ..self }
    }
}

/// Whether the work up to `fence` is done, whatever its release callbacks are doing. It starts nothing.
///
/// # Errors
/// [`Error::DeviceLost`].
pub fn is_done(fence: Fence) -> Result<bool> {
    fence.timeline.test(fence.value, Stage::Done)
}

impl PartialEq for Fence {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.timeline, other.timeline) && self.value == other.value
    }
}

impl Eq for Fence {}

impl fmt::Debug for Fence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reached = self.value <= self.timeline.passed(Stage::Reached);
        f.debug_struct("Fence").field("value", &self.value).field("reached", &reached).finish()
    }
}
