//! A context of one device.

use std::{
    ffi::{CStr, c_char, c_void},
    ptr,
};

use opencl_sys::{CL_CONTEXT_PLATFORM, cl_context, cl_context_properties};

use super::{Gpu, Owned, Status};

pub(crate) struct Context {
    handle: Owned,
    pub gpu: Gpu,
}

impl Context {
    pub fn new(gpu: Gpu) -> Result<Self, Status> {
        let properties = [CL_CONTEXT_PLATFORM, gpu.platform as cl_context_properties, 0];
        let (properties, none) = (properties.as_ptr(), ptr::null_mut());
        // SAFETY: the properties end in a zero, and the callback needs no data.
        let handle = unsafe {
            create!(clCreateContext(properties, 1, &gpu.id, Some(relay), none), clReleaseContext)
        };
        Ok(Self { handle: handle?, gpu })
    }

    pub fn raw(&self) -> cl_context {
        self.handle.raw
    }
}

/// Some drivers explain an error code only here.
unsafe extern "C" fn relay(message: *const c_char, _: *const c_void, _: usize, _: *mut c_void) {
    if !message.is_null() {
        // SAFETY: the driver passes a string that lasts for the call.
        log::warn!("the OpenCL driver says: {:?}", unsafe { CStr::from_ptr(message) });
    }
}
