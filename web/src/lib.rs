//! Tenure's wgpu backend: Vulkan, Metal, DirectX 12 and WebGPU.
//!
//! WebGPU has one queue, so all of a device's Tenure queues share one stream and one timeline.
//! Nothing here waits for the GPU, except closing the device.

mod adapter;
mod batch;
mod bind_groups;
mod bytes;
mod completion;
mod device;
mod kernel;
mod memory;
mod stream;

pub use adapter::{devices, open};
use tenure_core::{Device, backend};
/// The wgpu that this backend is built on.
pub use wgpu;

/// The wgpu objects under a [`Device`].
pub trait DeviceExt {
    /// Its wgpu device and queue, if it runs on wgpu.
    fn wgpu(&self) -> Option<(&wgpu::Device, &wgpu::Queue)>;
}

impl DeviceExt for Device {
    fn wgpu(&self) -> Option<(&wgpu::Device, &wgpu::Queue)> {
        backend::of::<device::Gpu>(self).map(|gpu| (&gpu.device, &gpu.queue))
    }
}
