//! Drawing what Tenure computes, on the application's wgpu device.

use std::sync::Arc;

#[cfg(target_os = "linux")]
use tenure_core::{Device, backend::Graphics};
use tenure_core::{Lease, extension};

#[cfg(target_os = "linux")]
use crate::vulkan;
use crate::{completion::Vigil, device::Gpu, interop::sealed::Sealed};

/// Like [`wgpu::Adapter::request_device`], for a device that can wait for CUDA's work by itself: on Vulkan
/// it has the extension that exports semaphores, if the driver does.
///
/// # Errors
/// Those of `request_device`.
pub async fn request_device(
    adapter: &wgpu::Adapter,
    descriptor: &wgpu::DeviceDescriptor<'_>,
) -> Result<(wgpu::Device, wgpu::Queue), wgpu::RequestDeviceError> {
    #[cfg(target_os = "linux")]
    if let Some(opened) = vulkan::device::open_with_semaphores(adapter, descriptor) {
        return Ok(opened);
    }
    adapter.request_device(descriptor).await
}

/// The UUID of the GPU under `device`, or why it cannot share its memory with another API.
#[cfg(target_os = "linux")]
pub fn uuid_of_exporter(device: &wgpu::Device) -> Result<[u8; 16], &'static str> {
    vulkan::device::uuid_of_exporter(device)
}

/// What allocates memory on `device` for another API, if it [can](uuid_of_exporter).
///
/// # Errors
/// [`Error::Unavailable`](tenure_core::Error::Unavailable), or the driver's.
#[cfg(target_os = "linux")]
pub fn exporter(device: &Device) -> tenure_core::Result<Arc<dyn Graphics>> {
    let gpu = extension::backend_of::<Gpu>(device).ok_or("it is not on wgpu");
    let gpu = gpu.and_then(|gpu| uuid_of_exporter(&gpu.device).map(|_| gpu));
    let exporter = vulkan::exporter::Exporter::new(gpu.map_err(crate::adapter::unavailable)?);
    Ok(Arc::new(exporter.map_err(|fault| extension::explain(device, fault))?))
}

/// wgpu's encoders, passes, command buffers and queues, as keepers of a [`Lease`].
pub trait KeepLease: Sealed {
    /// Keeps `lease` until these commands have been submitted and have run, or are dropped. On a queue,
    /// until all that is submitted has run.
    ///
    /// Natively a thread of Tenure's polls the wgpu device meanwhile, so it needs no further frame.
    fn keep_lease(&self, lease: impl Into<Arc<Lease>>);
}

/// A kept lease keeps its devices, and they keep the queue that keeps it, until somebody polls.
fn with_vigil(lease: Arc<Lease>) -> (Arc<Lease>, Option<Vigil>) {
    let graphics = extension::drawing_device(&lease.queue().device());
    (lease, extension::backend_of::<Gpu>(&graphics).map(|gpu| Vigil::new(&gpu.answers)))
}

macro_rules! keepers {
    ($($keeper:ty),*) => {$(
        impl Sealed for $keeper {}

        impl KeepLease for $keeper {
            fn keep_lease(&self, lease: impl Into<Arc<Lease>>) {
                let kept = with_vigil(lease.into());
                self.on_submitted_work_done(move || drop(kept));
            }
        }
    )*};
}

keepers!(
    wgpu::CommandEncoder,
    wgpu::RenderPass<'_>,
    wgpu::ComputePass<'_>,
    wgpu::CommandBuffer,
    wgpu::Queue
);
