//! The classic handles to plain allocations, which last only as long as the exporter keeps those.

use std::sync::atomic::Ordering::Relaxed;

use super::export::file_of;
use super::require;
use crate::abi::*;
use crate::driver::Locked;
use crate::memory::{Block, Kind, Mapping, MemoryFile};

entry_points!(
    #[since(4010)]
    fn cuIpcGetMemHandle(d: &mut Locked, out: Out<CUipcMemHandle>, start: CUdeviceptr) -> Status {
        let owner = d.current()?;
        let mapping = d.memory.live(start).filter(|m| m.kind == Kind::Device && m.start == start);
        let mapping = mapping.filter(|_| !out.is_null()).ok_or(CUresult::INVALID_VALUE)?;
        let (block, home) = (mapping.block.clone(), mapping.owner.unwrap_or(owner));
        d.require_bound(home, "memory")?;
        let file = file_of(d, &block, home.device)?;
        out.set(encode([std::process::id().into(), file.descriptor() as u64, file.label.id]))
    }

    #[since(11000)]
    fn cuIpcOpenMemHandle_v2(
        d: &mut Locked,
        out: Out<CUdeviceptr>,
        handle: CUipcMemHandle,
        flags: u32,
    ) -> Status {
        let (owner, [process, descriptor, id]) = (d.current()?, decode(handle));
        require(flags == CUipcMem_flags::LAZY_ENABLE_PEER_ACCESS.0 && !out.is_null())?;
        if process == u64::from(std::process::id()) {
            return Err(CUresult::INVALID_CONTEXT);
        }
        let is_it = |m: &Mapping| m.block.file().is_some_and(|file| file.label.id == id);
        let is_here = |m: &Mapping| m.owner.is_some_and(|by| by.device == owner.device);
        let open = d.memory.mappings().find(|m| m.kind == Kind::Opened && is_it(m) && is_here(m));
        if let Some(open) = open {
            // Only one context of each device may have it.
            if open.owner != Some(owner) {
                return Err(CUresult::MAP_FAILED);
            }
            open.opens.fetch_add(1, Relaxed);
            return out.set(open.start);
        }
        let file = MemoryFile::open(process as u32, descriptor as i32);
        let file = file.filter(|file| file.label.id == id).ok_or(CUresult::INVALID_HANDLE)?;
        let device = d.settings.ordinal_of(file.label.card).ok_or(CUresult::MAP_FAILED)?;
        if device != owner.device && !d.settings.peer_access {
            return Err(CUresult::PEER_ACCESS_UNSUPPORTED);
        }
        file.announce_use()?;
        let start = d.memory.claim_barely_aligned(file.len)?;
        let block = d.memory.block_in(file, None);
        let mapping = Mapping::new(start, Kind::Opened, owner, block, d.serial);
        d.memory.insert(Mapping { device, ..mapping });
        out.set(start)
    }

    #[since(4010)]
    fn cuIpcCloseMemHandle(d: &mut Locked, start: CUdeviceptr) -> Status {
        let mapping = d.allocation(start, &[Kind::Opened])?;
        match mapping.opens.fetch_sub(1, Relaxed) {
            1 => d.free_now(mapping),
            _ => d.health(mapping.device),
        }
    }
);

/// Whether another process has yet to close its handle to `block`.
pub fn is_open_elsewhere(block: &Block) -> bool {
    block.file().is_some_and(MemoryFile::is_used_elsewhere)
}

fn encode(words: [u64; 3]) -> CUipcMemHandle {
    let mut reserved = [0; 64];
    reserved[..24].copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
    CUipcMemHandle { reserved }
}

fn decode(handle: CUipcMemHandle) -> [u64; 3] {
    std::array::from_fn(|at| u64::from_le_bytes(handle.reserved.as_chunks().0[at]))
}
