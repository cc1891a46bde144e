//! One buffer API for every GPU.
//!
//! Open a [`Device`], make [`Buffer`]s on a [`Queue`], and [launch](Queue::launch) [`Kernel`]s on
//! them. Work is ordered by the bytes that it reads and writes, and memory is pooled.
//!
//! ```
//! use tenure::{Device, KernelSource};
//!
//! let device = Device::auto().wait()?;
//! let queue = device.queue();
//! let double = device.kernel(KernelSource::wgsl(
//!     "@group(0) @binding(0) var<storage, read_write> x: array<f32>;
//!      @compute @workgroup_size(64)
//!      fn main(@builtin(global_invocation_id) id: vec3u) {
//!          if id.x < arrayLength(&x) { x[id.x] *= 2.0; }
//!      }",
//! ))?;
//! let x = queue.upload(&[1.0f32, 2.0, 3.0])?;
//! queue.launch(&double).bind(&x).invocations([x.len(), 1, 1]).submit()?;
//! assert_eq!(queue.read(&x).wait()?, [2.0, 4.0, 6.0]);
//! # Ok::<(), tenure::Error>(())
//! ```

mod select;

pub use select::Device;
#[cfg(any(unix, windows))]
pub use tenure_core::FileBuffer;
pub use tenure_core::{
    Access, Arena, BackendKind, Buffer, ByteSize, Capabilities, Claim, DeviceInfo, DeviceOptions,
    Element, Ending, Error, Fence, HoldKind, Holder, Kernel, KernelSource, Launch, Lease, Limits,
    Mapping, MappingMut, MemoryKind, OutOfMemory, Pending, Pooling, Pressure, PressureHook, Queue,
    Rectangle, Result, Side, Site, SlowPath, Stats, bf16, f16, trace,
};

/// Buffers shared between processes, on Linux.
#[cfg(target_os = "linux")]
pub mod share {
    pub use tenure_core::share::{Channel, Listener, Parcel, Ring, Share};
}

/// What only the host backend has: kernels in Rust, and controls for tests.
pub mod host {
    pub use tenure_core::host::{Control, Failure, HostKernel, Value};
}

/// What only the CUDA backend has.
#[cfg(all(feature = "cuda", not(target_family = "wasm")))]
pub mod cuda {
    pub use tenure_cuda::{
        DeviceExt, KernelSourceExt, LeaseExt, QueueExt, Signature, adopt_context, compile_to_ptx,
        cudarc,
    };
}

/// What only the OpenCL backend has.
#[cfg(all(feature = "opencl", not(target_family = "wasm")))]
pub mod opencl {
    pub use tenure_opencl::{DeviceExt, Handle, LeaseExt};
}

/// What only the wgpu backend has.
#[cfg(feature = "wgpu")]
pub mod web {
    pub use tenure_web::{DeviceExt, LeaseExt, wgpu};

    use crate::{Device, DeviceOptions, Result};

    /// Runs Tenure on the application's own wgpu device and queue, whose error handlers stay the
    /// application's. [`tenure_web::adopt`] has the details.
    ///
    /// # Errors
    /// [`Error::Unavailable`](crate::Error::Unavailable) if the device runs no compute shaders.
    pub fn adopt(
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        options: &DeviceOptions,
    ) -> Result<Device> {
        tenure_web::adopt(device, queue, options).map(Device::from)
    }
}
