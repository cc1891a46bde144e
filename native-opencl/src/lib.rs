//! Tenure's OpenCL backend, for any device with OpenCL 1.2 or later.
//!
//! Internal to Tenure, with no promise of compatibility: use the `tenure` crate.
//!
//! The OpenCL library is loaded when a device is first asked for, so a program builds and starts
//! without it. Buffers lie in shared virtual memory where the device has that, and otherwise in
//! memory objects. `TENURE_OPENCL_SVM=none|coarse|fine|system` holds a device to a lower level.

#[macro_use]
mod driver;

mod adapter;
mod bytes;
mod completion;
mod device;
mod interop;
mod kernel;
mod memory;
mod stream;
#[cfg(test)]
mod tests;

pub use adapter::{devices, open};
pub use driver::Handle;
pub use interop::{DeviceExt, LeaseExt};
