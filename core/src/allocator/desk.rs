//! The part of the books that a queue keeps for itself.
//!
//! Freeing a small buffer and making another like it touch only the desk, so threads with a queue
//! each share no lock and no counter. Whoever needs the truth [settles](super::Books::settle) first.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use parking_lot::Mutex;
use slab::Slab;

use super::{
    Lot,
    spares::{Class, Spare, Spares},
};
use crate::{MemoryKind, Result, device::DeviceCore, error::within, pool::BlockId, site::Caller};

/// Queues beyond this many share desks.
pub(super) const DESKS: usize = 8;
/// Within what an [`Entry`] can count to.
const MOST_TENANTS: u64 = 500_000_000;

/// On cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Apart<T>(pub T);

impl<T> std::ops::Deref for Apart<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

/// Only the holder of the books may lock more than one, and nobody who holds one locks the books.
pub(super) type Desks = [Apart<Mutex<Desk>>; DESKS];

#[derive(Default)]
pub(super) struct Desk {
    pub tenants: Slab<Tenant>,
    /// By the tenant's key. Most have none.
    pub labels: BTreeMap<usize, Arc<str>>,
    pub spares: Spares,
    /// Bytes that were freed here, and that the books still count as live. Buffers up to that
    /// size can be made without the books, because they cannot set a new peak.
    pub credit: u64,
    /// Numbers that the books have set aside for such buffers.
    pub generations: Range<u64>,
    /// How many such buffers the books have not heard of.
    pub unreported: u64,
}

/// A buffer that has memory.
pub(super) struct Tenant {
    pub generation: u64,
    pub bytes: u64,
    pub made_at: Caller,
    /// `None` if the memory is the application's.
    pub block: Option<BlockId>,
    pub kind: MemoryKind,
    /// The requests that its block could serve as a spare.
    pub class: Option<Class>,
    /// It has been freed, and its block is a spare.
    pub has_left: bool,
}

/// Where a tenant is listed.
#[derive(Clone, Copy)]
pub(super) struct Entry(u32);

impl Entry {
    #[inline]
    pub fn new(desk: usize, key: usize) -> Self {
        Self((key * DESKS + desk) as u32)
    }

    #[inline]
    pub fn desk(self) -> usize {
        self.0 as usize % DESKS
    }

    #[inline]
    pub fn key(self) -> usize {
        self.0 as usize / DESKS
    }
}

impl Desk {
    #[inline]
    pub fn check_room(&self) -> Result<()> {
        let (what, remedy) = ("the number of a queue's live buffers", "use arenas or views");
        within(what, self.tenants.len() as u64 + 1, MOST_TENANTS, remedy)
    }

    #[inline]
    pub fn remove(&mut self, entry: Entry) -> Tenant {
        self.remove_label(entry);
        self.tenants.remove(entry.key())
    }

    #[inline]
    pub fn remove_label(&mut self, entry: Entry) {
        if !self.labels.is_empty() {
            self.labels.remove(&entry.key());
        }
    }

    /// A spare, for a buffer that the books will enter anew.
    pub fn release_spare(&mut self, class: Class, timeline: usize) -> Option<Lot> {
        let Spare { lot, entry, .. } = self.spares.take(class, timeline)?;
        self.tenants.remove(entry.key());
        Some(lot)
    }

    /// Puts another buffer, or the same with another size, in a tenant's place.
    pub fn replace(&mut self, entry: Entry, successor: Successor) {
        let Successor { generation, bytes, made_at, label } = successor;
        let tenant = &mut self.tenants[entry.key()];
        *tenant = Tenant { generation, bytes, made_at, class: None, ..*tenant };
        match label {
            Some(label) => self.labels.insert(entry.key(), label),
            None => self.labels.remove(&entry.key()),
        };
    }

    pub fn labelled_tenants(&self) -> impl Iterator<Item = (&Tenant, Option<&Arc<str>>)> {
        self.tenants
            .iter()
            .filter(|(_, tenant)| !tenant.has_left)
            .map(|(key, tenant)| (tenant, self.labels.get(&key)))
    }
}

/// The buffer that some memory belongs to from now on.
pub(crate) struct Successor {
    pub generation: u64,
    pub bytes: u64,
    pub made_at: Caller,
    pub label: Option<Arc<str>>,
}

/// Keeps a device open through a count of its own, which other queues' buffers do not touch.
pub(crate) struct Anchor(Arc<Apart<Arc<DeviceCore>>>);

impl Anchor {
    pub fn new(device: Arc<DeviceCore>) -> Self {
        Self(Arc::new(Apart(device)))
    }

    /// Not `clone`, which is the device's.
    #[inline]
    pub fn share(&self) -> Self {
        Self(self.0.clone())
    }
}

impl std::ops::Deref for Anchor {
    type Target = Arc<DeviceCore>;

    #[inline]
    fn deref(&self) -> &Arc<DeviceCore> {
        &self.0.0
    }
}
