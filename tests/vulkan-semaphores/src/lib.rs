//! A Vulkan driver that is lavapipe with `VK_KHR_external_semaphore_fd` added, for timelines, and with
//! submissions that do not wait. It is for programs that present nothing.
//!
//! A descriptor works only in its own process, and only in the stand-in CUDA driver.
#![cfg(target_os = "linux")]
#![allow(unsafe_code, non_snake_case, reason = "Vulkan's loader decides both")]

mod lavapipe;
mod submit;
mod timeline;

use std::ffi::{CStr, c_char};

use ash::{khr::external_semaphore_fd::NAME, vk};
use lavapipe::{Function, real};

/// # Safety
/// As Vulkan's loader interface says.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn vk_icdNegotiateLoaderICDInterfaceVersion(
    version: *mut u32,
) -> vk::Result {
    type Negotiate = unsafe extern "system" fn(*mut u32) -> vk::Result;
    // SAFETY: the call is passed on as it came.
    unsafe {
        // From 7 on, the loader would look for this function in `vk_icdGetInstanceProcAddr`.
        *version = (*version).min(5);
        lavapipe::exported::<Negotiate>(c"vk_icdNegotiateLoaderICDInterfaceVersion")(version)
    }
}

/// # Safety
/// Likewise.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn vk_icdGetInstanceProcAddr(
    instance: vk::Instance,
    name: *const c_char,
) -> Function {
    // SAFETY: the call is passed on as it came, and the name is a C string.
    unsafe {
        let find =
            lavapipe::exported::<vk::PFN_vkGetInstanceProcAddr>(c"vk_icdGetInstanceProcAddr");
        replace(CStr::from_ptr(name), find(instance, name))
    }
}

unsafe extern "system" fn get_device_proc_addr(
    device: vk::Device,
    name: *const c_char,
) -> Function {
    // SAFETY: likewise.
    unsafe { replace(CStr::from_ptr(name), real!(vkGetDeviceProcAddr)(device, name)) }
}

fn replace(name: &CStr, found: Function) -> Function {
    lavapipe::remember(name, found);
    let own = match name.to_bytes() {
        b"vkGetSemaphoreFdKHR" => timeline::export as *const (),
        _ if found.is_none() => return None,
        b"vkGetDeviceProcAddr" => get_device_proc_addr as *const (),
        b"vkEnumerateDeviceExtensionProperties" => list_extensions as *const (),
        b"vkCreateDevice" => create_device as *const (),
        b"vkGetPhysicalDeviceExternalSemaphoreProperties" => timeline::describe as *const (),
        b"vkQueueSubmit" => submit::submit as *const (),
        b"vkCreateSemaphore" => timeline::create as *const (),
        b"vkGetSemaphoreCounterValue" => timeline::value as *const (),
        _ => return found,
    };
    // SAFETY: the caller casts it back to the type that goes with the name.
    unsafe { std::mem::transmute::<*const (), Function>(own) }
}

unsafe extern "system" fn list_extensions(
    gpu: vk::PhysicalDevice,
    layer: *const c_char,
    count: &mut u32,
    list: *mut vk::ExtensionProperties,
) -> vk::Result {
    let (mut all, mut found) = (vec![vk::ExtensionProperties::default(); 1024], 1024);
    // SAFETY: the list has that room.
    let _ = unsafe {
        real!(vkEnumerateDeviceExtensionProperties)(gpu, layer, &mut found, all.as_mut_ptr())
    };
    all.truncate(found as usize);
    all.retain(|extension| extension.extension_name_as_c_str() != Ok(NAME));
    all.extend(vk::ExtensionProperties::default().spec_version(1).extension_name(NAME).ok());
    *count = if list.is_null() { all.len() as u32 } else { (*count).min(all.len() as u32) };
    if !list.is_null() {
        // SAFETY: the caller's has room for `count`.
        unsafe { list.copy_from(all.as_ptr(), *count as usize) };
    }
    if (*count as usize) < all.len() { vk::Result::INCOMPLETE } else { vk::Result::SUCCESS }
}

unsafe extern "system" fn create_device(
    gpu: vk::PhysicalDevice,
    info: &vk::DeviceCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    device: *mut vk::Device,
) -> vk::Result {
    // SAFETY: it lists so many C strings, and the call is passed on without one of them.
    unsafe {
        let names = (0..info.enabled_extension_count as usize)
            .map(|at| *info.pp_enabled_extension_names.add(at));
        let names = Vec::from_iter(names.filter(|name| CStr::from_ptr(*name) != NAME));
        real!(vkCreateDevice)(gpu, &info.enabled_extension_names(&names), allocator, device)
    }
}

/// # Safety
/// `chain` is the `p_next` of a structure.
unsafe fn find<'a, T: vk::TaggedStructure>(chain: *const std::ffi::c_void) -> Option<&'a T> {
    // SAFETY: each link says what it is.
    unsafe {
        let first = chain.cast::<vk::BaseInStructure<'_>>().as_ref();
        let mut links = std::iter::successors(first, |each| each.p_next.as_ref());
        links
            .find(|each| each.s_type == T::STRUCTURE_TYPE)
            .map(|it| &*std::ptr::from_ref(it).cast())
    }
}
