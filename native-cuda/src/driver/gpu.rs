//! What the driver says about a device, before any context exists.

use std::ffi::{CStr, c_int};

use cudarc::driver::sys::CUdevice;

use super::{Driver, Failure, attribute, constants::memory, range::properties};

/// One of the driver's devices. An `Err` of its methods describes the call that failed.
#[derive(Clone, Copy)]
pub(crate) struct Gpu {
    pub driver: Driver,
    pub index: usize,
    pub(super) handle: CUdevice,
}

impl Driver {
    pub fn gpus(self) -> Result<Vec<Gpu>, String> {
        // SAFETY: the pointer is to a local.
        let count = self.ask(0, |count| unsafe { call!(self.api, cuDeviceGetCount(count)) })?;
        let gpus = (0..count).map(|index| {
            // SAFETY: the pointer is to a local.
            let handle = self.ask(0, |gpu| unsafe { call!(self.api, cuDeviceGet(gpu, index)) })?;
            Ok(Gpu { driver: self, index: index as usize, handle })
        });
        gpus.collect()
    }

    pub(super) fn ask<T>(
        self,
        mut answer: T,
        call: impl FnOnce(&mut T) -> Result<(), Failure>,
    ) -> Result<T, String> {
        call(&mut answer).map(|()| answer).map_err(|failure| failure.describe(self.api))
    }
}

impl Gpu {
    pub fn name(&self) -> Result<String, String> {
        // SAFETY: the length is the array's, less a byte that stays NUL.
        let name = self.driver.ask([0u8; 256], |name| unsafe {
            call!(self.driver.api, cuDeviceGetName(name.as_mut_ptr().cast(), 255, self.handle))
        })?;
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into())
    }

    /// Under MIG, that of the instance.
    pub fn uuid(&self) -> Result<[u8; 16], String> {
        // SAFETY: a `CUuuid` is 16 bytes.
        self.driver.ask([0; 16], |uuid| unsafe {
            call!(self.driver.api, cuDeviceGetUuid_v2(uuid, self.handle))
        })
    }

    pub fn memory_bytes(&self) -> Result<u64, String> {
        // SAFETY: the pointer is to a local.
        let bytes = self.driver.ask(0, |bytes| unsafe {
            call!(self.driver.api, cuDeviceTotalMem_v2(bytes, self.handle))
        });
        Ok(bytes? as u64)
    }

    /// One of the [`attribute`]s.
    pub fn attribute(&self, which: u32) -> Result<u32, String> {
        // SAFETY: the pointer is to a local.
        let value = self.driver.ask(0, |value: &mut c_int| unsafe {
            call!(self.driver.api, cuDeviceGetAttribute(value, which, self.handle))
        });
        Ok(value?.max(0) as u32)
    }

    /// The unit of mapping, if it has virtual memory management.
    pub fn page_bytes(&self) -> Result<Option<u64>, String> {
        self.granularity(memory::HANDLE_TYPE_NONE, memory::ALLOC_GRANULARITY_RECOMMENDED)
    }

    /// The unit of the memory that it can share by a descriptor, if it has such.
    pub fn shareable_unit(&self) -> Result<Option<u64>, String> {
        let supported = attribute::HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED;
        if !cfg!(target_os = "linux") || self.attribute(supported)? == 0 {
            return Ok(None);
        }
        self.granularity(
            memory::HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
            memory::ALLOC_GRANULARITY_MINIMUM,
        )
    }

    fn granularity(&self, handle_types: u32, which: u32) -> Result<Option<u64>, String> {
        if self.attribute(attribute::VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)? == 0 {
            return Ok(None);
        }
        let properties = properties(self, handle_types);
        // SAFETY: both pointers are to locals.
        let bytes = self.driver.ask(0, |bytes| unsafe {
            call!(self.driver.api, cuMemGetAllocationGranularity(bytes, &properties, which))
        })?;
        Ok((bytes > 0).then_some(bytes as u64))
    }

    /// Whether it can address the memory of `other`.
    pub fn reaches(&self, other: &Self) -> bool {
        let ask = || {
            // SAFETY: the pointer is to a local.
            self.driver.ask(0, |can| unsafe {
                call!(self.driver.api, cuDeviceCanAccessPeer(can, self.handle, other.handle))
            })
        };
        self.handle == other.handle || ask() == Ok(1)
    }
}
