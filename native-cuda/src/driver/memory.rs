//! Plain allocations: device, managed and pinned.

use std::{
    ffi::c_void,
    ptr::{self, NonNull, null_mut},
    sync::Arc,
};

use tenure_core::{
    MemoryKind,
    backend::{Fault, HostMemory},
};

use super::{
    Context,
    constants::{host, memory, memory_type, pointer},
    context::refuse_if_forked,
};

/// Device or managed memory.
pub(crate) struct Allocation {
    context: Arc<Context>,
    pub address: u64,
    /// Its size, if it is managed.
    managed_bytes: Option<usize>,
}

impl Allocation {
    pub fn new(context: &Arc<Context>, bytes: u64, managed: bool) -> Result<Self, Fault> {
        let (mut address, bytes) = (0, bytes as usize);
        // SAFETY: the pointer is to a local.
        context.relaxed(|api| unsafe {
            match managed {
                true => call!(api, cuMemAllocManaged(&mut address, bytes, memory::ATTACH_GLOBAL)),
                false => call!(api, cuMemAlloc_v2(&mut address, bytes)),
            }
        })?;
        Ok(Self { context: context.clone(), address, managed_bytes: managed.then_some(bytes) })
    }

    /// For a device that lets the host touch managed memory while kernels run.
    pub fn host_memory(self: &Arc<Self>) -> Option<HostMemory> {
        let start = NonNull::new(ptr::with_exposed_provenance_mut(self.address as usize))?;
        // SAFETY: managed memory has one address, and this keeps it.
        Some(unsafe { HostMemory::new(start, self.managed_bytes?, self.clone()) })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: core drops memory only when no work uses it.
        self.context.release(|api| unsafe { call!(api, cuMemFree_v2(self.address)) });
    }
}

/// Page-locked host memory, which every device reaches at the host's address.
pub(crate) struct Pinned {
    context: Arc<Context>,
    start: *mut u8,
    bytes: u64,
}

// SAFETY: it is plain memory that this owns.
unsafe impl Send for Pinned {}
// SAFETY: core gives each part of it to one user at a time.
unsafe impl Sync for Pinned {}

impl Pinned {
    pub fn new(context: &Arc<Context>, bytes: u64) -> Result<Self, Fault> {
        let (mut start, flags) = (null_mut(), host::PORTABLE | host::DEVICEMAP);
        // SAFETY: the pointer is to a local.
        context.relaxed(|api| unsafe {
            call!(api, cuMemHostAlloc(&mut start, bytes as usize, flags))
        })?;
        Ok(Self { context: context.clone(), start: start.cast(), bytes })
    }

    pub fn address(&self) -> u64 {
        self.start.expose_provenance() as u64
    }

    pub fn host_memory(self: &Arc<Self>) -> Option<HostMemory> {
        // SAFETY: this keeps the bytes, and the host sees all that finished work wrote there.
        Some(unsafe {
            HostMemory::new(NonNull::new(self.start)?, self.bytes as usize, self.clone())
        })
    }

    /// For staging that no work is using.
    pub fn write(&self, at: u64, data: &[u8]) -> Result<(), Fault> {
        let to = self.part(at, data.len())?;
        // SAFETY: the bytes are within the allocation, and no reference to it is ever made.
        unsafe { ptr::copy_nonoverlapping(data.as_ptr(), to, data.len()) };
        Ok(())
    }

    /// For staging that finished work has filled.
    pub fn read(&self, at: u64, into: &mut [u8]) -> Result<(), Fault> {
        let from = self.part(at, into.len())?;
        // SAFETY: as in `write`.
        unsafe { ptr::copy_nonoverlapping(from, into.as_mut_ptr(), into.len()) };
        Ok(())
    }

    fn part(&self, at: u64, bytes: usize) -> Result<*mut u8, Fault> {
        // A child either lacks these pages or shares them with its parent.
        refuse_if_forked()?;
        match at.checked_add(bytes as u64) {
            Some(end) if end <= self.bytes => Ok(self.start.wrapping_add(at as usize)),
            _ => Err(Fault::Refused("a transfer is larger than its staging".into())),
        }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: core drops memory only when no work uses it.
        self.context.release(|api| unsafe { call!(api, cuMemFreeHost(self.start.cast())) });
    }
}

/// What the driver knows of an address.
pub(crate) struct Whereabouts {
    pub kind: MemoryKind,
    pub gpu_index: usize,
    /// From the address to the end of its allocation, where the driver tells.
    pub room: Option<u64>,
}

impl Context {
    /// `None` if the address is not CUDA's.
    pub fn whereabouts(&self, address: u64) -> Result<Option<Whereabouts>, Fault> {
        let mut asked = [
            pointer::MEMORY_TYPE,
            pointer::IS_MANAGED,
            pointer::DEVICE_ORDINAL,
            pointer::RANGE_START_ADDR,
            pointer::RANGE_SIZE,
        ];
        let mut answers = [0u64; 5];
        let mut places = answers.each_mut().map(|answer| ptr::from_mut(answer).cast::<c_void>());
        // SAFETY: no answer has more than 8 bytes. CUDA's hosts are little-endian.
        self.bound(|api| unsafe {
            call!(api, cuPointerGetAttributes(5, asked.as_mut_ptr(), places.as_mut_ptr(), address))
        })?;
        let [memory_type, managed, gpu_index, start, bytes] = answers;
        let kind = match memory_type as u32 {
            0 => return Ok(None),
            _ if managed != 0 => MemoryKind::Unified,
            memory_type::HOST => MemoryKind::Pinned,
            _ => MemoryKind::Device,
        };
        let room = (start..start + bytes).contains(&address).then(|| start + bytes - address);
        Ok(Some(Whereabouts { kind, gpu_index: gpu_index as usize, room }))
    }

    pub fn free_bytes(&self) -> Result<u64, Fault> {
        let mut free = 0;
        // SAFETY: the pointers are to a local and a temporary.
        self.relaxed(|api| unsafe { call!(api, cuMemGetInfo_v2(&mut free, &mut 0)) })?;
        Ok(free as u64)
    }
}
