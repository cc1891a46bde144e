//! The classic handles to plain allocations. The driver does not count them across processes.

use std::sync::Arc;

use cudarc::driver::sys::CUipcMemHandle;
use tenure_core::backend::Fault;

use super::{Allocation, Context, Failure, Status, constants::ipc};

/// The driver packs allocations into blocks of this size, and a handle exposes whole blocks.
const BLOCK: u64 = 2 << 20;

impl Allocation {
    /// At least `bytes` of zeros, and a handle that exposes nothing else.
    pub fn with_handle(context: &Arc<Context>, bytes: u64) -> Result<(Self, [u8; 64]), Fault> {
        let bytes = bytes.max(1).checked_next_multiple_of(BLOCK).ok_or(Fault::OutOfMemory)?;
        let memory = Self::new(context, bytes, false)?;
        context.clear(memory.address, bytes)?;
        let mut handle = CUipcMemHandle { reserved: [0; 64] };
        let address = memory.address;
        // SAFETY: the pointer is to a local.
        context.relaxed(|api| unsafe { call!(api, cuIpcGetMemHandle(&mut handle, address)) })?;
        Ok((memory, bytemuck::cast(handle.reserved)))
    }
}

/// Another process's allocation.
pub(crate) struct Opened {
    context: Arc<Context>,
    pub address: u64,
}

impl Opened {
    /// # Safety
    /// The other process keeps the allocation until this is dropped.
    pub unsafe fn new(context: &Arc<Context>, handle: &[u8; 64]) -> Result<Self, Fault> {
        let (mut address, handle) = (0, CUipcMemHandle { reserved: bytemuck::cast(*handle) });
        let flags = ipc::LAZY_ENABLE_PEER_ACCESS;
        let is_open = context.relaxed(|api| {
            // SAFETY: the pointer is to a local, and the caller vouches for the handle.
            match unsafe { call!(api, cuIpcOpenMemHandle_v2(&mut address, handle, flags)) } {
                Err(Failure { status: Status::INVALID_CONTEXT, .. }) => Ok(false),
                outcome => outcome.map(|()| true),
            }
        })?;
        let what = "opening a handle in the process that made it; use the buffer itself";
        is_open
            .then(|| Self { context: context.clone(), address })
            .ok_or_else(|| Fault::Unsupported(what.into()))
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        // SAFETY: core drops memory only when no work uses it.
        self.context.release(|api| unsafe { call!(api, cuIpcCloseMemHandle(self.address)) });
    }
}
