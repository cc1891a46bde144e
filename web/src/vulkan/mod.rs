//! The calls that go past wgpu, to Vulkan.
#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
pub(crate) mod device;
#[cfg(target_os = "linux")]
pub(crate) mod exporter;
pub(crate) mod memory;
#[cfg(target_os = "linux")]
mod timeline;

use std::ops::Deref;

use ash::vk;
use tenure_core::backend::Fault;
use wgpu::hal::{api::Vulkan, vulkan};

fn hal_of(device: &wgpu::Device) -> Result<impl Deref<Target = vulkan::Device>, Fault> {
    // SAFETY: nothing in this module destroys what is the device's.
    unsafe { device.as_hal::<Vulkan>() }.ok_or_else(|| Fault::Unsupported("Vulkan".into()))
}

/// Tells apart devices of two instances, which wgpu may take for equal.
pub(crate) fn handle_of(device: &wgpu::Device) -> Option<vk::Device> {
    Some(hal_of(device).ok()?.raw_device().handle())
}

fn explain(failure: vk::Result) -> Fault {
    match failure {
        vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
        | vk::Result::ERROR_OUT_OF_HOST_MEMORY
        | vk::Result::ERROR_TOO_MANY_OBJECTS => Fault::OutOfMemory,
        other => Fault::Refused(format!("Vulkan answered {other:?}")),
    }
}
