//! Plain data that every layer speaks in.

mod access;
mod capabilities;
mod counters;
mod deadline;
mod drawing;
mod element;
mod error;
mod layout;
mod options;
mod point;
mod process;
mod site;
mod stats;
mod units;

pub(crate) use access::overlap;
pub use access::{Access, HoldKind};
pub use capabilities::{BackendKind, Capabilities, DeviceInfo, Limits, MemoryKind, Side};
pub(crate) use counters::Counters;
pub use deadline::Deadline;
pub(crate) use deadline::{CAN_BLOCK, Patience};
pub use drawing::{Drawing, HandOver};
pub use element::Element;
pub use error::{Ending, Error, Holder, OutOfMemory, Result};
pub(crate) use error::{Named, product, within};
pub use layout::Layout;
pub(crate) use layout::{element_bytes, zeroed_vec};
#[cfg(any(unix, windows))]
pub(crate) use options::is_switched_on;
pub use options::{DeviceOptions, Pooling};
pub(crate) use point::{Frontier, MOST_STREAMS};
pub use point::{Point, StreamId};
pub use process::{FORKED, Process};
pub use site::{Caller, Site};
pub use stats::{DriverMemory, SlowPath, Stats};
pub use units::{BLOCK_ALIGNMENT, ByteSize};
pub(crate) use units::{KIB, MIB};
