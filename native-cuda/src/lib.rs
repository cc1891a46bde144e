//! Tenure's CUDA backend.
//!
//! Internal to Tenure, with no promise of compatibility: use the `tenure` crate.
//!
//! The driver and NVRTC are loaded at run time, so it builds with no toolkit and starts on a
//! machine with neither. Each queue is a stream. Calls leave the thread's context as they find it.

mod adapter;
mod bytes;
mod compiler;
mod completion;
mod device;
#[cfg(target_os = "linux")]
mod drawing;
mod driver;
mod events;
#[cfg(target_os = "linux")]
mod export;
mod graph;
mod interop;
mod kernel;
mod loan;
mod memory;
mod ptx;
mod source;
mod stream;
#[cfg(all(test, target_os = "linux"))]
mod tests;

pub use adapter::{devices, identity_of, obstacle, open};
/// The cudarc whose handle types this backend takes and gives.
pub use cudarc;
#[cfg(target_os = "linux")]
pub use drawing::open_beside;
#[cfg(target_os = "linux")]
pub use export::{DmaBuf, ExportExt};
pub use interop::{DeviceExt, LeaseExt, QueueExt, adopt_context};
pub use ptx::compile_to_ptx;
use sealed::Sealed;
pub use source::{KernelSourceExt, Signature};

mod sealed {
    pub trait Sealed {}
}
