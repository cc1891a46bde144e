//! The calls that the layer stands in for. Each passes its arguments on as they are.
//!
//! The program has promised Vulkan that its handles and pointers are valid, and that is the reason for all that
//! is unsafe here: the layer reads only what the driver would.
#![allow(unsafe_code, unsafe_op_in_unsafe_fn)]

mod chain;
mod resources;
mod submissions;
mod waits;

use std::{
    ffi::{CStr, c_void},
    mem::transmute,
    sync::{Arc, Mutex, PoisonError, RwLock},
};

use ash::vk::{self, Handle};

use crate::{memory::Memories, trace::Trace, work::Work};

type Function = unsafe extern "system" fn();

/// Declares the next layer's functions for a device, each with its names, and the hook for it if there is one.
macro_rules! calls {
    ($($field:ident: $type:ident = $($name:literal)|+ $(=> $hook:path)?;)*) => {
        struct Next {
            $($field: vk::$type,)*
        }

        impl Next {
            /// One that the device lacks is never called, since the program is not given its hook.
            unsafe fn load(find: impl Fn(&CStr) -> Option<Function>) -> Self {
                unsafe extern "system" fn missing() {
                    std::process::abort();
                }
                Self {
                    $($field: transmute::<Function, vk::$type>(
                        [$($name),+].into_iter().find_map(&find).unwrap_or(missing),
                    ),)*
                }
            }
        }

        unsafe fn device_hook(name: &CStr) -> Option<Function> {
            $(if [$($name),+].contains(&name) {
                return None$(.or(Some(transmute::<vk::$type, Function>($hook))))?;
            })*
            None
        }
    };
}

calls! {
    destroy_device: PFN_vkDestroyDevice = c"vkDestroyDevice" => chain::destroy_device;
    allocate_memory: PFN_vkAllocateMemory = c"vkAllocateMemory" => resources::allocate_memory;
    free_memory: PFN_vkFreeMemory = c"vkFreeMemory" => resources::free_memory;
    bind_buffer: PFN_vkBindBufferMemory = c"vkBindBufferMemory" => resources::bind_buffer;
    bind_buffers: PFN_vkBindBufferMemory2 = c"vkBindBufferMemory2" | c"vkBindBufferMemory2KHR" => resources::bind_buffers;
    bind_image: PFN_vkBindImageMemory = c"vkBindImageMemory" => resources::bind_image;
    bind_images: PFN_vkBindImageMemory2 = c"vkBindImageMemory2" | c"vkBindImageMemory2KHR" => resources::bind_images;
    buffer_needs: PFN_vkGetBufferMemoryRequirements = c"vkGetBufferMemoryRequirements";
    image_needs: PFN_vkGetImageMemoryRequirements = c"vkGetImageMemoryRequirements";
    destroy_buffer: PFN_vkDestroyBuffer = c"vkDestroyBuffer" => resources::destroy_buffer;
    destroy_image: PFN_vkDestroyImage = c"vkDestroyImage" => resources::destroy_image;
    set_name: PFN_vkSetDebugUtilsObjectNameEXT = c"vkSetDebugUtilsObjectNameEXT" => resources::set_name;
    begin_commands: PFN_vkBeginCommandBuffer = c"vkBeginCommandBuffer" => submissions::begin_commands;
    begin_label: PFN_vkCmdBeginDebugUtilsLabelEXT = c"vkCmdBeginDebugUtilsLabelEXT" => submissions::begin_label;
    submit: PFN_vkQueueSubmit = c"vkQueueSubmit" => submissions::submit;
    submit2: PFN_vkQueueSubmit2 = c"vkQueueSubmit2" | c"vkQueueSubmit2KHR" => submissions::submit2;
    bind_sparse: PFN_vkQueueBindSparse = c"vkQueueBindSparse" => submissions::bind_sparse;
    present: PFN_vkQueuePresentKHR = c"vkQueuePresentKHR" => submissions::present;
    wait_for_fences: PFN_vkWaitForFences = c"vkWaitForFences" => waits::wait_for_fences;
    fence_status: PFN_vkGetFenceStatus = c"vkGetFenceStatus" => waits::fence_status;
    reset_fences: PFN_vkResetFences = c"vkResetFences" => waits::reset_fences;
    destroy_fence: PFN_vkDestroyFence = c"vkDestroyFence" => waits::destroy_fence;
    wait_for_semaphores: PFN_vkWaitSemaphores = c"vkWaitSemaphores" | c"vkWaitSemaphoresKHR" => waits::wait_for_semaphores;
    semaphore_value: PFN_vkGetSemaphoreCounterValue = c"vkGetSemaphoreCounterValue" | c"vkGetSemaphoreCounterValueKHR" => waits::semaphore_value;
    destroy_semaphore: PFN_vkDestroySemaphore = c"vkDestroySemaphore" => waits::destroy_semaphore;
    wait_for_queue: PFN_vkQueueWaitIdle = c"vkQueueWaitIdle" => waits::wait_for_queue;
    wait_for_device: PFN_vkDeviceWaitIdle = c"vkDeviceWaitIdle" => waits::wait_for_device;
}

struct Device {
    find: vk::PFN_vkGetDeviceProcAddr,
    next: Next,
    /// Tenure's name for each type of memory.
    kinds: Vec<&'static str>,
    trace: Arc<Trace>,
    memories: Mutex<Memories>,
    work: Mutex<Work>,
}

/// What belongs to each instance or device, by the loader's table, which all of its handles begin with.
struct Registry<T>(RwLock<Vec<(usize, T)>>);

static DEVICES: Registry<Arc<Device>> = Registry::new();

impl<T: Clone> Registry<T> {
    const fn new() -> Self {
        Self(RwLock::new(Vec::new()))
    }

    unsafe fn key(handle: impl Handle) -> usize {
        (handle.as_raw() as *const usize).as_ref().copied().unwrap_or(0)
    }

    unsafe fn get(&self, handle: impl Handle) -> Option<T> {
        let (key, all) = (Self::key(handle), self.0.read().unwrap_or_else(PoisonError::into_inner));
        all.iter().find(|(known, _)| *known == key).map(|(_, value)| value.clone())
    }

    unsafe fn insert(&self, handle: impl Handle, value: T) {
        self.0.write().unwrap_or_else(PoisonError::into_inner).push((Self::key(handle), value));
    }

    unsafe fn remove(&self, handle: impl Handle) -> Option<T> {
        let (key, mut all) =
            (Self::key(handle), self.0.write().unwrap_or_else(PoisonError::into_inner));
        all.iter().position(|(known, _)| *known == key).map(|index| all.swap_remove(index).1)
    }
}

/// The device that a dispatchable handle is of. A handle of none has broken Vulkan's rules, and has no next layer.
unsafe fn device_of(handle: impl Handle) -> Arc<Device> {
    DEVICES.get(handle).unwrap_or_else(|| std::process::abort())
}

/// Vulkan allows any pointer with a count of 0.
unsafe fn slice<'a, T>(first: *const T, count: u32) -> &'a [T] {
    if count == 0 || first.is_null() {
        &[]
    } else {
        std::slice::from_raw_parts(first, count as usize)
    }
}

/// The structures of a `pNext` chain that have this type.
unsafe fn chained<T>(
    first: *const c_void,
    wanted: vk::StructureType,
) -> impl Iterator<Item = *const T> {
    let link =
        |next: *const vk::BaseInStructure<'static>| Some(next).filter(|next| !next.is_null());
    let all = std::iter::successors(link(first.cast()), move |each| link((**each).p_next));
    all.filter(move |each| (**each).s_type == wanted).map(<*const _>::cast)
}
