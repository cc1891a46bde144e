//! What a device can share with another API, and opening one that can share more.

use ash::{khr, vk};
use wgpu::hal::{api::Vulkan, vulkan};

use super::{hal_of, memory};

pub(super) const MEMORY_HANDLE: vk::ExternalMemoryHandleTypeFlags =
    vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;
pub(super) const SEMAPHORE_HANDLE: vk::ExternalSemaphoreHandleTypeFlags =
    vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD;

/// The UUID of its GPU, which CUDA has too.
///
/// # Errors
/// Why it cannot export memory.
pub(crate) fn uuid_of_exporter(device: &wgpu::Device) -> Result<[u8; 16], &'static str> {
    let hal = hal_of(device).map_err(|_| "the wgpu device is not on Vulkan")?;
    let (instance, gpu) = (hal.shared_instance(), hal.raw_physical_device());
    // SAFETY: the GPU is this instance's.
    let version =
        unsafe { instance.raw_instance().get_physical_device_properties(gpu) }.api_version;
    if version.min(instance.instance_api_version()) < vk::API_VERSION_1_2 {
        return Err("the wgpu device's Vulkan is older than 1.2");
    }
    let (mut identity, mut buffers) =
        (vk::PhysicalDeviceIDProperties::default(), Default::default());
    let buffer = vk::PhysicalDeviceExternalBufferInfo::default()
        .usage(memory::usage())
        .handle_type(MEMORY_HANDLE);
    // SAFETY: likewise, and Vulkan 1.2 has both calls.
    unsafe {
        let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut identity);
        instance.raw_instance().get_physical_device_properties2(gpu, &mut properties);
        instance.raw_instance().get_physical_device_external_buffer_properties(
            gpu,
            &buffer,
            &mut buffers,
        );
    }
    let features = buffers.external_memory_properties.external_memory_features;
    let exports = features.contains(vk::ExternalMemoryFeatureFlags::EXPORTABLE)
        && hal.enabled_device_extensions().contains(&khr::external_memory_fd::NAME);
    exports.then_some(identity.device_uuid).ok_or("the wgpu device's driver exports no memory")
}

/// For a device that [is an exporter](uuid_of_exporter).
pub(super) fn exports_semaphores(hal: &vulkan::Device) -> bool {
    let mut timeline =
        vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
    let asked = vk::PhysicalDeviceExternalSemaphoreInfo::default()
        .handle_type(SEMAPHORE_HANDLE)
        .push_next(&mut timeline);
    let (instance, mut answer) = (hal.shared_instance().raw_instance(), Default::default());
    // SAFETY: the GPU is this instance's, and Vulkan 1.2 has the call.
    unsafe {
        instance.get_physical_device_external_semaphore_properties(
            hal.raw_physical_device(),
            &asked,
            &mut answer,
        )
    };
    answer.external_semaphore_features.contains(vk::ExternalSemaphoreFeatureFlags::EXPORTABLE)
        && hal.enabled_device_extensions().contains(&khr::external_semaphore_fd::NAME)
}

/// A device with the extension that exports semaphores. `None` leaves it to wgpu, which says what is
/// wrong with `descriptor` if anything is.
pub(crate) fn open_with_semaphores(
    adapter: &wgpu::Adapter,
    descriptor: &wgpu::DeviceDescriptor<'_>,
) -> Option<(wgpu::Device, wgpu::Queue)> {
    let wgpu::DeviceDescriptor { required_features: features, required_limits: limits, .. } =
        descriptor;
    let is_experimental = features.intersects(wgpu::Features::all_experimental_mask());
    // SAFETY: nothing of the adapter's is destroyed.
    let hal = unsafe { adapter.as_hal::<Vulkan>() }?;
    let is_possible =
        hal.physical_device_capabilities().supports_extension(khr::external_semaphore_fd::NAME)
            && adapter.features().contains(*features)
            && limits.check_limits(&adapter.limits())
            && (!is_experimental || descriptor.experimental_features.is_enabled());
    if !is_possible {
        return None;
    }
    let add = Box::new(|arguments: vulkan::CreateDeviceCallbackArgs<'_, '_, '_>| {
        if !arguments.extensions.contains(&khr::external_semaphore_fd::NAME) {
            arguments.extensions.push(khr::external_semaphore_fd::NAME);
        }
    });
    // SAFETY: the adapter has the features, the limits and the extension, and the device is opened with
    // those of the descriptor.
    unsafe {
        let opened =
            hal.open_with_callback(*features, limits, &descriptor.memory_hints, Some(add)).ok()?;
        drop(hal);
        adapter.create_device_from_hal(opened, descriptor).ok()
    }
}
