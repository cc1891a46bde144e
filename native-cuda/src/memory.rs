//! The kinds of memory that a buffer can lie in.

use std::sync::Arc;

use tenure_core::{
    MemoryKind,
    backend::{Fault, HostMemory, Object, downcast},
};

use crate::driver::{Allocation, Context, Pinned, Range, is_forked};
#[cfg(target_os = "linux")]
use crate::{drawing::Drawable, driver::Shareable};

pub(crate) enum Memory {
    Device(Allocation),
    Paged(Range),
    Pinned(Arc<Pinned>),
    Unified(Arc<Allocation>),
    #[cfg(target_os = "linux")]
    Shareable(Shareable),
    #[cfg(target_os = "linux")]
    Drawable(Drawable),
    Adopted(Adopted),
}

impl Memory {
    /// Its addresses, if each device needs a grant of its own to reach them.
    pub fn range(&self) -> Option<&Range> {
        match self {
            Self::Paged(range) => Some(range),
            #[cfg(target_os = "linux")]
            Self::Shareable(memory) => Some(&memory.range),
            Self::Adopted(Adopted { backing: Backing::Peer(lent), .. }) => {
                lent.downcast_ref::<Self>()?.range()
            }
            _ => None,
        }
    }
}

/// Memory of the application's, of another device or of another process.
pub(crate) struct Adopted {
    pub place: Place,
    // Before the owner, so that a lender's pool holds the last handle to its memory.
    pub backing: Backing,
    owner: Option<Object>,
    context: Arc<Context>,
}

/// What adopted memory is, besides an address.
pub(crate) enum Backing {
    Unknown,
    /// The host may use it in place.
    Host(HostMemory),
    /// Another device's [`Memory`].
    Peer(Object),
}

impl Adopted {
    pub fn new(context: &Arc<Context>, place: Place, backing: Backing, owner: Object) -> Self {
        Self { place, backing, owner: Some(owner), context: context.clone() }
    }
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
            #[cfg(target_os = "linux")]
            Memory::Drawable(memory) => (memory.imported.address, MemoryKind::Device),
            Memory::Adopted(memory) => (memory.place.address, memory.place.kind),
        };
        Ok(Self { address: start + offset, kind })
    }

    pub fn in_staging(staging: &Pinned, at: u64) -> Self {
        Self { address: staging.address() + at, kind: MemoryKind::Pinned }
    }
}
