//! The part of an allocation that goes when it is freed.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{Arc, Weak},
};

use super::{Allocation, Contents, Temporary, attachment::Attachment, readers::PendingRead};
use crate::{
    backend::{HostMemory, Object, Region},
    memory::{
        allocator::{BufferSpec, Grant, Place},
        pool::BlockId,
    },
    ordering::{
        device::DeviceCore,
        holds::{Hold, Holds},
        intervals::Intervals,
        tracker::Tracker,
    },
    trace::Ongoing,
    values::{Error, MemoryKind, Result},
};

pub(crate) struct Live {
    pub place: Option<Place>,
    pub tracker: Tracker,
    /// The bytes from here on are to read as zeros, but have not been cleared. Clearing waits for
    /// the first access, because that often overwrites them. Past the end, it says that the rest of
    /// the last word is zeros too.
    pub uncleared_from: u64,
    pub(super) extras: Option<Box<Extras>>,
}

#[derive(Default)]
pub(super) struct Extras {
    pub holds: Holds,
    /// Read-backs by the bytes that they have yet to stage, and must before those change.
    pub readers: Intervals<Weak<dyn PendingRead>>,
    pub label: Option<Arc<str>>,
    /// An arena's buffers that have labels, by offset.
    pub parts: BTreeMap<u64, Ongoing>,
    /// One of each type.
    pub attachments: Vec<Arc<dyn Attachment>>,
    pub release_callbacks: Vec<Object>,
    pub temporary: Option<Arc<Temporary>>,
}

impl Live {
    #[inline]
    pub(super) fn new(
        device: &DeviceCore,
        spec: &BufferSpec,
        grant: Grant,
        contents: Contents,
    ) -> Self {
        let known_zero = grant.fresh
            && (device.rules.fresh_memory_is_zero || spec.kind == MemoryKind::Shareable)
            && !grant.place.as_ref().is_some_and(|at| device.backend.needs_clearing(&at.memory));
        let owes_zeros =
            contents == Contents::Arena || (contents == Contents::Zeros && !known_zero);
        let uncleared_from = if owes_zeros { 0 } else { spec.bytes };
        let tracker = Tracker::after(grant.awaits);
        Self { place: grant.place, tracker, uncleared_from, extras: None }
    }

    pub fn label(&self) -> Option<Arc<str>> {
        self.extras.as_ref()?.label.clone()
    }

    /// Whether it may have holds or readers, or be a capture's.
    #[inline]
    pub fn has_extras(&self) -> bool {
        self.extras.is_some()
    }

    /// `None` if there are none.
    #[inline]
    pub fn holds(&self) -> Option<&Holds> {
        self.extras.as_ref().map(|extras| &extras.holds).filter(|holds| !holds.is_empty())
    }

    pub fn holds_mut(&mut self) -> &mut Holds {
        &mut self.extras.get_or_insert_default().holds
    }

    /// Fails if `find` finds a hold.
    #[inline]
    pub fn refuse_hold(&self, find: impl FnOnce(&Holds) -> Option<&Hold>) -> Result<()> {
        self.holds().and_then(find).map_or(Ok(()), |hold| {
            Err(Error::Held { label: self.label(), by: hold.kind, taken_at: hold.taken_at.into() })
        })
    }

    /// Drops `callback` once the memory is released and the work on it is done.
    pub fn add_release_callback(&mut self, callback: Object) {
        self.extras.get_or_insert_default().release_callbacks.push(callback);
    }

    pub fn block(&self) -> Option<BlockId> {
        self.place.as_ref()?.block
    }

    /// The host's way to `bytes` of this, the living part of `allocation`, if it has one.
    pub fn host_memory(&self, allocation: &Allocation, bytes: Range<u64>) -> Option<HostMemory> {
        let Region { memory, offset, bytes } = self.place.as_ref()?.region(&bytes);
        allocation.device.backend.host_memory(memory)?.part(offset, bytes)
    }
}
