//! Buffers with an allocation to themselves.

use ash::vk::{
    self, BufferUsageFlags as Usage, ExternalMemoryHandleTypeFlags as Export,
    MemoryPropertyFlags as Property,
};
use tenure_core::backend::Fault;
use wgpu::hal::{api::Vulkan, vulkan};

use super::{explain, hal_of};

/// All that a buffer of the pool's is used for.
pub(super) fn usage() -> Usage {
    let for_leases = Usage::VERTEX_BUFFER | Usage::INDEX_BUFFER | Usage::INDIRECT_BUFFER;
    let for_copies = Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
    Usage::STORAGE_BUFFER | Usage::UNIFORM_BUFFER | for_copies | for_leases
}

/// The most allocations that the driver allows, and the size of the device's memory.
pub(crate) fn limits(adapter: &wgpu::Adapter) -> Option<(u64, u64)> {
    // SAFETY: the adapter is only asked.
    let adapter = unsafe { adapter.as_hal::<Vulkan>() }?;
    let memory = memory_of(adapter.shared_instance(), adapter.raw_physical_device());
    let heaps = memory.memory_heaps_as_slice().iter();
    let own = heaps.filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
    let limits = adapter.physical_device_capabilities().properties().limits;
    Some((limits.max_memory_allocation_count.into(), own.map(|heap| heap.size).max()?))
}

/// A buffer with an allocation to itself, and that allocation's size. wgpu frees both.
pub(crate) fn dedicated_buffer(
    device: &wgpu::Device,
    descriptor: &wgpu::BufferDescriptor<'_>,
) -> Result<(wgpu::Buffer, u64), Fault> {
    allocate(device, descriptor, Export::empty()).map(|(buffer, _, bytes)| (buffer, bytes))
}

/// The same with the allocation itself, which can be exported as `export`.
pub(super) fn allocate(
    device: &wgpu::Device,
    descriptor: &wgpu::BufferDescriptor<'_>,
    export: Export,
) -> Result<(wgpu::Buffer, vk::DeviceMemory, u64), Fault> {
    let hal = hal_of(device)?;
    let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(export);
    // With the word that wgpu adds, so that an empty range at the end can be bound as vertices.
    let info = vk::BufferCreateInfo::default()
        .size(descriptor.size + wgpu::COPY_BUFFER_ALIGNMENT)
        .usage(usage());
    let info = if export.is_empty() { info } else { info.push_next(&mut external) };
    // SAFETY: core has held the size to the device's limit.
    let buffer = unsafe { hal.raw_device().create_buffer(&info, None) }.map_err(explain)?;
    let (memory, bytes) = bind_memory(&hal, buffer, export).map_err(|failure| {
        // SAFETY: nothing else has the buffer.
        unsafe { hal.raw_device().destroy_buffer(buffer, None) };
        explain(failure)
    })?;
    drop(hal);
    // SAFETY: both are this device's and nobody else's, and the buffer has the descriptor's size and
    // usages. Its bytes have some value, and core clears those that are to read as zeros.
    let buffer = unsafe {
        let buffer = vulkan::Buffer::from_raw_managed(buffer, memory, 0, bytes);
        device.create_buffer_from_hal::<Vulkan>(buffer, descriptor)
    };
    Ok((buffer, memory, bytes))
}

fn bind_memory(
    hal: &vulkan::Device,
    buffer: vk::Buffer,
    export: Export,
) -> Result<(vk::DeviceMemory, u64), vk::Result> {
    let device = hal.raw_device();
    // SAFETY: the buffer is this device's.
    let needs = unsafe { device.get_buffer_memory_requirements(buffer) };
    let memory = memory_of(hal.shared_instance(), hal.raw_physical_device());
    // Vulkan lists a type before those with more properties, so this is the plainest.
    let kind = (0..).zip(memory.memory_types_as_slice()).find(|(index, kind)| {
        needs.memory_type_bits >> index & 1 == 1
            && kind.property_flags.contains(Property::DEVICE_LOCAL)
    });
    let (index, _) = kind.ok_or(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)?;
    let info =
        vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
    let mut exported = vk::ExportMemoryAllocateInfo::default().handle_types(export);
    let mut dedicated = vk::MemoryDedicatedAllocateInfo::default().buffer(buffer);
    let info = if export.is_empty() {
        info
    } else {
        info.push_next(&mut exported).push_next(&mut dedicated)
    };
    // SAFETY: the type and the size are those that the buffer needs, and it has no memory yet.
    unsafe {
        let memory = device.allocate_memory(&info, None)?;
        let bound = device.bind_buffer_memory(buffer, memory, 0);
        bound.inspect_err(|_| device.free_memory(memory, None)).map(|()| (memory, needs.size))
    }
}

fn memory_of(
    instance: &vulkan::InstanceShared,
    gpu: vk::PhysicalDevice,
) -> vk::PhysicalDeviceMemoryProperties {
    // SAFETY: every caller gives a device of this instance.
    unsafe { instance.raw_instance().get_physical_device_memory_properties(gpu) }
}
