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
//!
//! # Compatibility
//!
//! Programs keep working in later releases if they use what this crate documents. bytemuck 1, half 2
//! and serde 1 are part of that. `web` follows the major version of wgpu, and `cuda` that of cudarc.

#[cfg(not(target_family = "wasm"))]
pub mod dlpack;
#[cfg(feature = "wgpu")]
mod drawing;
mod select;

pub use bytemuck::{self, Pod, Zeroable};
pub use select::Device;
/// A device as its queues and buffers give it. [`Device`] has all its methods, and converts both ways.
pub use tenure_core::Device as DeviceHandle;
#[cfg(any(unix, windows))]
pub use tenure_core::FileBuffer;
pub use tenure_core::{
    Access, Arena, BackendKind, Buffer, ByteSize, Capabilities, Claim, Constant, DeviceInfo,
    DeviceOptions, Drawing, DriverMemory, Element, Ending, Error, Fence, Graph, HandOver, HoldKind,
    Holder, Kernel, KernelSource, Launch, Lease, Limits, Mapping, MappingMut, MemoryKind,
    OutOfMemory, Pending, Pooling, Pressure, PressureHook, Queue, Rectangle, Result, Side, Site,
    SlowPath, Stats, Timer, bf16, f16, trace,
};

/// Buffers shared between processes, on Linux and Windows.
#[cfg(any(target_os = "linux", windows))]
pub mod share {
    pub use tenure_share::{Channel, Listener, Parcel, Ring, Share};
}

/// What only the host backend has: kernels in Rust, and controls for tests.
pub mod host {
    pub use tenure_core::{HostKernel, Value};
    pub use tenure_host::{Control, Failure};
}

/// What only the CUDA backend has.
#[cfg(all(feature = "cuda-own-cudarc", not(target_family = "wasm")))]
pub mod cuda {
    pub use tenure_cuda::{DeviceExt, KernelSourceExt, LeaseExt, QueueExt, Signature, cudarc};
    #[cfg(target_os = "linux")]
    pub use tenure_cuda::{DmaBuf, ExportExt};

    use crate::{Device, DeviceOptions, KernelSource, Result};

    /// Opens a device in the application's own context. `owner` is dropped when Tenure is done with it.
    ///
    /// # Safety
    /// `context` is a context, and is neither destroyed nor reset until then.
    ///
    /// # Errors
    /// [`Error::Unavailable`](crate::Error::Unavailable), with the reason.
    #[allow(unsafe_code)]
    pub unsafe fn adopt_context(
        context: cudarc::driver::sys::CUcontext,
        owner: impl Send + 'static,
        options: &DeviceOptions,
    ) -> Result<Device> {
        // SAFETY: as the caller promises.
        unsafe { tenure_cuda::adopt_context(context, owner, options) }.map(Device::from)
    }

    /// Compiles the WGSL of `source` to PTX for [`KernelSourceExt::ptx_of_wgsl`]. It needs NVRTC, but
    /// no driver or device.
    ///
    /// `architecture` is the oldest to run on, 75 for `sm_75`. The PTX needs a driver as new as the
    /// NVRTC that made it.
    ///
    /// # Errors
    /// [`Error::Unavailable`](crate::Error::Unavailable) without an NVRTC for that architecture, and
    /// [`Error::Compile`](crate::Error::Compile).
    pub fn compile_to_ptx(source: &KernelSource, architecture: u32) -> Result<String> {
        tenure_cuda::compile_to_ptx(&source.to_module()?, architecture)
    }
}

/// What only the OpenCL backend has.
#[cfg(all(feature = "opencl", not(target_family = "wasm")))]
pub mod opencl {
    pub use tenure_opencl::{DeviceExt, Handle, LeaseExt};
}

/// Working with an application's own wgpu device.
#[cfg(feature = "wgpu")]
pub mod web {
    pub use tenure_web::{
        DeviceExt, KeepLease, LeaseExt, QueueExt, TextureRegion, request_device, wgpu,
    };

    pub use crate::drawing::compute_for;
    use crate::{Device, DeviceOptions, Result};

    /// Runs Tenure on the application's own wgpu device and queue, whose error handlers stay the
    /// application's. Natively a thread of Tenure's polls the device while Tenure's work runs, so the
    /// application's wgpu callbacks may run there. Options that choose a device are ignored:
    /// [`compute_for`] heeds them.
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
