//! Queues: where buffers are made and work is submitted.

mod copy;
mod grow;
mod launch;

mod read;
mod transfer;
mod write;

use std::{fmt, panic::Location, sync::Arc};

use bytemuck::Pod;
pub use copy::Rectangle;
pub use launch::Launch;

#[cfg(any(unix, windows))]
pub(crate) use read::Next;
pub(crate) use read::{ReadBack, zeroed_vec};

#[cfg(any(doc, target_family = "wasm"))]
use crate::Error;
use crate::{
    Access, Buffer, Device, Fence, MemoryKind, Result, Side,
    allocation::{Allocation, Contents},
    allocator::{Anchor, Order, Purpose},
    backend::Region,
    device::DeviceCore,
    error::{Named, product},
    lane::{Intent, Lane, LockedLane, Submission, Use, Work},
    point::Frontier,
    site::Caller,
    span::Span,
    trace::Verb,
};

/// A line of work on a device. Clones refer to the same queue, and any thread may use it.
///
/// A queue's work runs in the order of submission. Across queues, work is ordered by the bytes
/// that it reads and writes, so any buffer of the device can be used on any queue.
///
/// Calls return before their work is done, and it may sit in a batch until something asks for its
/// result or its fence, or until [`flush`](Self::flush).
///
/// Every call that takes a buffer can fail with [`Error::Dead`], [`Error::Held`], [`Error::WrongDevice`]
/// and [`Error::DeviceLost`], and with [`Error::ReadOnly`] if it writes.
pub struct Queue {
    // Dropped before `device`, which must hold the last reference to its lanes.
    pub(crate) lane: Arc<Lane>,
    pub(crate) device: Anchor,
    id: u32,
    kind: MemoryKind,
}

impl Queue {
    pub(crate) fn new(device: Arc<DeviceCore>, lane: Arc<Lane>, id: u32) -> Self {
        Self { lane, device: Anchor::new(device), id, kind: MemoryKind::Device }
    }

    /// The device that it belongs to.
    pub fn device(&self) -> Device {
        Device { core: self.device.clone() }
    }

    /// The same queue, making its new buffers in another kind of memory.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if the device lacks that [kind](crate::Capabilities::memory_kinds).
    pub fn with_memory(&self, kind: MemoryKind) -> Result<Self> {
        if !self.device.info.capabilities.memory_kinds.contains(&kind) {
            let what = format!("{kind} memory; its capabilities list the kinds that it has");
            return Err(self.device.health.unsupported(what));
        }
        Ok(Self { kind, ..self.clone() })
    }

    /// The same queue, making buffers that go to another process without a copy if the device has
    /// [such memory](MemoryKind::Shareable), and ordinary ones if not.
    #[must_use]
    pub fn shareable(&self) -> Self {
        self.with_memory(MemoryKind::Shareable).unwrap_or_else(|_| self.clone())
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
    fn allocate<T: Pod>(&self, len: u64, contents: Contents, caller: Caller) -> Result<Buffer<T>> {
        let bytes = product(len, Buffer::<T>::ELEMENT_BYTES)?;
        let order = self.order(bytes, caller);
        let allocation = Allocation::for_queue(&self.device, self.id, &order, contents)?;
        Ok(Buffer::whole(allocation))
    }

    #[inline]
    pub(crate) fn order(&self, bytes: u64, caller: Caller) -> Order {
        Order {
            bytes,
            kind: self.kind,
            timeline: self.lane.number,
            purpose: Purpose::Buffer,
            caller,
        }
    }

    /// A buffer that serves one call's detour.
    pub(crate) fn temporary(&self, bytes: u64, contents: Contents, caller: Caller) -> Result<Span> {
        let order = Order { kind: MemoryKind::Device, ..self.order(bytes, caller) };
        Allocation::for_queue(&self.device, self.id, &order, contents).map(Span::whole)
    }

    /// The fence of all that was submitted to this queue so far.
    pub fn fence(&self) -> Fence {
        self.lane.latest_fence()
    }

    /// Starts the work that sits in the current batch. Tenure does not wait here, but a driver may:
    /// lavapipe takes a batch only when the one before it has run.
    ///
    /// # Errors
    /// [`Error::DeviceLost`].
    pub fn flush(&self) -> Result<()> {
        self.device.flush(self.lane.number)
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
        let mut points = Frontier::default();
        for &fence in fences {
            match self.device.point_of(fence) {
                Some(point) => points.include(point),
                None if fence.is_reached()? => {}
                #[cfg(not(target_family = "wasm"))]
                None => {
                    self.device.note_slow_path(
                        crate::SlowPath::ForeignFence,
                        0,
                        Location::caller(),
                    );
                    fence.block(None, crate::trace::WaitReason::Fence, Location::caller())?;
                }
                #[cfg(target_family = "wasm")]
                None => {
                    let owner = fence.timeline.owner().map(|(owner, _)| owner.health.name.clone());
                    return Err(Error::WrongDevice {
                        what: "a fence that has not been awaited".into(),
                        owner: owner.unwrap_or_else(|| "a closed device".into()),
                        user: self.device.health.name.clone(),
                    });
                }
            }
        }
        self.submit(Verb::Wait, &[], Location::caller(), |work, _| work.follow(&points))
    }

    /// Moves unified memory to where it is needed next, in this queue's order, so that using it
    /// there takes no page faults. Other kinds of memory stay where they are.
    ///
    /// # Errors
    /// Those of every call to a queue.
    #[track_caller]
    pub fn prefetch<T: Pod>(&self, buffer: &Buffer<T>, to: Side) -> Result<Fence> {
        let uses = [Use::of(&buffer.span, Intent::Read)];
        if buffer.is_empty() || buffer.kind() != MemoryKind::Unified {
            return self.submit_nothing(&uses);
        }
        self.submit(Verb::Prefetch, &uses, Location::caller(), |work, regions| {
            work.prefetch(regions[0], to)
        })
    }

    /// Has the device write the zeros that `span` is still owed.
    pub(crate) fn touch(&self, span: &Span, caller: Caller) -> Result<Fence> {
        self.submit(Verb::Fill, &[Use::of(span, Intent::Read)], caller, |_, _| Ok(()))
    }

    #[inline]
    pub(crate) fn check_owner(&self, span: &Span) -> Result<()> {
        let allocation = &span.allocation;
        self.device.check_owner(&allocation.device, || Named(&allocation.label()).to_string())
    }

    /// Checks that the uses are allowed here.
    #[inline]
    fn check(&self, uses: &[Use<'_>]) -> Result<()> {
        self.device.health.check()?;
        for each in uses {
            self.check_owner(each.span)?;
            if each.access() == Access::Write {
                each.span.check_writable()?;
            }
        }
        Ok(())
    }

    /// Checks the uses, and takes the lane for their submission.
    #[inline]
    pub(crate) fn begin(&self, uses: &[Use<'_>], caller: Caller) -> Result<LockedLane<'_>> {
        self.check(uses)?;
        for each in uses.iter().filter(|each| each.access() == Access::Write) {
            each.span.allocation.settle_readers(each.bytes.clone(), caller);
        }
        Ok(self.lane.lock(&self.device))
    }

    pub(crate) fn submission<'a>(
        &self,
        verb: Verb,
        uses: &'a [Use<'a>],
        caller: Caller,
    ) -> Submission<'a> {
        Submission { queue: self.id, verb, kernel: None, uses, caller }
    }

    fn submit(
        &self,
        verb: Verb,
        uses: &[Use<'_>],
        caller: Caller,
        record: impl FnOnce(&mut Work<'_>, &[Region<'_>]) -> Result<()>,
    ) -> Result<Fence> {
        self.begin(uses, caller)?.submit(&self.submission(verb, uses, caller), record)
    }

    /// Checks work that has nothing to do, or all of work that will be done in pieces.
    pub(crate) fn submit_nothing(&self, uses: &[Use<'_>]) -> Result<Fence> {
        self.check(uses)?;
        for Use { span, bytes, intent } in uses {
            let (mut state, lane) = (span.allocation.state.lock(), Some(self.lane.number));
            span.live(&mut state)?.refuse_conflict(span.pass, bytes, intent.access(), lane)?;
        }
        Ok(self.fence())
    }
}

impl Clone for Queue {
    fn clone(&self) -> Self {
        Self { lane: self.lane.clone(), device: self.device.share(), ..*self }
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let device = &self.device.health.name;
        f.debug_struct("Queue").field("id", &self.id).field("device", device).finish()
    }
}
