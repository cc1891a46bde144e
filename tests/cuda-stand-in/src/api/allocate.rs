//! Plain device memory and managed memory.

use std::sync::Arc;

use super::ipc::is_open_elsewhere;
use super::require;
use crate::abi::*;
use crate::driver::{Driver, Locked};
use crate::memory::{Block, Charge, Kind, Mapping};
use crate::objection::Offence;
use crate::schedule::Work;

entry_points!(
    #[since(3020)]
    fn cuMemGetInfo_v2(d: &mut Locked, free: Out<usize>, total: Out<usize>) -> Status {
        let used = d.devices[d.current()?.device].used_bytes();
        free.offer(d.settings.memory.saturating_sub(used));
        total.offer(d.settings.memory);
        Ok(())
    }

    #[since(3020)]
    fn cuMemAlloc_v2(d: &mut Locked, out: Out<CUdeviceptr>, bytes: usize) -> Status {
        let owner = d.current()?;
        require(bytes > 0 && !out.is_null())?;
        d.forbid_during_capture()?;
        let block = Block::hidden(bytes, Some(d.charge_device(owner.device, bytes)?))?;
        let start = d.memory.claim_barely_aligned(bytes)?;
        let mapping = Mapping::new(start, Kind::Device, owner, block.into(), d.serial);
        out.set(d.memory.insert(mapping).start)
    }

    #[since(6000)]
    fn cuMemAllocManaged(
        d: &mut Locked,
        out: Out<CUdeviceptr>,
        bytes: usize,
        flags: u32,
    ) -> Status {
        let owner = d.current()?;
        let attachments = [CUmemAttach_flags::GLOBAL.0, CUmemAttach_flags::HOST.0];
        require(bytes > 0 && !out.is_null() && attachments.contains(&flags))?;
        d.forbid_during_capture()?;
        let block = Block::shared(bytes, d.charge_device(owner.device, bytes)?, d.settings.work)?;
        let mapping =
            Mapping::new(block.host_address(), Kind::Managed, owner, block.into(), d.serial);
        out.set(d.memory.insert(mapping).start)
    }

    #[since(3020)]
    fn cuMemFree_v2(d: &mut Locked, address: CUdeviceptr) -> Status {
        if address == 0 {
            return d.current().map(drop);
        }
        let mapping = d.allocation(address, &[Kind::Device, Kind::Pooled, Kind::Managed])?;
        d.forbid_during_capture()?;
        if is_open_elsewhere(&mapping.block) {
            let why = format!("cuMemFree: another process has not closed its handle to {mapping}");
            d.object(Offence::Misuse, why);
        }
        d.return_to_pool(&mapping);
        d.free_now(mapping)
    }

    #[since(8000)]
    fn cuMemPrefetchAsync(
        d: &mut Locked,
        address: CUdeviceptr,
        bytes: usize,
        device: CUdevice,
        stream: CUstream,
    ) -> Status {
        processor(d, device)?;
        hint_in_stream(d, address, bytes, stream)
    }

    #[since(12020)]
    fn cuMemPrefetchAsync_v2(
        d: &mut Locked,
        address: CUdeviceptr,
        bytes: usize,
        location: CUmemLocation,
        flags: u32,
        stream: CUstream,
    ) -> Status {
        require(flags == 0)?;
        processor(d, ordinal_of(location)?)?;
        hint_in_stream(d, address, bytes, stream)
    }

    #[since(8000)]
    fn cuMemAdvise(
        d: &mut Locked,
        address: CUdeviceptr,
        bytes: usize,
        advice: CUmem_advise,
        device: CUdevice,
    ) -> Status {
        advise(d, address, bytes, advice, Ok(device))
    }

    #[since(12020)]
    fn cuMemAdvise_v2(
        d: &mut Locked,
        address: CUdeviceptr,
        bytes: usize,
        advice: CUmem_advise,
        location: CUmemLocation,
    ) -> Status {
        advise(d, address, bytes, advice, ordinal_of(location))
    }
);

fn ordinal_of(location: CUmemLocation) -> Status<CUdevice> {
    match location.r#type {
        CUmemLocationType::DEVICE => Ok(location.id),
        CUmemLocationType::HOST => Ok(CU_DEVICE_CPU),
        _ => Err(CUresult::INVALID_VALUE),
    }
}

fn processor(d: &Driver, ordinal: CUdevice) -> Status {
    if ordinal == CU_DEVICE_CPU { Ok(()) } else { d.device(ordinal).map(drop) }
}

fn require_managed(d: &Driver, address: u64, bytes: usize) -> Status {
    let mapping = d.memory.live(address).filter(|mapping| mapping.kind == Kind::Managed);
    require(bytes > 0 && mapping.is_some_and(|mapping| bytes as u64 <= mapping.end() - address))
}

/// Managed memory has one home here, so a valid hint changes nothing.
fn hint_in_stream(d: &mut Driver, address: u64, bytes: usize, stream: CUstream) -> Status {
    let slot = d.stream(stream)?;
    require_managed(d, address, bytes)?;
    d.forbid_capture_on(slot)?;
    d.enqueue(slot, Work::Nothing);
    Ok(())
}

fn advise(
    d: &mut Driver,
    address: u64,
    bytes: usize,
    advice: CUmem_advise,
    device: Status<CUdevice>,
) -> Status {
    type A = CUmem_advise;
    d.current()?;
    require_managed(d, address, bytes)?;
    match advice {
        A::SET_READ_MOSTLY | A::UNSET_READ_MOSTLY | A::UNSET_PREFERRED_LOCATION => Ok(()),
        A::SET_PREFERRED_LOCATION | A::SET_ACCESSED_BY | A::UNSET_ACCESSED_BY => {
            processor(d, device?)
        }
        _ => Err(CUresult::INVALID_VALUE),
    }
}

impl Driver {
    pub fn charge_device(&mut self, device: usize, bytes: usize) -> Status<Charge> {
        self.devices[device].charge(bytes, self.settings.memory)
    }

    /// The allocation of one of these kinds that starts at `address`, if this thread may free it.
    pub fn allocation(&mut self, address: u64, kinds: &[Kind]) -> Status<Arc<Mapping>> {
        let found =
            self.memory.live(address).filter(|m| m.start == address && kinds.contains(&m.kind));
        let Some(mapping) = found.cloned() else {
            let why = format!("{address:#x} is not the start of a live allocation of this kind");
            return self.refuse(Offence::BadAddress, CUresult::INVALID_VALUE, why);
        };
        let portable = mapping.flags & HostAllocFlags::PORTABLE.0 != 0;
        match mapping.owner {
            Some(owner) if !portable => self.require_bound(owner, "memory")?,
            _ => _ = self.bound_context()?,
        }
        Ok(mapping)
    }

    /// A real driver may wait for work here, and does not promise to.
    pub fn free_now(&mut self, mapping: Arc<Mapping>) -> Status {
        let Mapping { start, device, .. } = *mapping;
        drop(mapping);
        self.require_idle(start, self.call, None);
        self.remove_mapping(start);
        self.health(device)
    }
}
