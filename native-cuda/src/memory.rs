//! The kinds of memory that a buffer can lie in.

use std::sync::Arc;

use tenure_core::{
    MemoryKind,
    backend::{Fault, Object, downcast},
};

#[cfg(target_os = "linux")]
use crate::driver::Shareable;
use crate::driver::{Allocation, Context, Pinned, Range, is_forked};

pub(crate) enum Memory {
    Device(Allocation),
    Paged(Range),
    Pinned(Arc<Pinned>),
    Unified(Arc<Allocation>),
    #[cfg(target_os = "linux")]
    Shareable(Shareable),
    Adopted(Adopted),
}

impl Memory {
    /// Its addresses, if each device needs a grant of its own to reach them.
    pub fn range(&self) -> Option<&Range> {
        match self {
            Self::Paged(range) => Some(range),
            #[cfg(target_os = "linux")]
            Self::Shareable(memory) => Some(&memory.range),
            _ => None,
        }
    }
}

/// The application's own memory.
pub(crate) struct Adopted {
    pub address: u64,
    pub kind: MemoryKind,
    pub owner: Option<Object>,
    pub context: Arc<Context>,
}

impl Drop for Adopted {
    fn drop(&mut self) {
        if is_forked() {
            // Its destructor would call the driver.
            std::mem::forget(self.owner.take());
        } else {
            self.context.quiesce_if_lost();
        }
    }
}

/// A byte of memory, as the driver names it.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub address: u64,
    pub kind: MemoryKind,
}

impl Place {
    #[inline]
    pub fn of(memory: &Object, offset: u64) -> Result<Self, Fault> {
        let (start, kind) = match downcast(memory)? {
            Memory::Device(memory) => (memory.address, MemoryKind::Device),
            Memory::Paged(memory) => (memory.address, MemoryKind::Device),
            Memory::Pinned(memory) => (memory.address(), MemoryKind::Pinned),
            Memory::Unified(memory) => (memory.address, MemoryKind::Unified),
            #[cfg(target_os = "linux")]
            Memory::Shareable(memory) => (memory.range.address, MemoryKind::Device),
            Memory::Adopted(memory) => (memory.address, memory.kind),
        };
        Ok(Self { address: start + offset, kind })
    }

    pub fn in_staging(staging: &Pinned, at: u64) -> Self {
        Self { address: staging.address() + at, kind: MemoryKind::Pinned }
    }
}
