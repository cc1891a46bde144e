//! Queues: where buffers are made and work is submitted.

use std::{fmt, panic::Location};

use bytemuck::Pod;

use super::{buffer::Buffer, device::Device};
#[cfg(doc)]
use crate::Error;
use crate::{
    backend::Fence,
    ordering::allocation::Contents,
    trace::WaitReason,
    values::{CAN_BLOCK, Caller, Frontier, MemoryKind, Patience, Result, Side, SlowPath, product},
    work::{
        queue::QueueCore,
        step::{Action, Intent, Use},
    },
};

/// A line of work on a device. Clones refer to the same queue, and any thread may use it.
///
/// A queue's work runs in the order of submission. Across queues, work is ordered by the bytes
/// that it reads and writes, so any buffer of the device can be used on any queue.
///
/// Calls return before their work is done, and it may sit in a batch until something asks for its
/// result or its fence, or until [`flush`](Self::flush).
///
/// A queue is full with 32,768 submissions in flight, or when overtaken reads have too much on their
/// way to the host. A call that adds work then waits for some of it, except in a browser.
///
/// Every call that takes a buffer can fail with [`Error::Dead`], [`Error::Held`], [`Error::WrongDevice`]
/// and [`Error::DeviceLost`], and with [`Error::ReadOnly`] if it writes.
#[derive(Clone)]
pub struct Queue {
    pub(crate) core: QueueCore,
}

impl Queue {
    /// The device that it belongs to.
    pub fn device(&self) -> Device {
        Device { core: self.core.device.clone() }
    }

    /// The same queue, making its new buffers in another kind of memory.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if the device lacks that [kind](crate::Capabilities::memory_kinds).
    pub fn with_memory(&self, kind: MemoryKind) -> Result<Self> {
        if !self.core.device.info.capabilities.memory_kinds.contains(&kind) {
            let what = format!("{kind} memory; its capabilities list the kinds that it has");
            return Err(self.core.device.health.unsupported(what));
        }
        Ok(Self { core: QueueCore { kind, ..self.core.clone() } })
    }

    /// The same queue, making buffers that go to another process without a copy if the device has
    /// [such memory](MemoryKind::Shareable), and ordinary ones if not.
    #[must_use]
    pub fn shareable(&self) -> Self {
        self.with_memory(MemoryKind::Shareable).unwrap_or_else(|_| self.clone())
    }

    /// The same queue, making buffers that the application's wgpu device can use without a copy. They are
    /// in [memory of their own](MemoryKind::Drawable) if the device has such, and ordinary ones if not.
    #[must_use]
    pub fn drawable(&self) -> Self {
        self.with_memory(MemoryKind::Drawable).unwrap_or_else(|_| self.clone())
    }

    /// A new buffer of `len` zeros. Bytes that are overwritten first are never cleared.
    ///
    /// It waits only if memory is short, for work that holds freed buffers; in a browser, never.
    ///
    /// # Errors
    /// [`Error::Overflow`], [`Error::TooLarge`] and [`Error::OutOfMemory`].
    #[inline]
    #[track_caller]
    pub fn zeros<T: Pod>(&self, len: u64) -> Result<Buffer<T>> {
        self.allocate(len, Contents::Zeros, Location::caller())
    }

    /// Like [`zeros`](Self::zeros), but the buffer may hold the bytes of any earlier buffer of the
    /// device. For outputs that a kernel overwrites.
    ///
    /// # Errors
    /// As for [`zeros`](Self::zeros).
    #[inline]
    #[track_caller]
    pub fn unspecified<T: Pod>(&self, len: u64) -> Result<Buffer<T>> {
        self.allocate(len, Contents::Unspecified, Location::caller())
    }

    #[inline]
    pub(crate) fn allocate<T: Pod>(
        &self,
        len: u64,
        contents: Contents,
        caller: Caller,
    ) -> Result<Buffer<T>> {
        let bytes = product(len, Buffer::<T>::ELEMENT_BYTES)?;
        let spec = self.core.spec(bytes, caller);
        self.core.allocate(&spec, contents).map(Buffer::whole)
    }

    /// The fence of all that was submitted to this queue so far.
    pub fn fence(&self) -> Fence {
        self.core.fence()
    }

    /// Starts the work that sits in the current batch. Tenure does not wait here, but a driver may:
    /// lavapipe takes a batch only when the one before it has run.
    ///
    /// # Errors
    /// [`Error::DeviceLost`].
    pub fn flush(&self) -> Result<()> {
        self.core.flush(Patience::MayWait)
    }

    /// Holds this queue's later work until all `fences` are reached.
    ///
    /// For this device's fences the host does not wait. No driver can wait for another's work, so
    /// for a fence of another device this call blocks, which is [counted](crate::SlowPath::ForeignFence).
    ///
    /// # Errors
    /// [`Error::DeviceLost`] if this device, or that of a fence, is lost. A browser cannot block,
    /// so there an unreached fence of another device is [`Error::WrongDevice`].
    #[track_caller]
    pub fn wait_for(&self, fences: &[Fence]) -> Result<Fence> {
        self.core.refuse_in_capture("a wait for fences")?;
        let mut points = Frontier::default();
        for &fence in fences {
            match self.core.device.point_of(fence) {
                Some(point) => points.include(point),
                None if fence.test()? => {}
                None if CAN_BLOCK => {
                    self.core.device.note_slow_path(SlowPath::ForeignFence, 0, Location::caller());
                    fence.block(None, WaitReason::Fence, Location::caller())?;
                }
                None => {
                    let owner = fence
                        .timeline
                        .owner()
                        .map_or("a closed device".into(), |(it, _)| it.name());
                    return Err(self
                        .core
                        .device
                        .wrong_device(owner, "a fence that has not been awaited".into()));
                }
            }
        }
        self.core.run_step(Action::Wait(&points), &[], Location::caller())
    }

    /// Moves unified memory to where it is needed next, in this queue's order, so that using it
    /// there takes no page faults. Other kinds of memory stay where they are, and so does all in a capture.
    ///
    /// # Errors
    /// Those of every call to a queue.
    #[track_caller]
    pub fn prefetch<T: Pod>(&self, buffer: &Buffer<T>, to: Side) -> Result<Fence> {
        let uses = [Use::of(&buffer.raw, Intent::Read)];
        if buffer.is_empty() || buffer.kind() != MemoryKind::Unified || self.core.is_capturing()? {
            return self.core.check(&uses).map(|()| self.fence());
        }
        self.core.run_step(Action::Prefetch(to), &uses, Location::caller())
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let device = &self.core.device.health.name;
        f.debug_struct("Queue").field("id", &self.core.id).field("device", device).finish()
    }
}
