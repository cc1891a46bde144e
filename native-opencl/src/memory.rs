//! Which of OpenCL's memories serves each of Tenure's kinds, and staging.
#![allow(unsafe_code)]

use std::sync::{Arc, atomic::Ordering::Relaxed};

use tenure_core::{
    MemoryKind,
    backend::{Fault, HostMemory, Object, Region, downcast},
};

use crate::{
    device::Shared,
    driver::{self, Handle, Storage},
};

/// How much memory a device shares with the host. Each level has those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sharing {
    /// It has only memory objects.
    None,
    /// Addresses, whose bytes the host reaches through commands.
    Coarse,
    /// The bytes of the driver's allocations.
    Fine,
    /// All memory of the process.
    System,
}

pub(crate) struct Memory {
    pub storage: Storage,
    device: Arc<Shared>,
    /// How much of the device's room it takes.
    counted: u64,
}

impl Memory {
    pub fn new(device: &Arc<Shared>, kind: MemoryKind, bytes: u64) -> Result<Self, Fault> {
        let size = usize::try_from(bytes).map_err(|_| Fault::OutOfMemory)?;
        let fine = kind == MemoryKind::Unified && device.sharing >= Sharing::Fine;
        let storage = match device.sharing {
            Sharing::None => Storage::object(&device.context, size)?,
            _ => Storage::shared(&device.context, size, fine)?,
        };
        // Drivers allocate at first use, when it is too late for the pool to make room.
        let counted = if fine { 0 } else { bytes };
        let taken = device.room.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(counted));
        taken.map_err(|_| Fault::OutOfMemory)?;
        Ok(Self { storage, device: device.clone(), counted })
    }

    /// Fine-grained memory is pinned, and needs no command to map it, which would wait for the device.
    pub fn staging(device: &Arc<Shared>, bytes: u64) -> Result<Self, Fault> {
        let storage = match device.sharing {
            Sharing::None | Sharing::Coarse => Storage::pages(bytes as usize)?,
            _ => Storage::shared(&device.context, bytes as usize, true)?,
        };
        Ok(Self { storage, device: device.clone(), counted: 0 })
    }

    pub fn wrap(device: &Arc<Shared>, memory: HostMemory) -> Self {
        Self { storage: Storage::lent(memory), device: device.clone(), counted: 0 }
    }

    pub fn on_host(memory: &Object) -> Option<HostMemory> {
        // SAFETY: the storage is a part of `memory`.
        unsafe { memory.downcast_ref::<Self>()?.storage.host_memory(memory) }
    }

    pub fn read_download(&self, at: u64, into: &mut [u8]) -> Result<(), Fault> {
        // SAFETY: core asks after the download's fence, and lends the staging to nobody meanwhile.
        unsafe { driver::copy_to_host(&self.storage, at, into) }
    }
}

/// Where `region` starts.
pub(crate) fn start(region: Region<'_>) -> Result<Handle, Fault> {
    downcast::<Memory>(region.memory)?.storage.at(region.offset, region.bytes)
}

impl Drop for Memory {
    fn drop(&mut self) {
        // Core gives up on a lost device's work, but the driver may still be running some of it,
        // and `clSVMFree` does not wait.
        if !driver::is_forked() {
            self.device.streams.finish_if_lost();
        }
        self.device.room.fetch_add(self.counted, Relaxed);
    }
}
