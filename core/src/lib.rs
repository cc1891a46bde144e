//! Tenure's model, tracker, pool, trace and host backend.
//!
//! Applications depend on the `tenure` crate, which picks a backend and re-exports this one.
//!
//! A call flows one way: [`Queue`] checks it, the tracker orders it, the pool places it, the
//! [backend] runs it, and the [trace] records it. Locks are taken in this order: a read-back, the
//! driver's turn, a lane, allocations by generation, the pool's books, the recorder.

mod allocation;
mod allocator;
pub mod backend;
mod buffer;
mod capabilities;
mod device;
mod error;
mod fence;
mod health;
mod hold;
pub mod host;
mod kernel;
mod lane;
mod options;
mod pending;
mod point;
mod pool;
mod queue;
mod site;
mod stats;
mod timeline;
pub mod trace;
mod tracker;
mod units;

pub use allocator::{Pressure, PressureHook};
pub use buffer::Buffer;
pub use capabilities::{BackendKind, Capabilities, DeviceInfo, Limits, MemoryKind};
pub use device::Device;
pub use error::{Ending, Error, Holder, OutOfMemory, Result};
pub use fence::Fence;
pub use hold::HoldKind;
pub use kernel::{Kernel, KernelSource};
pub use options::{DeviceOptions, Pooling};
pub use pending::Pending;
pub use queue::{Launch, Lease, Queue, Rectangle};
pub use site::Site;
pub use stats::{SlowPath, Stats};
pub use tracker::Access;
pub use units::ByteSize;
