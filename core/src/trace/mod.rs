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
mod sink;
mod survey;
mod writer;

pub use event::{BufferAccess, Event, Header, Placement, Record, VERSION, Verb, WaitReason};
pub use reader::Reader;
pub(crate) use recorder::{Ongoing, Recorder, Subject};
pub use recording::Recording;
pub(crate) use recording::record_from_environment;
#[doc(hidden)]
pub use survey::{Census, Count};

pub use crate::values::Point;
