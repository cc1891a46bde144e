//! Stream-ordered memory from each device's default pool.

use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;

use super::require;
use crate::abi::*;
use crate::driver::{Driver, Locked};
use crate::memory::{Block, Kind, Mapping, Piece, Pool};
use crate::schedule::{Slot, Work};

entry_points!(
    #[since(11020)]
    fn cuMemAllocAsync(
        d: &mut Locked,
        out: Out<CUdeviceptr>,
        bytes: usize,
        stream: CUstream,
    ) -> Status {
        let slot = d.stream(stream)?;
        require_pool_work(d, slot)?;
        if bytes == 0 || out.is_null() {
            return out.set(0);
        }
        let (owner, limit) = (d.streams[slot].owner, d.settings.memory);
        require(bytes <= limit).map_err(|_| CUresult::OUT_OF_MEMORY)?;
        let block = Block::hidden(bytes, None)?;
        let start = d.memory.claim_barely_aligned(bytes)?;
        d.devices[owner.device].take_from_pool(bytes, limit)?;
        let mapping = Mapping::new(start, Kind::Pooled, owner, block.into(), d.serial);
        let mapping = d.memory.insert(mapping);
        if d.settings.work {
            d.enqueue(slot, Work::Allocate(Piece::whole(mapping)));
        }
        out.set(start)
    }

    #[since(11020)]
    fn cuMemFreeAsync(d: &mut Locked, address: CUdeviceptr, stream: CUstream) -> Status {
        let slot = d.bound_stream(stream)?;
        require_pool_work(d, slot)?;
        if address != 0 {
            let mapping = d.allocation(address, &[Kind::Pooled, Kind::Device])?;
            mapping.freed_at.store(d.serial, Relaxed);
            d.return_to_pool(&mapping);
            match d.settings.work {
                true => _ = d.enqueue(slot, Work::Free(address)),
                false => d.remove_mapping(address),
            }
        }
        d.health(d.streams[slot].owner.device)
    }

    #[since(11020)]
    fn cuDeviceGetDefaultMemPool(
        d: &mut Locked,
        out: Out<CUmemoryPool>,
        device: CUdevice,
    ) -> Status {
        require_pools(d)?;
        out.set(pool_of(d.device(device)?))
    }

    #[since(11020)]
    fn cuDeviceGetMemPool(d: &mut Locked, out: Out<CUmemoryPool>, device: CUdevice) -> Status {
        require_pools(d)?;
        out.set(pool_of(d.device(device)?))
    }

    #[since(11020)]
    fn cuMemPoolSetAttribute(
        d: &mut Locked,
        handle: CUmemoryPool,
        attribute: CUmemPool_attribute,
        value: Out<c_void>,
    ) -> Status {
        type A = CUmemPool_attribute;
        let (pool, value) = (d.pool(handle)?, value.cast::<u64>());
        match attribute {
            A::RELEASE_THRESHOLD => pool.release_threshold = value.get()?,
            A::RESERVED_MEM_HIGH if value.get()? == 0 => pool.reserved_high = pool.reserved,
            A::USED_MEM_HIGH if value.get()? == 0 => pool.used_high = pool.used,
            A::RESERVED_MEM_CURRENT
            | A::RESERVED_MEM_HIGH
            | A::USED_MEM_CURRENT
            | A::USED_MEM_HIGH => {
                return Err(CUresult::INVALID_VALUE);
            }
            _ => return d.unsupported(format_args!("pool attribute {}", attribute.0)),
        }
        Ok(())
    }

    #[since(11020)]
    fn cuMemPoolGetAttribute(
        d: &mut Locked,
        handle: CUmemoryPool,
        attribute: CUmemPool_attribute,
        value: Out<c_void>,
    ) -> Status {
        type A = CUmemPool_attribute;
        let pool = d.pool(handle)?;
        value.cast().set(match attribute {
            A::RELEASE_THRESHOLD => pool.release_threshold,
            A::RESERVED_MEM_CURRENT => pool.reserved as u64,
            A::RESERVED_MEM_HIGH => pool.reserved_high as u64,
            A::USED_MEM_CURRENT => pool.used as u64,
            A::USED_MEM_HIGH => pool.used_high as u64,
            _ => return d.unsupported(format_args!("pool attribute {}", attribute.0)),
        })
    }

    #[since(11020)]
    fn cuMemPoolTrimTo(d: &mut Locked, handle: CUmemoryPool, keep: usize) -> Status {
        d.pool(handle).map(|pool| pool.trim_to(keep))
    }
);

pub fn pool_of(device: usize) -> CUmemoryPool {
    CUmemoryPool(0x2000 + 16 * device as u64)
}

fn require_pools(d: &Driver) -> Status {
    if d.settings.pools { Ok(()) } else { Err(CUresult::NOT_SUPPORTED) }
}

fn require_pool_work(d: &mut Driver, slot: Slot) -> Status {
    require_pools(d)?;
    if d.is_capturing(slot)? { d.unsupported("memory nodes in graphs") } else { Ok(()) }
}

impl Driver {
    fn pool(&mut self, handle: CUmemoryPool) -> Status<&mut Pool> {
        let device = (0..self.settings.visible_count()).find(|&device| pool_of(device) == handle);
        Ok(&mut self.devices[device.ok_or(CUresult::INVALID_VALUE)?].pool)
    }

    pub fn return_to_pool(&mut self, mapping: &Mapping) {
        if mapping.kind == Kind::Pooled {
            self.devices[mapping.device].pool.used -= mapping.len;
        }
    }
}
