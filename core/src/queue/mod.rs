//! Queues: where buffers are made and work is submitted.

mod copy;
mod grow;
mod launch;
mod lease;
mod read;
mod transfer;
mod write;

use std::{fmt, panic::Location, sync::Arc};

use bytemuck::Pod;
pub use copy::Rectangle;
pub use launch::Launch;
pub use lease::Lease;
pub(crate) use read::ReadBack;

use crate::{
    Access, Buffer, Device, Error, Fence, MemoryKind, Result,
    allocation::{Allocation, Contents},
    allocator::{Order, Purpose},
    backend::Region,
    buffer::Span,
    device::DeviceCore,
    error::{Named, product},
    lane::{Lane, LockedLane, Submission, Use, Work},
    point::Frontier,
    site::Caller,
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
#[derive(Clone)]
pub struct Queue {
    // Dropped before `device`, which must hold the last reference to its lanes.
    pub(crate) lane: Arc<Lane>,
    pub(crate) device: Arc<DeviceCore>,
    id: u32,
    kind: MemoryKind,
}

impl Queue {
    pub(crate) fn new(device: Arc<DeviceCore>, lane: Arc<Lane>, id: u32) -> Self {
        Self { lane, device, id, kind: MemoryKind::Device }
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

    /// A new buffer of `len` zeros. Bytes that are overwritten first are never cleared.
    ///
    /// It waits only if memory is short, for work that holds freed buffers.
    ///
    /// # Errors
    /// [`Error::Overflow`], [`Error::TooLarge`] and [`Error::OutOfMemory`].
    #[track_caller]
    pub fn zeros<T: Pod>(&self, len: u64) -> Result<Buffer<T>> {
        self.allocate(len, Contents::Zeros, Location::caller())
    }

    /// Like [`zeros`](Self::zeros), but the buffer may hold the bytes of any earlier buffer of the
    /// device. For outputs that a kernel overwrites.
    ///
    /// # Errors
    /// As for [`zeros`](Self::zeros).
    #[track_caller]
    pub fn unspecified<T: Pod>(&self, len: u64) -> Result<Buffer<T>> {
        self.allocate(len, Contents::Unspecified, Location::caller())
    }

    fn allocate<T: Pod>(&self, len: u64, contents: Contents, caller: Caller) -> Result<Buffer<T>> {
        let bytes = product(len, Buffer::<T>::ELEMENT_BYTES)?;
        self.allocate_bytes(bytes, self.kind, contents, caller).map(Buffer::new)
    }

    fn allocate_bytes(
        &self,
        bytes: u64,
        kind: MemoryKind,
        contents: Contents,
        caller: Caller,
    ) -> Result<Span> {
        let order =
            Order { bytes, kind, timeline: self.lane.number, purpose: Purpose::Buffer, caller };
        Allocation::new(&self.device, &order, contents).map(Span::whole)
    }

    /// A buffer that serves one call's detour.
    fn temporary(&self, bytes: u64, contents: Contents, caller: Caller) -> Result<Span> {
        self.allocate_bytes(bytes, MemoryKind::Device, contents, caller)
    }

    /// The fence of all that was submitted to this queue so far.
    pub fn fence(&self) -> Fence {
        self.lane.latest_fence()
    }

    /// Starts the work that sits in the current batch. Never waits.
    ///
    /// # Errors
    /// [`Error::DeviceLost`].
    pub fn flush(&self) -> Result<()> {
        self.device.flush(self.lane.number)
    }

    /// Holds this queue's later work until all `fences` are reached. The host does not wait.
    ///
    /// # Errors
    /// [`Error::WrongDevice`] for an unreached fence of another device, and [`Error::DeviceLost`]
    /// if that device or this one is lost.
    #[track_caller]
    pub fn wait_for(&self, fences: &[Fence]) -> Result<Fence> {
        let mut points = Frontier::default();
        for &fence in fences {
            match self.device.point_of(fence) {
                Some(point) => points.include(point),
                None if fence.is_reached()? => {}
                None => {
                    let owner = fence.timeline.owner().map(|(owner, _)| owner.health.name.clone());
                    return Err(Error::WrongDevice {
                        what: "a fence that is not reached yet".into(),
                        owner: owner.unwrap_or_else(|| "a closed device".into()),
                        user: self.device.health.name.clone(),
                    });
                }
            }
        }
        self.submit(Verb::Wait, &[], Location::caller(), |work, _| work.follow(&points))
    }

    /// Checks that the uses are allowed here.
    fn check(&self, uses: &[Use<'_>]) -> Result<()> {
        self.device.health.check()?;
        for each in uses {
            let allocation = &each.span.allocation;
            self.device
                .check_owner(&allocation.device, || Named(&allocation.label()).to_string())?;
            if each.access() == Access::Write && !each.span.writable {
                return Err(Error::ReadOnly { label: allocation.label() });
            }
        }
        Ok(())
    }

    /// Checks the uses, and takes the lane for their submission.
    fn begin(&self, uses: &[Use<'_>], caller: Caller) -> Result<LockedLane<'_>> {
        self.check(uses)?;
        for each in uses.iter().filter(|each| each.access() == Access::Write) {
            each.span.allocation.settle_readers(each.bytes.clone(), caller);
        }
        Ok(self.lane.lock(&self.device))
    }

    fn submission<'a>(&self, verb: Verb, uses: &'a [Use<'a>], caller: Caller) -> Submission<'a> {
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

    /// Work that has nothing to do is checked like any other.
    fn submit_nothing(&self, uses: &[Use<'_>]) -> Result<Fence> {
        self.check(uses)?;
        uses.iter().try_for_each(|each| each.span.allocation.check())?;
        Ok(self.fence())
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let device = &self.device.health.name;
        f.debug_struct("Queue").field("id", &self.id).field("device", device).finish()
    }
}
