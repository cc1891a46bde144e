//! Read-backs that have not staged all of an allocation's bytes yet.

use std::{
    ops::Range,
    sync::{Arc, Weak, atomic::Ordering},
};

use super::{Allocation, Live};
use crate::{Access, HoldKind, queue::ReadBack, site::Caller};

impl Allocation {
    /// Returns whether the buffer is leased for writing.
    pub fn add_reader(&self, reader: &Arc<ReadBack>) -> bool {
        let mut state = self.state.lock();
        state.notes().readers.push(Arc::downgrade(reader));
        self.has_readers.store(true, Ordering::Release);
        let mut holds = state.live.iter().flat_map(Live::holds);
        holds.any(|hold| (hold.kind, hold.access) == (HoldKind::Lease, Access::Write))
    }

    pub fn remove_reader(&self, reader: &ReadBack) {
        let mut state = self.state.lock();
        let readers = &mut state.notes().readers;
        readers.retain(|known| !std::ptr::eq(known.as_ptr(), reader));
        self.has_readers.store(!readers.is_empty(), Ordering::Release);
    }

    /// Lets earlier reads stage whatever they still need of `bytes`, which are about to change.
    #[inline]
    pub fn settle_readers(&self, bytes: Range<u64>, caller: Caller) {
        if self.has_readers.load(Ordering::Acquire) {
            let readers = self.state.lock().notes().readers.clone();
            for reader in readers.iter().filter_map(Weak::upgrade) {
                reader.stage_before_change(&bytes, caller);
            }
        }
    }
}
