//! One stream of events that tells all that a device did.
//!
//! [`Device::record`](crate::Device::record), or `TENURE_TRACE=FILE`, writes it, and [`Reader`]
//! reads it. A trace is lines of JSON: a [`Header`], then a [`Record`] on each line.

mod event;
mod reader;
mod recorder;

pub use event::{BufferAccess, Event, Header, Placement, Record, Verb, WaitReason};
pub use reader::Reader;
pub(crate) use recorder::Recorder;
pub use recorder::Recording;

pub use crate::point::Point;

/// The format's name, in every header.
const FORMAT: &str = "tenure-trace";
/// The version that is written, and the newest that is read.
pub const VERSION: u32 = 1;
