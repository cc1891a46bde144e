//! Memory objects, buffers, images and their names.

use std::ffi::CStr;

use ash::vk::{self, Handle};

use super::{Device, chained, device_of, slice};
use crate::{event::Event, memory::Resource, trace::lock};

pub unsafe extern "system" fn allocate_memory(
    handle: vk::Device,
    info: *const vk::MemoryAllocateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    memory: *mut vk::DeviceMemory,
) -> vk::Result {
    let Device { next, trace, kinds, memories, .. } = &*device_of(handle);
    let result = (next.allocate_memory)(handle, info, allocator, memory);
    let (bytes, origin) = ((*info).allocation_size, trace.origin("vkAllocateMemory"));
    match result {
        vk::Result::SUCCESS => {
            let kind = kinds.get((*info).memory_type_index as usize).unwrap_or(&"device");
            lock(memories).allocate(trace, (*memory).as_raw(), bytes, kind, origin);
        }
        vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
        | vk::Result::ERROR_OUT_OF_HOST_MEMORY
        | vk::Result::ERROR_TOO_MANY_OBJECTS => {
            trace.push(Event::OutOfMemory(bytes, origin));
            // Many programs crash next.
            trace.flush();
        }
        _ => {}
    }
    result
}

// Each end is noted before the call, after which another thread may get the same handle.
pub unsafe extern "system" fn free_memory(
    handle: vk::Device,
    memory: vk::DeviceMemory,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    let device = device_of(handle);
    lock(&device.memories).free(&device.trace, memory.as_raw());
    (device.next.free_memory)(handle, memory, allocator);
}

pub unsafe extern "system" fn destroy_buffer(
    handle: vk::Device,
    buffer: vk::Buffer,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    let device = device_of(handle);
    lock(&device.memories).destroy(&device.trace, Resource::Buffer(buffer.as_raw()));
    (device.next.destroy_buffer)(handle, buffer, allocator);
}

pub unsafe extern "system" fn destroy_image(
    handle: vk::Device,
    image: vk::Image,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    let device = device_of(handle);
    lock(&device.memories).destroy(&device.trace, Resource::Image(image.as_raw()));
    (device.next.destroy_image)(handle, image, allocator);
}

pub unsafe extern "system" fn bind_buffer(
    handle: vk::Device,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    offset: u64,
) -> vk::Result {
    let device = device_of(handle);
    let result = (device.next.bind_buffer)(handle, buffer, memory, offset);
    if result == vk::Result::SUCCESS {
        device.note_bound(handle, Resource::Buffer(buffer.as_raw()), memory, offset);
    }
    result
}

pub unsafe extern "system" fn bind_image(
    handle: vk::Device,
    image: vk::Image,
    memory: vk::DeviceMemory,
    offset: u64,
) -> vk::Result {
    let device = device_of(handle);
    let result = (device.next.bind_image)(handle, image, memory, offset);
    if result == vk::Result::SUCCESS {
        device.note_bound(handle, Resource::Image(image.as_raw()), memory, offset);
    }
    result
}

pub unsafe extern "system" fn bind_buffers(
    handle: vk::Device,
    count: u32,
    infos: *const vk::BindBufferMemoryInfo<'_>,
) -> vk::Result {
    let device = device_of(handle);
    let result = (device.next.bind_buffers)(handle, count, infos);
    for info in slice(infos, count).iter().filter(|_| result == vk::Result::SUCCESS) {
        device.note_bound(
            handle,
            Resource::Buffer(info.buffer.as_raw()),
            info.memory,
            info.memory_offset,
        );
    }
    result
}

pub unsafe extern "system" fn bind_images(
    handle: vk::Device,
    count: u32,
    infos: *const vk::BindImageMemoryInfo<'_>,
) -> vk::Result {
    let device = device_of(handle);
    let result = (device.next.bind_images)(handle, count, infos);
    for info in slice(infos, count).iter().filter(|_| result == vk::Result::SUCCESS) {
        // An image whose planes are bound apart has no one size, and a swapchain's has no memory of the program's.
        let is_plane = chained::<()>(info.p_next, vk::StructureType::BIND_IMAGE_PLANE_MEMORY_INFO)
            .next()
            .is_some();
        if !is_plane && !info.memory.is_null() {
            device.note_bound(
                handle,
                Resource::Image(info.image.as_raw()),
                info.memory,
                info.memory_offset,
            );
        }
    }
    result
}

pub unsafe extern "system" fn set_name(
    handle: vk::Device,
    info: *const vk::DebugUtilsObjectNameInfoEXT<'_>,
) -> vk::Result {
    let (device, object, name) = (device_of(handle), (*info).object_handle, (*info).p_object_name);
    let name = if name.is_null() { c"" } else { CStr::from_ptr(name) }.to_string_lossy();
    let name_resource =
        |resource| lock(&device.memories).name(&device.trace, resource, (*name).into());
    match (*info).object_type {
        vk::ObjectType::COMMAND_BUFFER => lock(&device.work).name(object, &name),
        _ if name.is_empty() => {}
        vk::ObjectType::BUFFER => name_resource(Resource::Buffer(object)),
        vk::ObjectType::IMAGE => name_resource(Resource::Image(object)),
        _ => {}
    }
    (device.next.set_name)(handle, info)
}

impl Device {
    unsafe fn note_bound(
        &self,
        handle: vk::Device,
        resource: Resource,
        memory: vk::DeviceMemory,
        offset: u64,
    ) {
        let mut needs = vk::MemoryRequirements::default();
        let call = match resource {
            Resource::Buffer(buffer) => {
                (self.next.buffer_needs)(handle, Handle::from_raw(buffer), &mut needs);
                "vkBindBufferMemory"
            }
            Resource::Image(image) => {
                (self.next.image_needs)(handle, Handle::from_raw(image), &mut needs);
                "vkBindImageMemory"
            }
            Resource::Sparse(_) => return,
        };
        let origin = self.trace.origin(call);
        lock(&self.memories).bind(
            &self.trace,
            resource,
            memory.as_raw(),
            [offset, needs.size],
            origin,
        );
    }
}
