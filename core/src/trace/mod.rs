//! One stream of events that tells all that a device did.
//!
//! [`Device::record`](crate::Device::record), or `TENURE_TRACE=FILE`, writes it, and [`Reader`]
//! reads it. A trace is lines of JSON: a [`Header`], then a [`Record`] on each line.

#[cfg(any(unix, windows))]
pub mod attach;
mod event;
mod reader;
mod recorder;
mod recording;
#[cfg_attr(target_family = "wasm", path = "inline_tape.rs")]
mod tape;

pub use event::{BufferAccess, Event, Header, Placement, Record, Verb, WaitReason};
pub use reader::Reader;
pub(crate) use recorder::Recorder;
pub use recording::Recording;
pub(crate) use recording::start_from_environment;

pub use crate::point::Point;

/// The format's name, in every header.
const FORMAT: &str = "tenure-trace";
/// The version that is written, and the newest that is read.
pub const VERSION: u32 = 1;

impl Header {
    fn of(device: &crate::device::DeviceCore) -> Self {
        Self {
            format: FORMAT.into(),
            version: VERSION,
            backend: device.info.backend,
            device: device.info.name.clone(),
            budget: device.allocator.budget(),
        }
    }
}
