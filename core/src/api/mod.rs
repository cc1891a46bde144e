//! The typed calls that applications make. These types name each other, as a queue gives its device
//! and a device its queues, so they are one module in several files.

pub(crate) mod arena;
pub(crate) mod buffer;
pub(crate) mod claim;
mod copy;
pub(crate) mod device;
mod donation;
#[cfg(any(unix, windows))]
pub(crate) mod file;
pub(crate) mod graph;
pub(crate) mod launch;
pub(crate) mod lease;
mod loan;
pub(crate) mod mapping;
pub(crate) mod pending;
pub(crate) mod queue;
mod read;
mod resize;
mod split;
pub(crate) mod timer;
mod write;
