//! Buffers without their element types, for a holder that is outside core.
#![allow(unsafe_code)]

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use bytemuck::Pod;

use crate::{
    api::{
        buffer::{Buffer, check_cast},
        device::Device,
        queue::Queue,
    },
    backend::{ExternalHandle, Fence, Stage},
    memory::pool::BlockId,
    ordering::allocation::{Attachment, Contents, Held, RawBuffer},
    trace::{Event, Ongoing},
    values::{Access, Caller, Ending, Error, HoldKind, MemoryKind, Patience, Result, SlowPath},
    work::{
        queue::QueueCore,
        read::ReadBack,
        step::{Intent, Use},
        write::Write,
    },
};

/// `buffer` without its type.
pub fn raw_of<T>(buffer: &Buffer<T>) -> &RawBuffer {
    &buffer.raw
}

/// `raw` as elements of `T`, for `access`.
///
/// # Errors
/// [`Error::BadCast`].
pub fn typed<T: Pod>(raw: RawBuffer, access: Access) -> Result<Buffer<T>> {
    check_cast::<T>(raw.skewed_offset(), raw.bytes)?;
    Ok(Buffer::new(RawBuffer { writable: raw.writable && access == Access::Write, ..raw }))
}

/// A copy of `data` in device memory.
///
/// # Errors
/// Those of [`Queue::upload`].
pub fn upload_temporary(queue: &Queue, data: &[u8], caller: Caller) -> Result<RawBuffer> {
    let to = queue.core.temporary(data.len() as u64, Contents::Unspecified, caller)?;
    queue.core.run(&Write { to: &to, data }, caller).map(|_| to)
}

/// Each call has the errors of the typed one that it is like.
impl RawBuffer {
    /// As for [`Buffer`].
    pub fn byte_len(&self) -> u64 {
        self.bytes
    }

    /// As for [`Buffer`].
    pub fn byte_offset(&self) -> u64 {
        self.offset
    }

    /// As for [`Buffer`].
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// As for [`Buffer`].
    pub fn device(&self) -> Device {
        Device { core: self.allocation.device.clone() }
    }

    /// Succeeds if it could be written now.
    pub fn check_write(&self) -> Result<()> {
        QueueCore::home_of(self).check(&[Use::of(self, Intent::Modify)])
    }

    /// Like [`Buffer::claim`], for a holder whose writes Tenure does not see.
    pub fn hold(&self, kind: HoldKind, access: Access, caller: Caller) -> Result<Held> {
        Held::take(self, kind, access, None, caller)
    }

    /// Its allocation's attachment of this type, which `make` gives if it has none. `None` for a
    /// buffer of an arena, whose allocation is others' too.
    pub fn attach<A: Attachment>(&self, make: impl FnOnce() -> A) -> Result<Option<Arc<A>>> {
        let mut state = self.allocation.state.lock();
        let live = self.live(&mut state)?;
        Ok((!self.allocation.is_arena()).then(|| live.attach(make)))
    }

    /// Like [`Queue::read`], on its device's first queue.
    pub fn read(&self, caller: Caller) -> Result<Reading> {
        ReadBack::start(&QueueCore::home_of(self), self, caller).map(Reading)
    }

    /// Like [`Queue::write`], on its device's first queue, unless `data` is longer than it.
    pub fn write(&self, data: &[u8], caller: Caller) -> Result<Fence> {
        if data.len() as u64 > self.bytes {
            return Err(Error::LengthMismatch { from: data.len() as u64, to: self.bytes });
        }
        QueueCore::home_of(self).run_now(&Write { to: self, data }, caller)
    }

    /// Ends its generation, unless it is of an arena, and so cannot die alone.
    pub fn revoke(&self, caller: Caller) {
        if !self.allocation.is_arena() {
            self.allocation.end(Ending::Revoked, caller);
        }
    }

    /// Counts all of it as taking `path`.
    pub fn note_slow_path(&self, path: SlowPath, caller: Caller) {
        self.allocation.device.note_slow_path(path, self.bytes, caller);
    }

    /// Shows it in its device's trace as sent to `peer`, or `received` from it.
    pub fn trace_share(
        &self,
        peer: Arc<str>,
        received: bool,
        access: Access,
        caller: Caller,
    ) -> TracedShare {
        static SHARES: AtomicU64 = AtomicU64::new(1);
        let (share, buffer) = (SHARES.fetch_add(1, Ordering::Relaxed), self.allocation.generation);
        let beginning = Event::Share { share, buffer, peer, received, access, site: caller.into() };
        TracedShare {
            _ongoing: self
                .allocation
                .device
                .recorder
                .begin(beginning, Event::ShareEnd { share, buffer }),
        }
    }
}

impl Held {
    /// The work that the holder must wait for. Never waits.
    ///
    /// # Errors
    /// Those of every call to a queue.
    pub fn prepare(&self, caller: Caller) -> Result<Vec<Fence>> {
        QueueCore::home_of(&self.raw).prepare(self, Patience::NeverWaits, caller)
    }

    /// Whether the buffer has [shareable](MemoryKind::Shareable) memory of the pool's to itself.
    pub fn is_exportable(&self) -> bool {
        self.own_block().is_some()
    }

    fn own_block(&self) -> Option<BlockId> {
        let allocation = &self.raw.allocation;
        let is_own = allocation.kind == MemoryKind::Shareable && !allocation.is_arena();
        allocation.state.lock().live.as_ref()?.block().filter(|_| is_own)
    }

    /// A handle for all of that memory, and its size.
    ///
    /// # Safety
    /// Whoever gets the handle uses the memory only under a hold, once that is [prepared](Self::prepare).
    ///
    /// # Errors
    /// [`Error::Unsupported`] unless it [is exportable](Self::is_exportable), and the driver's.
    pub unsafe fn export(&self) -> Result<(ExternalHandle, u64)> {
        let device = &self.raw.allocation.device;
        let own = self.raw.memory()?.zip(self.own_block());
        let ((memory, _), block) =
            own.ok_or_else(|| device.health.unsupported("sharing this memory"))?;
        let handle = device.backend.export(&memory).map_err(|fault| device.explain(fault))?;
        Ok((handle, device.allocator.block_bytes(block)))
    }
}

/// A read that one of Tenure's own threads collects.
pub struct Reading(Arc<ReadBack>);

impl Reading {
    /// Blocks until `target`, which is as long as the buffer, has its bytes.
    ///
    /// # Errors
    /// Those of [`Queue::read`].
    pub fn finish(self, target: &mut [u8]) -> Result<()> {
        let stage = Stage::for_application();
        self.0.finish(target, |fence| fence.timeline.sleep(fence.value, stage, None))
    }
}

/// Ends a share in its device's trace when dropped.
pub struct TracedShare {
    _ongoing: Ongoing,
}
