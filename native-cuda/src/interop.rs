//! Living with other CUDA code: lending Tenure's handles, and adopting the application's.
#![allow(unsafe_code)]

use std::sync::{Arc, atomic::Ordering};

use bytemuck::Pod;
use cudarc::driver::sys::{CUcontext, CUdeviceptr, CUstream};
use parking_lot::Mutex;
use tenure_core::{
    Access, Buffer, Device, DeviceOptions, Lease, MemoryKind, Queue, Result,
    backend::{Fault, Object},
    extension,
};

use crate::{
    Sealed,
    adapter::{open_in, unavailable},
    device::Cuda,
    driver::{self, Context, Driver},
    memory::{Adopted, Backing, Memory, Place},
};

/// Opens a device in the application's own context. `owner` is dropped when Tenure is done with it.
///
/// # Safety
/// `context` is a context, and is neither destroyed nor reset until then.
///
/// # Errors
/// [`Error::Unavailable`](tenure_core::Error::Unavailable), with the reason.
pub unsafe fn adopt_context(
    context: CUcontext,
    owner: impl Send + 'static,
    options: &DeviceOptions,
) -> Result<Device> {
    let driver = Driver::start().map_err(unavailable)?;
    // SAFETY: as the caller promises.
    let context = unsafe { Context::adopt(driver, context, keep(owner)) };
    open_in(context.map_err(unavailable)?, None, options)
}

/// The CUDA objects under a [`Device`].
pub trait DeviceExt: Sealed {
    /// Its context, if it runs on CUDA. It is valid while the device is open.
    fn cuda_context(&self) -> Option<CUcontext>;

    /// A queue whose work runs on the application's own stream, in order with the application's.
    /// `owner` is dropped when the device closes, which waits for the stream.
    ///
    /// # Safety
    /// `stream` is a stream or null, and is not destroyed until then.
    ///
    /// # Errors
    /// [`Error::Unsupported`](tenure_core::Error::Unsupported) on another backend, for a stream of
    /// another context, and for the per-thread stream.
    unsafe fn adopt_cuda_stream(
        &self,
        stream: CUstream,
        owner: impl Send + 'static,
    ) -> Result<Queue>;
}

/// The CUDA objects under a [`Queue`].
pub trait QueueExt: Sealed {
    /// Its stream, if it runs on CUDA. It is valid while the device is open.
    fn cuda_stream(&self) -> Option<CUstream>;

    /// A buffer in the application's own device, pinned or managed memory. Work on it follows all
    /// that is on this queue's stream now. `owner` is dropped, on any thread, once the buffer is
    /// freed and the work on it is done.
    ///
    /// # Safety
    /// Until then `len` elements are at `address`, and other code touches them only under a lease.
    ///
    /// # Errors
    /// [`Error::Unsupported`](tenure_core::Error::Unsupported) on another backend, and if the
    /// driver says that the memory is not this device's, is too short, or is not aligned for `T`.
    unsafe fn adopt_cuda_pointer<T: Pod>(
        &self,
        address: CUdeviceptr,
        len: u64,
        owner: impl Send + 'static,
    ) -> Result<Buffer<T>>;
}

/// What a [`Lease`] gives to cuBLAS, NCCL or cudarc.
pub trait LeaseExt: Sealed {
    /// The address of the first byte, if it is on CUDA. An empty buffer's is null.
    fn cuda_pointer(&self) -> Option<CUdeviceptr>;

    /// The stream to work on, if it is on CUDA. Work on any other must be joined to this one, by
    /// events, at both ends.
    fn cuda_stream(&self) -> Option<CUstream>;
}

impl Sealed for Device {}
impl Sealed for Queue {}
impl Sealed for Lease {}

impl DeviceExt for Device {
    fn cuda_context(&self) -> Option<CUcontext> {
        Some(extension::backend_of::<Cuda>(self)?.0.context.handle())
    }

    unsafe fn adopt_cuda_stream(
        &self,
        stream: CUstream,
        owner: impl Send + 'static,
    ) -> Result<Queue> {
        let (cuda, owner) = (cuda_of(self)?, keep(owner));
        let make = |signal| {
            // SAFETY: as the caller promises.
            let stream = unsafe { driver::Stream::adopt(&cuda.0.context, stream, owner.clone()) };
            Ok(cuda.open_stream(stream?, signal))
        };
        // SAFETY: it is a stream of this backend, in this device's context.
        let queue = unsafe { extension::adopt_stream(self, make) }?;
        // Marks it as one that the application has.
        queue.cuda_stream();
        Ok(queue)
    }
}

impl QueueExt for Queue {
    fn cuda_stream(&self) -> Option<CUstream> {
        let device = self.device();
        let progress =
            extension::backend_of::<Cuda>(&device)?.0.stream(extension::stream_of(self)).ok()?;
        progress.exposed.store(true, Ordering::Relaxed);
        Some(progress.stream.handle())
    }

    #[track_caller]
    unsafe fn adopt_cuda_pointer<T: Pod>(
        &self,
        address: CUdeviceptr,
        len: u64,
        owner: impl Send + 'static,
    ) -> Result<Buffer<T>> {
        let (device, bytes) = (self.device(), len.saturating_mul(size_of::<T>() as u64));
        let context = &cuda_of(&device)?.0.context;
        let kind = kind_at(context, address, bytes, align_of::<T>());
        let found = kind.and_then(|kind| Ok((context.device_address(address, kind)?, kind)));
        let (address, kind) = found.map_err(|fault| extension::explain(&device, fault))?;
        let memory = Memory::Adopted(Adopted::new(
            context,
            Place { address, kind },
            Backing::Unknown,
            keep(owner),
        ));
        // SAFETY: as the caller promises.
        let buffer = unsafe {
            extension::adopt_memory(&device, Arc::new(memory), address as u8, len, kind)
        }?;
        // The end of a lease is what makes other queues follow the application's work.
        drop(self.lease_native(&buffer, Access::Write)?);
        Ok(buffer)
    }
}

impl LeaseExt for Lease {
    fn cuda_pointer(&self) -> Option<CUdeviceptr> {
        // SAFETY: only the address leaves here, and using that is unsafe.
        match unsafe { extension::leased(self) } {
            Some(region) => Some(Place::of(region.memory, region.offset).ok()?.address),
            None => self.queue().device().cuda_context().map(|_| 0),
        }
    }

    fn cuda_stream(&self) -> Option<CUstream> {
        self.queue().cuda_stream()
    }
}

fn keep(owner: impl Send + 'static) -> Object {
    Arc::new(Mutex::new(extension::Foreign::new(owner)))
}

pub(crate) fn cuda_of(device: &Device) -> Result<&Cuda> {
    let refusal = || Fault::Unsupported("CUDA's handles; open the device on CUDA".into());
    extension::backend_of(device).ok_or_else(|| extension::explain(device, refusal()))
}

/// The kind of the memory, unless the driver knows that it cannot be a buffer.
pub(crate) fn kind_at(
    context: &Context,
    address: u64,
    bytes: u64,
    alignment: usize,
) -> Result<MemoryKind, Fault> {
    if bytes == 0 {
        return Ok(MemoryKind::Device);
    }
    let problem = match context.whereabouts(address)? {
        None => "is not CUDA's; allocate or register it with CUDA".into(),
        Some(_) if !address.is_multiple_of(alignment as u64) => {
            format!(
                "is not aligned to {alignment} bytes; adopt from an earlier byte, and take a view"
            )
        }
        Some(found) if found.kind == MemoryKind::Device && found.gpu_index != context.gpu.index => {
            format!("is on device {}; adopt it there", found.gpu_index)
        }
        Some(found) => match found.room {
            Some(room) if room < bytes => {
                format!("has {room} bytes, not {bytes}; check the length")
            }
            _ => return Ok(found.kind),
        },
    };
    Err(Fault::Unsupported(format!("adopting the memory at {address:#x}, which {problem}")))
}
