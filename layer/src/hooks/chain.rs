//! Taking a place in the loader's chain of layers, for each instance and device.

use std::{
    ffi::{CStr, c_char, c_void},
    mem::transmute,
    sync::{Arc, Mutex},
};

use ash::vk;

use super::{DEVICES, Device, Function, Next, Registry, chained, device_hook};
use crate::trace::Trace;

const INTERFACE_VERSION: u32 = 2;
/// `VK_LAYER_LINK_INFO`
const LINK: u32 = 0;

static INSTANCES: Registry<Instance> = Registry::new();

/// The functions of a device that come with an instance's extension. Some loaders give them only for that, and
/// crash if they are asked while a device is being made.
const OF_INSTANCE: [&CStr; 2] = [c"vkSetDebugUtilsObjectNameEXT", c"vkCmdBeginDebugUtilsLabelEXT"];

#[derive(Clone, Copy)]
struct Instance {
    handle: vk::Instance,
    find: vk::PFN_vkGetInstanceProcAddr,
    /// As in [`OF_INSTANCE`].
    functions: [Option<Function>; 2],
}

/// `VkNegotiateLayerInterface`
#[repr(C)]
struct Interface {
    kind: u32,
    next: *mut c_void,
    version: u32,
    find_for_instance: Option<vk::PFN_vkGetInstanceProcAddr>,
    find_for_device: Option<vk::PFN_vkGetDeviceProcAddr>,
    find_for_physical_device: Option<Function>,
}

/// `VkLayerInstanceCreateInfo` and `VkLayerDeviceCreateInfo`.
#[repr(C)]
struct LoaderInfo {
    kind: vk::StructureType,
    next: *const c_void,
    function: u32,
    link: *const Link,
}

/// `VkLayerDeviceLink`. That of an instance has another function last.
#[derive(Clone, Copy)]
#[repr(C)]
struct Link {
    next: *const Link,
    find_for_instance: vk::PFN_vkGetInstanceProcAddr,
    find_for_device: Option<vk::PFN_vkGetDeviceProcAddr>,
}

#[unsafe(export_name = "vkNegotiateLoaderLayerInterfaceVersion")]
unsafe extern "system" fn negotiate(interface: *mut Interface) -> vk::Result {
    if (*interface).version < INTERFACE_VERSION {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    }
    (*interface).version = INTERFACE_VERSION;
    (*interface).find_for_instance = Some(find_for_instance);
    (*interface).find_for_device = Some(find_for_device);
    (*interface).find_for_physical_device = None;
    vk::Result::SUCCESS
}

unsafe extern "system" fn find_for_instance(
    instance: vk::Instance,
    name: *const c_char,
) -> Option<Function> {
    Some(match CStr::from_ptr(name).to_bytes() {
        b"vkGetInstanceProcAddr" => {
            transmute::<vk::PFN_vkGetInstanceProcAddr, Function>(find_for_instance)
        }
        b"vkGetDeviceProcAddr" => {
            transmute::<vk::PFN_vkGetDeviceProcAddr, Function>(find_for_device)
        }
        b"vkCreateInstance" => transmute::<vk::PFN_vkCreateInstance, Function>(create_instance),
        b"vkDestroyInstance" => transmute::<vk::PFN_vkDestroyInstance, Function>(destroy_instance),
        b"vkCreateDevice" => transmute::<vk::PFN_vkCreateDevice, Function>(create_device),
        _ => {
            let (next, name) =
                ((INSTANCES.get(instance)?.find)(instance, name)?, CStr::from_ptr(name));
            device_hook(name).filter(|_| OF_INSTANCE.contains(&name)).unwrap_or(next)
        }
    })
}

unsafe extern "system" fn find_for_device(
    device: vk::Device,
    name: *const c_char,
) -> Option<Function> {
    let wanted = CStr::from_ptr(name);
    if wanted == c"vkGetDeviceProcAddr" {
        return Some(transmute::<vk::PFN_vkGetDeviceProcAddr, Function>(find_for_device));
    }
    (DEVICES.get(device)?.find)(device, name).map(|next| device_hook(wanted).unwrap_or(next))
}

/// This layer's link, which it takes off the chain for the next.
unsafe fn take_link(chain: *const c_void, kind: vk::StructureType) -> Option<Link> {
    let info =
        chained::<LoaderInfo>(chain, kind).find(|info| (**info).function == LINK)?.cast_mut();
    let link = *(*info).link.as_ref()?;
    (*info).link = link.next;
    Some(link)
}

unsafe extern "system" fn create_instance(
    info: *const vk::InstanceCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    instance: *mut vk::Instance,
) -> vk::Result {
    let link = take_link((*info).p_next, vk::StructureType::LOADER_INSTANCE_CREATE_INFO);
    let find = link.map(|link| link.find_for_instance);
    let create = find.and_then(|find| find(vk::Instance::null(), c"vkCreateInstance".as_ptr()));
    let Some((find, create)) = find.zip(create) else {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    };
    let result = transmute::<Function, vk::PFN_vkCreateInstance>(create)(info, allocator, instance);
    if result == vk::Result::SUCCESS {
        let functions = OF_INSTANCE.map(|name| find(*instance, name.as_ptr()));
        INSTANCES.insert(*instance, Instance { handle: *instance, find, functions });
    }
    result
}

unsafe extern "system" fn destroy_instance(
    instance: vk::Instance,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    if let Some(destroy) =
        INSTANCES.remove(instance).and_then(|it| (it.find)(instance, c"vkDestroyInstance".as_ptr()))
    {
        transmute::<Function, vk::PFN_vkDestroyInstance>(destroy)(instance, allocator);
    }
}

unsafe extern "system" fn create_device(
    gpu: vk::PhysicalDevice,
    info: *const vk::DeviceCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    device: *mut vk::Device,
) -> vk::Result {
    let link = take_link((*info).p_next, vk::StructureType::LOADER_DEVICE_CREATE_INFO);
    let (Some(Link { find_for_instance, find_for_device: Some(find), .. }), Some(instance)) =
        (link, INSTANCES.get(gpu))
    else {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    };
    let of_instance = |name: &CStr| {
        find_for_instance(instance.handle, name.as_ptr())
            .map_or(std::ptr::null(), |it| it as *const c_void)
    };
    let calls = ash::InstanceFnV1_0::load(of_instance);
    let result = (calls.create_device)(gpu, info, allocator, device);
    if result != vk::Result::SUCCESS {
        return result;
    }
    let (mut about, mut memory) = Default::default();
    (calls.get_physical_device_properties)(gpu, &mut about);
    (calls.get_physical_device_memory_properties)(gpu, &mut memory);
    let trace = Trace::start(&about.device_name_as_c_str().unwrap_or_default().to_string_lossy());
    let kinds =
        memory.memory_types_as_slice().iter().map(|it| kind_of(it.property_flags)).collect();
    let next = Next::load(|name| {
        let of_instance =
            || instance.functions[OF_INSTANCE.iter().position(|known| *known == name)?];
        find(*device, name.as_ptr()).or_else(of_instance)
    });
    let (memories, work) = (Mutex::default(), Mutex::default());
    DEVICES.insert(*device, Arc::new(Device { find, next, kinds, trace, memories, work }));
    result
}

pub unsafe extern "system" fn destroy_device(
    device: vk::Device,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    if let Some(watched) = DEVICES.remove(device) {
        watched.trace.finish();
        (watched.next.destroy_device)(device, allocator);
    }
}

/// Many programs exit without destroying their devices. This runs after their own handlers, which may.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = finish_traces;

extern "C" fn finish_traces() {
    DEVICES
        .0
        .try_read()
        .iter()
        .flat_map(|all| all.iter())
        .for_each(|(_, device)| device.trace.finish());
}

fn kind_of(flags: vk::MemoryPropertyFlags) -> &'static str {
    use vk::MemoryPropertyFlags as Flags;
    match [Flags::DEVICE_LOCAL, Flags::HOST_VISIBLE].map(|flag| flags.contains(flag)) {
        [true, true] => "mapped",
        [false, true] => "pinned",
        _ => "device",
    }
}
