//! Buffers in memory that their device did not allocate: the caller's, or another device's.

use std::sync::Arc;

use super::queue::QueueCore;
use crate::{
    backend::{Fence, HostMemory},
    memory::allocator::BufferSpec,
    ordering::{
        allocation::{Allocation, Contents, Held, Origin, RawBuffer},
        device::DeviceCore,
    },
    values::{Access, Caller, HoldKind, MemoryKind, Named, Patience, Result, within},
};

/// With a `lender`, `memory` is all of its allocation, and the result only its bytes.
pub(crate) fn wrap_host_memory(
    device: &Arc<DeviceCore>,
    memory: HostMemory,
    lender: Option<&RawBuffer>,
    caller: Caller,
) -> Result<RawBuffer> {
    let (offset, bytes) =
        lender.map_or((0, memory.byte_len() as u64), |raw| (raw.offset, raw.bytes));
    let capabilities = &device.info.capabilities;
    if !capabilities.wraps_host_memory {
        return Err(device.health.unsupported("using host memory in place; upload or transfer it"));
    }
    within(
        "a buffer's size in bytes",
        bytes,
        capabilities.limits.buffer_bytes,
        "wrap it in parts",
    )?;
    let spec = BufferSpec::off_queue(bytes, MemoryKind::Pinned, caller);
    if bytes == 0 {
        return Allocation::new(device, &spec, Contents::Unspecified).map(RawBuffer::whole);
    }
    let origin = Origin {
        skew: (memory.as_ptr().addr() as u64 + offset) as u8,
        lender: lender.map(|raw| Box::new(raw.root())),
    };
    let memory = device.backend.wrap(memory).map_err(|fault| device.explain(fault))?;
    Allocation::foreign(device, &spec, memory, offset, origin).map(RawBuffer::whole)
}

/// `raw`, of another device, as a buffer of `device`, and the lender's work that its use must follow.
pub(crate) fn borrow(
    device: &Arc<DeviceCore>,
    raw: &RawBuffer,
    access: Access,
    caller: Caller,
) -> Result<(RawBuffer, Vec<Fence>)> {
    let held = Arc::new(Held::take(raw, HoldKind::Loan, access, None, caller)?);
    let (lent, allocation) = (&held.raw, &raw.allocation);
    // The backend gets the whole allocation, so that two loans never overlap in part: a driver that
    // pins host memory takes each byte once.
    let on_host =
        lent.live(&mut allocation.state.lock())?.host_memory(allocation, 0..allocation.bytes());
    let here = match on_host {
        Some(all) => wrap_host_memory(device, all.keeping(held.clone()), Some(lent), caller)?,
        None => borrow_from_peer(device, &held, caller)?,
    };
    Ok((here, QueueCore::home_of(raw).prepare(&held, Patience::MayWait, caller)?))
}

fn borrow_from_peer(
    device: &Arc<DeviceCore>,
    held: &Arc<Held>,
    caller: Caller,
) -> Result<RawBuffer> {
    let (raw, allocation) = (&held.raw, &held.raw.allocation);
    let out_of_reach = || {
        let (label, kind, owner) =
            (allocation.label(), allocation.kind, &allocation.device.health.name);
        device.health.unsupported(format!(
            "reaching {}, in {kind} memory of {owner}; transfer it",
            Named(&label)
        ))
    };
    let (memory, start) = raw.memory()?.ok_or_else(out_of_reach)?;
    let borrowed = device.backend.borrow(&*allocation.device.backend, &memory, held.clone());
    let borrowed = borrowed.map_err(|fault| device.explain(fault))?.ok_or_else(out_of_reach)?;
    // Only its owner can share it in place.
    let kind = match allocation.kind {
        MemoryKind::Shareable | MemoryKind::Drawable => MemoryKind::Device,
        kind => kind,
    };
    let origin = Origin { skew: raw.skewed_offset() as u8, lender: Some(Box::new(raw.root())) };
    let spec = BufferSpec::off_queue(raw.bytes, kind, caller);
    Allocation::foreign(device, &spec, borrowed, start, origin).map(RawBuffer::whole)
}
