//! The end of a generation: its memory goes to an heir, or back to the pool.

use std::sync::Arc;

use parking_lot::MutexGuard;

use super::{Allocation, Live, Nature, State};
use crate::{
    Access, Ending,
    allocator::{Departure, Order, Place, Purpose},
    backend::Object,
    point::Frontier,
    site::Caller,
    tracker::{Tracker, WHOLE},
};

impl Allocation {
    /// Ends the generation, and makes a new allocation of all that it had but its holds.
    pub fn bequeath(&self, state: &mut State, ending: Ending, caller: Caller) -> Option<Arc<Self>> {
        let mut live = state.live.take()?;
        live.extras.iter_mut().for_each(|extras| extras.holds.clear());
        let notes = state.notes();
        (notes.ending, notes.last_label) = (Some((ending, caller)), live.label());
        Some(self.heir(live, caller))
    }

    /// A new allocation in the place of this one, whose living part `live` was.
    pub fn heir(&self, live: Live, caller: Caller) -> Arc<Self> {
        let order = Order {
            bytes: self.bytes(),
            kind: self.kind,
            timeline: 0,
            purpose: Purpose::Buffer,
            caller,
        };
        let generation =
            self.device.succeed(self.generation, live.place.as_ref(), &order, live.label());
        let nature = self.origin().map(|origin| Box::new(Nature::Foreign(origin.clone())));
        Self::with_life(self.device.share(), &order, generation, live, nature)
    }

    /// Ends the generation, unless it has ended already.
    pub fn end(&self, ending: Ending, caller: Caller) {
        self.settle_readers(0..self.bytes(), caller);
        let mut state = self.state.lock();
        state.notes().ending.get_or_insert((ending, caller));
        self.release_if_ended(state);
    }

    pub fn release_if_ended(&self, mut state: MutexGuard<'_, State>) {
        let Some((_, ended_at)) = state.notes.as_ref().and_then(|notes| notes.ending) else {
            return;
        };
        if let Some(live) = state.live.take_if(|live| live.holds().is_empty()) {
            state.notes().last_label = live.label();
            drop(state);
            self.release(live, Some(ended_at));
        }
    }

    #[inline(always)]
    fn release(&self, live: Live, freed_at: Option<Caller>) {
        if live.extras.is_some() || self.nature.is_some() {
            return self.release_with_keepsakes(live, freed_at);
        }
        self.deallocate(live.place, &self.unfinished(&live.tracker), freed_at);
    }

    #[inline(never)]
    fn release_with_keepsakes(&self, live: Live, freed_at: Option<Caller>) {
        #[cfg(target_os = "linux")]
        let Some(live) = crate::share::before_release(self, live) else { return };
        let awaits = self.unfinished(&live.tracker);
        // The application's memory goes after the work, as they do.
        let foreign = live.place.as_ref().filter(|place| place.block.is_none());
        let foreign = foreign.map(|place| place.memory.clone());
        let keepsakes = live.extras.map(|extras| extras.keepsakes).unwrap_or_default();
        self.deallocate(live.place, &awaits, freed_at);
        if foreign.is_some() || !keepsakes.is_empty() {
            self.device.keep_until(&awaits, &(Arc::new((foreign, keepsakes)) as Object));
        }
    }

    /// The work that may still use its memory.
    #[inline(always)]
    fn unfinished(&self, tracker: &Tracker) -> Frontier {
        let mut unfinished = Frontier::default();
        tracker.visit_hazards(WHOLE, Access::Write, |point| {
            if !self.device.has_passed(point) {
                unfinished.include(point);
            }
        });
        unfinished
    }

    #[inline(always)]
    fn deallocate(&self, place: Option<Place>, awaits: &Frontier, freed_at: Option<Caller>) {
        let (generation, bytes) = (self.generation, self.bytes());
        self.device.deallocate(place, &Departure { generation, bytes, awaits, freed_at });
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(live) = self.state.get_mut().live.take() {
            self.release(live, None);
        }
    }
}
