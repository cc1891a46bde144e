//! How a device stands to the wgpu device that draws its buffers.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How a leased buffer gets to the device that draws.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum HandOver {
    /// The same device computes and draws.
    SameDevice,
    /// [Drawable](crate::Queue::drawable) memory is shared, and each device waits for the other itself.
    Semaphores,
    /// Drawable memory is shared, and a lease begins once the host has seen the work on it end.
    HostOrdered,
    /// Each lease is [a copy](crate::SlowPath::CopiedLease).
    Copied,
}

/// What a device was chosen to draw on, and why. It displays as a sentence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Drawing {
    /// The name of the device that draws.
    pub device: String,
    /// How buffers get there.
    pub hand_over: HandOver,
    /// Why this device computes, and not another.
    pub reason: String,
}

impl fmt::Display for Drawing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let how = match self.hand_over {
            HandOver::SameDevice => "the same device",
            HandOver::Semaphores => "in shared memory, ordered by semaphores",
            HandOver::HostOrdered => "in shared memory, ordered by the host",
            HandOver::Copied => "through copies",
        };
        write!(f, "Drawn on {}, {how}: {}.", self.device, self.reason)
    }
}
