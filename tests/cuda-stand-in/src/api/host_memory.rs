//! Pinned host memory. With unified addressing, its device address is its host address.

use std::ffi::c_void;

use super::require;
use crate::abi::*;
use crate::driver::{Driver, Locked};
use crate::memory::{Block, Charge, Kind, Mapping, is_device_address};
use crate::schedule;

entry_points!(
    #[since(3020)]
    fn cuMemAllocHost_v2(d: &mut Locked, out: Out<Out<c_void>>, bytes: usize) -> Status {
        allocate(d, out.cast(), bytes, 0)
    }

    #[since(2020)]
    fn cuMemHostAlloc(d: &mut Locked, out: Out<Out<c_void>>, bytes: usize, flags: u32) -> Status {
        allocate(d, out.cast(), bytes, flags)
    }

    #[since(2000)]
    fn cuMemFreeHost(d: &mut Locked, pointer: Out<c_void>) -> Status {
        if pointer.is_null() {
            return d.current().map(drop);
        }
        let mapping = d.allocation(pointer.address(), &[Kind::Pinned])?;
        d.forbid_during_capture()?;
        d.free_now(mapping)
    }

    #[since(6050)]
    fn cuMemHostRegister_v2(
        d: &mut Locked,
        pointer: Out<c_void>,
        bytes: usize,
        flags: u32,
    ) -> Status {
        let (owner, start) = (d.current()?, pointer.address());
        let end = start.saturating_add(bytes as u64);
        require(start != 0 && bytes > 0 && !is_device_address(end))?;
        if flags & !(HostRegisterFlags::PORTABLE.0 | HostRegisterFlags::DEVICEMAP.0) != 0 {
            return Err(CUresult::NOT_SUPPORTED);
        }
        if d.memory.any_within(start..end) {
            return Err(CUresult::HOST_MEMORY_ALREADY_REGISTERED);
        }
        d.forbid_during_capture()?;
        let block = Block::callers(start, bytes, Some(charge(d, bytes)?));
        let mapping = Mapping::new(start, Kind::Registered, owner, block.into(), d.serial);
        d.memory.insert(Mapping { flags, ..mapping });
        Ok(())
    }

    #[since(4000)]
    fn cuMemHostUnregister(d: &mut Locked, pointer: Out<c_void>) -> Status {
        if d.memory.live(pointer.address()).is_none_or(|mapping| mapping.kind != Kind::Registered) {
            return Err(CUresult::HOST_MEMORY_NOT_REGISTERED);
        }
        let mapping = d.allocation(pointer.address(), &[Kind::Registered])?;
        let outcome = d.free_now(mapping);
        // The caller is about to free these bytes, under a copy if it has erred.
        schedule::wait_for_running(d);
        outcome
    }

    #[since(3020)]
    fn cuMemHostGetDevicePointer_v2(
        d: &mut Locked,
        out: Out<CUdeviceptr>,
        pointer: Out<c_void>,
        flags: u32,
    ) -> Status {
        require(flags == 0)?;
        pinned_flags(d, pointer)?;
        out.set(pointer.address())
    }

    #[since(2030)]
    fn cuMemHostGetFlags(d: &mut Locked, flags: Out<u32>, pointer: Out<c_void>) -> Status {
        flags.set(pinned_flags(d, pointer)?)
    }
);

fn allocate(d: &mut Driver, out: Out<u64>, bytes: usize, flags: u32) -> Status {
    type Flags = HostAllocFlags;
    let owner = d.current()?;
    let known = Flags::PORTABLE.0 | Flags::DEVICEMAP.0 | Flags::WRITECOMBINED.0;
    require(flags & !known == 0)?;
    d.forbid_during_capture()?;
    if bytes == 0 || out.is_null() {
        return out.set(0);
    }
    let block = Block::shared(bytes, charge(d, bytes)?, d.settings.work)?;
    let mapping = Mapping::new(block.host_address(), Kind::Pinned, owner, block.into(), d.serial);
    out.set(d.memory.insert(Mapping { flags, ..mapping }).start)
}

fn charge(d: &Driver, bytes: usize) -> Status<Charge> {
    if bytes > d.settings.pinned_memory.saturating_sub(d.memory.pinned.bytes()) {
        return Err(CUresult::OUT_OF_MEMORY);
    }
    Ok(d.memory.pinned.charge(bytes))
}

fn pinned_flags(d: &Driver, pointer: Out<c_void>) -> Status<u32> {
    d.current()?;
    let mapping = d.memory.live(pointer.address());
    let pinned = mapping.filter(|mapping| matches!(mapping.kind, Kind::Pinned | Kind::Registered));
    Ok(pinned.ok_or(CUresult::INVALID_VALUE)?.flags)
}
