//! An allocation that holds an arena's buffers, generation after generation.

use std::sync::{Arc, atomic::Ordering};

use super::{Allocation, ArenaState, Nature, raw::RawBuffer};
use crate::{
    trace::Event,
    values::{Caller, Result},
};

impl Allocation {
    #[inline]
    pub(super) fn arena(&self) -> Option<&ArenaState> {
        if let Nature::Arena(arena) = self.nature.as_deref()? { Some(arena) } else { None }
    }

    #[inline]
    pub fn is_arena(&self) -> bool {
        self.arena().is_some()
    }

    /// Where the bytes that are to read as zeros end.
    pub fn zeros_end(&self) -> u64 {
        self.arena().map_or(self.bytes(), |arena| arena.zeros_end.load(Ordering::Relaxed))
    }

    #[inline]
    pub fn owe_zeros_until(&self, end: u64) {
        self.arena().inspect(|arena| _ = arena.zeros_end.fetch_max(end, Ordering::Relaxed));
    }

    /// Names one of an arena's buffers in traces. Errors know only the last label that any was given.
    pub fn label_part(&self, part: &RawBuffer, label: Arc<str>, caller: Caller) {
        let mut state = self.state.lock();
        let Ok(live) = part.live(&mut state) else { return };
        let extras = live.extras.get_or_insert_default();
        extras.label = Some(label.clone());
        if part.bytes > 0 && !self.device.health.is_forked() {
            let (buffer, offset, bytes) = (self.generation, part.offset, part.bytes);
            let named =
                Event::Part { buffer, offset, bytes, label, site: caller.into(), stack: None };
            extras.parts.remove(&offset);
            let ongoing = self.device.recorder.begin(named, Event::PartEnd { buffer, offset });
            extras.parts.insert(offset, ongoing);
        }
    }

    /// Begins an arena's next generation. The tracker stays, so new work follows the old.
    pub fn reset(&self, whole: &RawBuffer, caller: Caller) -> Result<u64> {
        self.device.health.check()?;
        let mut state = self.lock_for_change(&whole.range(), caller);
        let live = whole.live(&mut state)?;
        live.refuse_hold(|holds| holds.any_besides(&whole.pass))?;
        live.uncleared_from = 0;
        live.extras.iter_mut().for_each(|extras| extras.parts.clear());
        let generation = self.device.allocator.new_generation();
        if let Some(arena) = self.arena() {
            *arena.reset_at.lock() = caller;
            arena.zeros_end.store(0, Ordering::Relaxed);
            arena.generation.store(generation, Ordering::Relaxed);
        }
        Ok(generation)
    }
}
