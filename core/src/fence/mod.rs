//! Points on a queue's timeline.

#[cfg(not(target_family = "wasm"))]
pub(crate) mod blocking;

use std::fmt;

use crate::{Pending, Result, timeline::Timeline};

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
    /// [`Error::DeviceLost`](crate::Error::DeviceLost).
    pub fn is_reached(self) -> Result<bool> {
        if !self.timeline.is_flushed(self.value)
            && let Some((device, number)) = self.timeline.owner()
        {
            device.flush(number)?;
        }
        self.timeline.test(self.value)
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
