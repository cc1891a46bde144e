//! The real driver's functions.

use std::{
    collections::BTreeMap,
    ffi::{CStr, CString},
    sync::Mutex,
};

pub type Function = ash::vk::PFN_vkVoidFunction;

/// Those that the loader has asked for. lavapipe has one of each for all its devices.
static FOUND: Mutex<BTreeMap<CString, unsafe extern "system" fn()>> = Mutex::new(BTreeMap::new());

/// # Safety
/// `F` is the type of the symbol.
pub unsafe fn exported<F>(name: &CStr) -> F {
    // SAFETY: both names are C strings. The library is never unloaded.
    unsafe {
        let library =
            libc::dlopen(c"libvulkan_lvp.so".as_ptr(), libc::RTLD_NOW | libc::RTLD_NODELETE);
        assert!(!library.is_null(), "install mesa-vulkan-drivers");
        std::mem::transmute_copy(&libc::dlsym(library, name.as_ptr()))
    }
}

pub fn remember(name: &CStr, function: Function) {
    FOUND.lock().unwrap().extend(function.map(|function| (name.to_owned(), function)));
}

/// # Safety
/// `F` is the type of the function.
pub unsafe fn remembered<F>(name: &str) -> F {
    let function = FOUND.lock().unwrap()[&CString::new(name).unwrap()];
    // SAFETY: as the caller promises.
    unsafe { std::mem::transmute_copy(&function) }
}

/// lavapipe's own function of this name.
macro_rules! real {
    ($name:ident) => {
        $crate::lavapipe::remembered::<$crate::lavapipe::types::$name>(stringify!($name))
    };
}
pub(crate) use real;

pub mod types {
    pub use ash::vk::{
        PFN_vkCreateDevice as vkCreateDevice, PFN_vkCreateSemaphore as vkCreateSemaphore,
        PFN_vkEnumerateDeviceExtensionProperties as vkEnumerateDeviceExtensionProperties,
        PFN_vkGetDeviceProcAddr as vkGetDeviceProcAddr,
        PFN_vkGetSemaphoreCounterValue as vkGetSemaphoreCounterValue,
        PFN_vkQueueSubmit as vkQueueSubmit, PFN_vkSignalSemaphore as vkSignalSemaphore,
        PFN_vkWaitSemaphores as vkWaitSemaphores,
    };
}
