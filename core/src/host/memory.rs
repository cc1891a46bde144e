//! Host memory that worker threads share.
#![allow(unsafe_code)]

use std::{
    alloc::{self, Layout},
    ptr::NonNull,
    sync::Arc,
};

use crate::{
    backend::{Fault, Object, Region},
    pool::BLOCK_ALIGNMENT,
};

/// An aligned allocation of bytes that are all initialised.
pub(super) struct Memory {
    allocation: NonNull<u8>,
    layout: Layout,
    len: usize,
}

// SAFETY: it owns plain bytes, and gives access to them only through the unsafe methods of `Slice`.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

impl Memory {
    pub fn zeroed(bytes: u64) -> Result<Object, Fault> {
        let len = usize::try_from(bytes).map_err(|_| Fault::OutOfMemory)?;
        // Aligned by hand: with a large alignment the allocator would touch every page to clear it.
        let size = len.checked_add(BLOCK_ALIGNMENT as usize).ok_or(Fault::OutOfMemory)?;
        let layout = Layout::array::<u8>(size).map_err(|_| Fault::OutOfMemory)?;
        // SAFETY: the layout's size is not zero.
        let allocation = NonNull::new(unsafe { alloc::alloc_zeroed(layout) });
        Ok(Arc::new(Self { allocation: allocation.ok_or(Fault::OutOfMemory)?, layout, len }))
    }

    fn start(&self) -> *mut u8 {
        let allocation = self.allocation.as_ptr();
        allocation.wrapping_add(allocation.addr().wrapping_neg() % BLOCK_ALIGNMENT as usize)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout, and every `Slice` of it is gone.
        unsafe { alloc::dealloc(self.allocation.as_ptr(), self.layout) }
    }
}

/// Bytes within a [`Memory`], which it keeps alive.
pub(super) struct Slice {
    memory: Arc<Memory>,
    offset: usize,
    len: usize,
}

impl Slice {
    pub fn new(Region { memory, offset, bytes }: Region<'_>) -> Result<Self, Fault> {
        let memory = memory.clone().downcast::<Memory>().ok();
        let within = |memory: &Arc<Memory>| {
            offset.checked_add(bytes).is_some_and(|end| end <= memory.len as u64)
        };
        let memory = memory
            .filter(within)
            .ok_or_else(|| Fault::Refused("bytes outside host memory".into()))?;
        Ok(Self { memory, offset: offset as usize, len: bytes as usize })
    }

    fn start(&self) -> *mut u8 {
        self.memory.start().wrapping_add(self.offset)
    }

    /// # Safety
    /// Nobody writes these bytes while the result lives.
    pub unsafe fn bytes(&self) -> &[u8] {
        // SAFETY: `new` checked the bounds, the bytes are initialised, and the caller rules out writers.
        unsafe { std::slice::from_raw_parts(self.start(), self.len) }
    }

    /// # Safety
    /// Nobody else reads or writes these bytes while the result lives.
    #[allow(clippy::mut_from_ref, reason = "exclusive access is the caller's promise")]
    pub unsafe fn bytes_mut(&self) -> &mut [u8] {
        // SAFETY: as for `bytes`, and the caller rules out readers too.
        unsafe { std::slice::from_raw_parts_mut(self.start(), self.len) }
    }
}
