//! What graphs need to know of an allocation: whether a capture has made it, and whether it has moved.

use std::sync::{Arc, Weak};

use super::{Allocation, State, label_of, live::Live};
use crate::{
    foreign::Mutex,
    values::{Caller, Error, Result},
};

/// Marks memory that a capture has made, while that is open. It passes on with a donation.
pub(crate) struct Temporary {
    /// Its number among the capture's buffers.
    pub index: usize,
    owner: Mutex<Weak<Allocation>>,
}

impl Temporary {
    pub fn mark(allocation: &Arc<Allocation>, index: usize) -> Arc<Self> {
        let mark = Arc::new(Self { index, owner: Mutex::new(Arc::downgrade(allocation)) });
        if let Some(live) = &mut allocation.state.lock().live {
            live.extras.get_or_insert_default().temporary = Some(mark.clone());
        }
        mark
    }

    pub(super) fn pass_to(&self, heir: &Arc<Allocation>) {
        *self.owner.lock() = Arc::downgrade(heir);
    }

    /// Takes the mark off, and gives the allocation if the application still has it.
    pub fn remove(&self) -> Option<Arc<Allocation>> {
        let owner = self.owner.lock().upgrade()?;
        let mut state = owner.state.lock();
        state.live.as_mut()?.extras.as_mut()?.temporary = None;
        let has_ended = state.notes.as_ref().is_some_and(|notes| notes.ending.is_some());
        drop(state);
        (!has_ended).then_some(owner)
    }

    pub fn misuse() -> Error {
        Error::InCapture { what: "other use of a buffer that the capture has made" }
    }
}

impl Live {
    #[inline]
    pub fn temporary(&self) -> Option<&Arc<Temporary>> {
        self.extras.as_ref()?.temporary.as_ref()
    }

    /// A capture's buffer has its contents only in a replay.
    #[inline]
    pub fn refuse_temporary(&self) -> Result<()> {
        self.temporary().map_or(Ok(()), |_| Err(Temporary::misuse()))
    }
}

impl State {
    /// How often it has been grown or truncated.
    pub fn resizes(&self) -> u64 {
        self.notes.as_ref().and_then(|notes| notes.resized).map_or(0, |(count, _)| count)
    }

    pub fn note_resize(&mut self, caller: Caller) {
        self.notes().resized = Some((self.resizes() + 1, caller));
    }
}

impl Allocation {
    /// Fails if `state`, which is this allocation's, has had more than so many resizes. One that left
    /// it in place counts too, so that a program behaves alike on every backend.
    pub fn check_unmoved(&self, state: &State, resizes: u64) -> Result<()> {
        let notes = state.notes.as_deref();
        match notes.and_then(|notes| notes.resized).filter(|(count, _)| *count != resizes) {
            Some((_, moved_at)) => Err(Error::Moved {
                label: label_of(&state.live, notes),
                moved_at: moved_at.into(),
                made_at: self.made_at.into(),
            }),
            None => Ok(()),
        }
    }
}
