//! Tenure's model: what is decided once, above every backend.
//!
//! Applications depend on the `tenure` crate, which picks a backend and re-exports part of this
//! one. The rest, [backend] and [extension] above all, has no promise of compatibility.
//!
//! Each module below is a layer, and uses only those before it. What must call upward is handed a
//! callback. Locks are taken in this order: a read-back, the driver's turn, a stream, allocations
//! by generation, the pool's state, a queue cache, the recorder.

mod foreign;

#[cfg(windows)]
mod windows;

mod values;

pub mod trace;

pub mod backend;

mod memory;

mod ordering;

mod work;

mod api;

pub mod extension;

#[cfg(any(unix, windows))]
pub use api::file::FileBuffer;
pub use api::{
    arena::Arena,
    buffer::Buffer,
    claim::Claim,
    device::Device,
    graph::Graph,
    launch::{Kernel, Launch},
    lease::Lease,
    mapping::{Mapping, MappingMut},
    pending::Pending,
    queue::Queue,
    timer::Timer,
};
pub use backend::fence::Fence;
pub use half::{bf16, f16};
pub use memory::pressure::{Pressure, PressureHook};
pub use values::{
    Access, BackendKind, ByteSize, Capabilities, DeviceInfo, DeviceOptions, Drawing, DriverMemory,
    Element, Ending, Error, HandOver, HoldKind, Holder, Limits, MemoryKind, OutOfMemory, Pooling,
    Result, Side, Site, SlowPath, Stats,
};
pub use work::{
    copy::Rectangle,
    kernel::{Constant, HostKernel, KernelSource, Value},
};
