//! A queue without its typed calls.

use std::sync::Arc;

use super::step::Use;
use crate::{
    backend::Fence,
    memory::allocator::{BufferSpec, Purpose},
    ordering::{
        allocation::{Allocation, Contents, RawBuffer},
        device::{Anchor, DeviceCore},
        stream::StreamCore,
    },
    values::{Access, Caller, MemoryKind, Named, Patience, Result},
};

pub(crate) struct QueueCore {
    // Dropped before `device`, which must hold the last reference to its streams.
    pub stream: Arc<StreamCore>,
    pub device: Anchor,
    pub id: u32,
    /// Where it makes new buffers.
    pub kind: MemoryKind,
}

impl QueueCore {
    pub fn new(device: &Arc<DeviceCore>, (stream, id): (Arc<StreamCore>, u32)) -> Self {
        Self { stream, device: Anchor::new(device.clone()), id, kind: MemoryKind::Device }
    }

    pub fn first_of(device: &Arc<DeviceCore>) -> Self {
        Self::new(device, (device.first_stream().clone(), 0))
    }

    /// The queue for work on `raw` that names none: its device's first.
    pub fn home_of(raw: &RawBuffer) -> Self {
        Self::first_of(&raw.allocation.device)
    }

    #[inline]
    pub fn spec(&self, bytes: u64, caller: Caller) -> BufferSpec {
        BufferSpec {
            bytes,
            kind: self.kind,
            stream: self.stream.id,
            purpose: Purpose::Buffer,
            caller,
        }
    }

    /// A buffer that serves one call's detour.
    pub fn temporary(&self, bytes: u64, contents: Contents, caller: Caller) -> Result<RawBuffer> {
        let spec = BufferSpec { kind: MemoryKind::Device, ..self.spec(bytes, caller) };
        self.allocate(&spec, contents).map(RawBuffer::whole)
    }

    #[inline]
    pub fn allocate(&self, spec: &BufferSpec, contents: Contents) -> Result<Arc<Allocation>> {
        let allocation = Allocation::for_queue(&self.device, self.id, spec, contents)?;
        if matches!(self.is_capturing(), Ok(true)) {
            self.capture_allocation(&allocation, contents);
        }
        Ok(allocation)
    }

    pub fn fence(&self) -> Fence {
        match self.is_capturing() {
            Ok(true) => Fence::captured(),
            _ => self.stream.latest_fence(),
        }
    }

    pub fn flush(&self, patience: Patience) -> Result<()> {
        self.stream.flush(&self.device, patience)
    }

    #[inline]
    pub fn check_owner(&self, raw: &RawBuffer) -> Result<()> {
        let allocation = &raw.allocation;
        self.device.check_owner(&allocation.device, || Named(&allocation.label()).to_string())
    }

    /// Checks what cannot change: that the buffers are this device's, and writable if they are written.
    #[inline]
    pub fn check_handles(&self, uses: &[Use<'_>]) -> Result<()> {
        self.device.health.check()?;
        for each in uses {
            self.check_owner(each.raw)?;
            if each.access() == Access::Write {
                each.raw.check_writable()?;
            }
        }
        Ok(())
    }

    /// Also checks that the buffers are alive and not held, as each step will for its own.
    pub fn check(&self, uses: &[Use<'_>]) -> Result<()> {
        self.check_handles(uses).and_then(|()| self.check_states(uses))
    }

    /// The part of that which can change.
    pub fn check_states(&self, uses: &[Use<'_>]) -> Result<()> {
        uses.iter().try_for_each(|each| {
            each.check_holds(each.raw.live(&mut each.raw.allocation.state.lock())?, self.stream.id)
        })
    }
}

impl Clone for QueueCore {
    fn clone(&self) -> Self {
        Self { stream: self.stream.clone(), device: self.device.share(), ..*self }
    }
}
