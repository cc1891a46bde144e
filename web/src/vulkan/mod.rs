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

/// What this process uses of the device's own memory, and how much of that there is, if the driver tells.
pub(crate) fn usage_of(device: &wgpu::Device) -> Option<(u64, u64)> {
    let hal = hal_of(device).ok()?;
    let instance = hal.shared_instance();
    if !hal.enabled_device_extensions().contains(&ash::ext::memory_budget::NAME)
        || instance.instance_api_version() < vk::API_VERSION_1_1
    {
        return None;
    }
    let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
    let mut memory = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budget);
    // SAFETY: the instance has this call, and its device the extension.
    unsafe {
        instance
            .raw_instance()
            .get_physical_device_memory_properties2(hal.raw_physical_device(), &mut memory)
    };
    let memory = memory.memory_properties;
    let heaps = memory.memory_heaps_as_slice().iter().zip(budget.heap_usage);
    let own = heaps.filter(|(heap, _)| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
    Some(own.fold((0, 0), |sums, (heap, used)| (sums.0 + used, sums.1 + heap.size)))
}

fn explain(failure: vk::Result) -> Fault {
    match failure {
        vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
        | vk::Result::ERROR_OUT_OF_HOST_MEMORY
        | vk::Result::ERROR_TOO_MANY_OBJECTS => Fault::OutOfMemory,
        other => Fault::Refused(format!("Vulkan answered {other:?}")),
    }
}
