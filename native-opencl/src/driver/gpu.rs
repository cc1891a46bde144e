//! The devices of all platforms, and questions to them.

use std::{ffi::c_void, ptr::null_mut};

use opencl_sys::*;

use super::{API, Status};

#[derive(Clone, Copy)]
pub(crate) struct Gpu {
    pub platform: cl_platform_id,
    pub id: cl_device_id,
}

// SAFETY: both are names that the driver keeps valid for the whole process, on any thread.
unsafe impl Send for Gpu {}
// SAFETY: as above.
unsafe impl Sync for Gpu {}

impl Gpu {
    /// `Err` is why OpenCL cannot be asked.
    pub fn all() -> Result<Vec<Self>, String> {
        API.as_ref()?;
        // SAFETY: `list` passes room for as many as it says.
        let found = list(|room, ids, count| unsafe { call!(clGetPlatformIDs(room, ids, count)) });
        let platforms = match found {
            Err(status) if status.code == CL_PLATFORM_NOT_FOUND_KHR => Vec::new(),
            found => found.map_err(|status| status.to_string())?,
        };
        let mut all = Vec::new();
        for platform in platforms {
            // SAFETY: as above.
            let found = list(|room, ids, count| unsafe {
                call!(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, room, ids, count))
            });
            match found {
                Ok(ids) => all.extend(ids.into_iter().map(|id| Self { platform, id })),
                Err(status) => log::info!("passing over an OpenCL platform: {status}"),
            }
        }
        Ok(all)
    }

    /// Empty if the device does not know the question.
    pub fn bytes(self, question: cl_device_info) -> Vec<u8> {
        // SAFETY: the device is valid.
        unsafe { ask!(clGetDeviceInfo(self.id, question)) }.unwrap_or_default()
    }

    /// An integer of any width, or zero if the device does not know the question.
    pub fn number(self, question: cl_device_info) -> u64 {
        number(&self.bytes(question))
    }

    pub fn sizes(self, question: cl_device_info) -> Vec<u64> {
        self.bytes(question).chunks(size_of::<usize>()).map(number).collect()
    }

    pub fn text(self, question: cl_device_info) -> String {
        text(&self.bytes(question))
    }

    pub fn platform_name(self) -> String {
        // SAFETY: the platform is valid.
        let name = unsafe { ask!(clGetPlatformInfo(self.platform, CL_PLATFORM_NAME)) };
        text(&name.unwrap_or_default())
    }

    /// The major and minor version of OpenCL that the device has.
    pub fn version(self) -> (u32, u32) {
        let text = self.text(CL_DEVICE_VERSION);
        let parse = || {
            let (major, minor) = text.split(' ').nth(1)?.split_once('.')?;
            Some((major.parse().ok()?, minor.parse().ok()?))
        };
        parse().unwrap_or((1, 0))
    }
}

/// Asks `get` how many there are, and then for them.
fn list(
    get: impl Fn(u32, *mut *mut c_void, &mut u32) -> Result<(), Status>,
) -> Result<Vec<*mut c_void>, Status> {
    let mut count = 0;
    get(0, null_mut(), &mut count)?;
    let mut ids = vec![null_mut(); count as usize];
    if count > 0 {
        get(count, ids.as_mut_ptr(), &mut count)?;
    }
    ids.truncate(count as usize);
    Ok(ids)
}

pub(super) fn number(bytes: &[u8]) -> u64 {
    let narrow = bytes.try_into().map(|bytes| u32::from_ne_bytes(bytes).into());
    narrow.or_else(|_| bytes.try_into().map(u64::from_ne_bytes)).unwrap_or(0)
}

pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').trim().to_owned()
}
