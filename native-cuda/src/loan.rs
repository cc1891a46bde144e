//! Memory that a device uses in place without owning it: the host's, or another device's.

use std::sync::Arc;

use tenure_core::{
    MemoryKind,
    backend::{Fault, HostMemory, Object, downcast},
};

use crate::{
    device::Shared,
    driver::{Context, Registration},
    memory::{Adopted, Backing, Memory, Place},
};

impl Shared {
    pub fn wrap(&self, memory: HostMemory) -> Result<Adopted, Fault> {
        let registration = Registration::new(&self.context, &memory)?;
        let Registration { address, kind, .. } = registration;
        let is_visible = kind == MemoryKind::Pinned || self.traits.shares_unified_memory;
        let backing = if is_visible { Backing::Host(memory.clone()) } else { Backing::Unknown };
        // In this order, the memory is unregistered before it goes.
        let owner = Arc::new((registration, memory));
        Ok(Adopted::new(&self.context, Place { address, kind }, backing, owner))
    }

    /// `None` if this device cannot reach `memory`, which is in the context `home`.
    pub fn borrow(
        &self,
        home: &Context,
        memory: &Object,
        loan: Object,
    ) -> Result<Option<Adopted>, Fault> {
        let here = &self.context;
        let (is_one_gpu, is_near) = (here.gpu.index == home.gpu.index, here.gpu.reaches(&home.gpu));
        match downcast(memory)? {
            _ if here.handle() == home.handle() => {}
            Memory::Pinned(_) | Memory::Unified(_) => {}
            // Two contexts of one GPU cannot be peers.
            Memory::Device(_) if is_near && !is_one_gpu => home.open_to(here)?,
            // How it was allocated is not known, and so neither is what would open it.
            Memory::Adopted(_) => return Ok(None),
            memory => match memory.range().filter(|_| is_near) {
                Some(range) => range.admit(&here.gpu).map_err(as_the_lenders)?,
                None => return Ok(None),
            },
        }
        Ok(Some(Adopted::new(here, Place::of(memory, 0)?, Backing::Peer(memory.clone()), loan)))
    }
}

fn as_the_lenders(fault: Fault) -> Fault {
    match fault {
        Fault::Lost(cause) => Fault::Refused(format!("the other device is lost: {cause}")),
        fault => fault,
    }
}
