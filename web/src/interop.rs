//! Living with an application's own wgpu code.
#![allow(unsafe_code)]

use std::sync::Arc;

use bytemuck::Pod;
use tenure_core::{
    Buffer, Device, DeviceOptions, Lease, MemoryKind, Result, backend::Fault, extension,
};
use wgpu::BufferUsages as Usages;

use crate::{adapter, device::Gpu, memory::Memory};

/// Runs Tenure on the application's device and queue, within the limits and features that the
/// device was opened with. The `backend` and `index` of `options` are ignored.
///
/// The device's error and loss handlers stay the application's. Natively a thread of Tenure's
/// polls it while Tenure's work runs, so the application's wgpu callbacks may run there.
///
/// # Errors
/// [`Error::Unavailable`](tenure_core::Error::Unavailable) if the device runs no compute shaders.
pub fn adopt(
    device: &wgpu::Device,
    queue: &wgpu::Queue,
    options: &DeviceOptions,
) -> Result<Device> {
    let limits = device.limits();
    if limits.max_compute_workgroups_per_dimension == 0 {
        return Err(adapter::unavailable(
            "the device runs no compute shaders; open it with wgpu's default limits, and not on WebGL",
        ));
    }
    let info = adapter::describe(device.adapter_info(), device.features(), &limits, 0);
    let gpu = Gpu { adopted: true, ..Gpu::new(device.clone(), queue.clone()) };
    extension::open(gpu, info, adapter::rules(&limits), options)
}

/// The wgpu objects under a [`Device`].
pub trait DeviceExt: sealed::Sealed {
    /// Its wgpu device and queue, if it runs on wgpu. In a browser, a device that Tenure opened is
    /// destroyed when Tenure's closes.
    fn wgpu(&self) -> Option<(&wgpu::Device, &wgpu::Queue)>;

    /// A buffer in `buffer`'s memory, outside the pool and the budget. Tenure never destroys it.
    ///
    /// It must be an unmapped buffer of this device, with `STORAGE`, `COPY_SRC` and `COPY_DST`
    /// usage, and `UNIFORM` to be bound as that. Wrap it once, and take views of the result.
    /// Tenure's work follows all that the application has submitted; before the application uses
    /// the buffer again, it takes a [lease](tenure_core::Queue::lease).
    ///
    /// # Errors
    /// [`Error::Unsupported`](tenure_core::Error::Unsupported) on another backend, for a missing
    /// usage, and for a size that is not whole words and whole elements;
    /// [`Error::Driver`](tenure_core::Error::Driver) if wgpu refuses the buffer.
    #[track_caller]
    fn adopt_wgpu_buffer<T: Pod>(&self, buffer: &wgpu::Buffer) -> Result<Buffer<T>>;
}

impl DeviceExt for Device {
    fn wgpu(&self) -> Option<(&wgpu::Device, &wgpu::Queue)> {
        extension::backend_of::<Gpu>(self).map(|gpu| (&*gpu.device, &*gpu.queue))
    }

    fn adopt_wgpu_buffer<T: Pod>(&self, buffer: &wgpu::Buffer) -> Result<Buffer<T>> {
        let element = size_of::<T>() as u64;
        check_wrappable(self, buffer, element).map_err(|fault| extension::explain(self, fault))?;
        let memory = Arc::new(Memory::borrowed(buffer.clone()));
        // SAFETY: it has been checked to be this device's, and of whole words. The host cannot address it.
        unsafe {
            extension::adopt_memory(self, memory, 0, buffer.size() / element, MemoryKind::Device)
        }
    }
}

fn check_wrappable(device: &Device, buffer: &wgpu::Buffer, element: u64) -> Result<(), Fault> {
    let unsupported = |what| Err(Fault::Unsupported(what));
    let Some(gpu) = extension::backend_of::<Gpu>(device) else {
        return unsupported("wgpu buffers; adopt their device".into());
    };
    let missing = (Usages::STORAGE | Usages::COPY_SRC | Usages::COPY_DST) - buffer.usage();
    if !missing.is_empty() {
        let names: Vec<_> = missing.iter_names().map(|(name, _)| name).collect();
        return unsupported(format!("a wgpu buffer without {} usage", names.join(" and ")));
    }
    let bytes = buffer.size();
    if bytes == 0 || !bytes.is_multiple_of(4) || !bytes.is_multiple_of(element) {
        return unsupported(format!(
            "a wgpu buffer of {bytes} bytes; give it a size above zero that is a multiple of 4, \
             and of the element's {element}"
        ));
    }
    // Never submitted. A buffer of another device would otherwise spoil a whole batch.
    gpu.checked(|device| {
        let mut probe = device.create_command_encoder(&Default::default());
        probe.clear_buffer(buffer, 0, Some(4));
        drop(probe.finish());
    })
}

/// The wgpu buffer under a [`Lease`].
pub trait LeaseExt: sealed::Sealed {
    /// The bytes that are lent, unless there are none, or the device neither runs nor draws on wgpu. Tenure's own
    /// buffers serve as storage, uniform, vertex, index and indirect buffers, and in copies.
    ///
    /// Submit the commands that use them before the lease is dropped. If Tenure works on the
    /// buffer during the lease, [flush](tenure_core::Queue::flush) before submitting what must follow.
    fn wgpu(&self) -> Option<wgpu::BufferSlice<'_>>;

    /// The same for use on `device`, or why that cannot be.
    ///
    /// # Errors
    /// [`Error::WrongDevice`](tenure_core::Error::WrongDevice) if the lease is for another wgpu device, and
    /// [`Error::Unsupported`](tenure_core::Error::Unsupported) if it is for none, or empty.
    fn wgpu_on(&self, device: &wgpu::Device) -> Result<wgpu::BufferSlice<'_>>;
}

impl LeaseExt for Lease {
    fn wgpu(&self) -> Option<wgpu::BufferSlice<'_>> {
        // SAFETY: only a wgpu buffer leaves here, and wgpu checks every use of that.
        let region = unsafe { extension::leased(self) }?;
        let memory = region.memory.downcast_ref::<Memory>()?;
        Some(memory.buffer.slice(region.offset..region.offset + region.bytes))
    }

    fn wgpu_on(&self, device: &wgpu::Device) -> Result<wgpu::BufferSlice<'_>> {
        let graphics = &extension::drawing_device(&self.queue().device());
        let own = &*gpu_that_draws(graphics)?.device;
        let is_same = own == device;
        #[cfg(any(windows, target_os = "linux", target_os = "android"))]
        let is_same = is_same && crate::vulkan::handle_of(own) == crate::vulkan::handle_of(device);
        if !is_same {
            return Err(extension::wrong_wgpu_device(graphics, device.adapter_info().name));
        }
        let what = "a wgpu buffer for a lease that is empty, or native to another backend";
        self.wgpu().ok_or_else(|| extension::explain(graphics, Fault::Unsupported(what.into())))
    }
}

pub(crate) fn gpu_that_draws(graphics: &Device) -> Result<&Gpu> {
    let what = "drawing with wgpu; get the device from `tenure::web::compute_for`";
    extension::backend_of(graphics)
        .ok_or_else(|| extension::explain(graphics, Fault::Unsupported(what.into())))
}

pub(crate) mod sealed {
    pub trait Sealed {}
    impl Sealed for tenure_core::Device {}
    impl Sealed for tenure_core::Lease {}
}
