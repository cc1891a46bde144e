//! The end of a generation: its memory goes to an heir, or back to the pool.

use std::sync::Arc;

use super::{
    Allocation, Nature, State,
    attachment::Remains,
    live::{Extras, Live},
    raw::RawBuffer,
};
use crate::{
    backend::Object,
    foreign::{Foreign, MutexGuard, is_reserved_thread},
    memory::allocator::{BufferSpec, Departure, Place},
    ordering::{
        holds::Holds,
        tracker::{Tracker, WHOLE},
    },
    values::{Access, Caller, Ending, Frontier},
};

impl Allocation {
    /// Ends the generation, and makes a new allocation of all that it had but its holds.
    pub fn bequeath(&self, state: &mut State, ending: Ending, caller: Caller) -> Option<Arc<Self>> {
        let mut live = state.live.take()?;
        live.extras.iter_mut().for_each(|extras| extras.holds = Holds::default());
        let notes = state.notes();
        (notes.ending, notes.last_label) = (Some((ending, caller)), live.label());
        Some(self.heir(live, caller))
    }

    /// A new allocation in the place of this one, whose living part `live` was.
    pub fn heir(&self, live: Live, caller: Caller) -> Arc<Self> {
        let spec = BufferSpec::off_queue(self.bytes(), self.kind, caller);
        let generation = self.device.allocator.succeed(
            self.generation,
            live.place.as_ref(),
            &spec,
            live.label(),
        );
        let nature = self.origin().map(|origin| Box::new(Nature::Foreign(origin.clone())));
        let temporary = live.temporary().cloned();
        let heir = Self::with_life(self.device.share(), &spec, generation, live, nature);
        temporary.inspect(|temporary| temporary.pass_to(&heir));
        heir
    }

    /// Ends the generation, unless it has ended already.
    pub fn end(&self, ending: Ending, caller: Caller) {
        let mut state = self.lock_for_change(&WHOLE, caller);
        state.notes().ending.get_or_insert((ending, caller));
        self.release_if_ended(state);
    }

    pub fn release_if_ended(&self, mut state: MutexGuard<'_, State>) {
        let Some((_, ended_at)) = state.notes.as_ref().and_then(|notes| notes.ending) else {
            return;
        };
        if let Some(live) = state.live.take_if(|live| live.holds().is_none()) {
            state.notes().last_label = live.label();
            drop(state);
            self.release(live, Some(ended_at));
        }
    }

    #[inline(always)]
    fn release(&self, live: Live, freed_at: Option<Caller>) {
        if live.extras.is_some() || self.nature.is_some() {
            return self.release_with_attachments(live, freed_at);
        }
        self.deallocate(live.place, &self.unfinished(&live.tracker), freed_at);
    }

    #[inline(never)]
    fn release_with_attachments(&self, live: Live, freed_at: Option<Caller>) {
        let is_here = !self.device.health.is_forked();
        if let Some(keeper) =
            live.attachments().iter().find(|it| is_here && it.needs_contents()).cloned()
        {
            let contents = RawBuffer::whole(self.heir(live, self.made_at));
            return keeper.on_free(Remains::Contents(contents));
        }
        let (awaits, extras) =
            (self.unfinished(&live.tracker), live.extras.map(|it| *it).unwrap_or_default());
        for attachment in extras.attachments.iter().filter(|_| is_here) {
            let work = self.device.health.check().map(|()| self.device.fences_at(&awaits));
            attachment.on_free(Remains::Work(work));
        }
        let foreign = live.place.as_ref().filter(|place| place.block.is_none());
        let foreign = foreign.map(|place| place.memory.clone());
        self.deallocate(live.place, &awaits, freed_at);
        let Extras { attachments, release_callbacks, .. } = extras;
        if foreign.is_some() || !attachments.is_empty() || !release_callbacks.is_empty() {
            // Borrowed memory holds its lender, which may be borrowed too, and so on.
            let kept = Arc::new(Foreign::new((foreign, attachments, release_callbacks)));
            self.device.keep_until(&awaits, &(kept.clone() as Object));
            if let Some(kept) = Arc::into_inner(kept).filter(|_| is_reserved_thread()) {
                self.device.health.release(move || drop(kept));
            }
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
        self.device.allocator.deallocate(place, &Departure { generation, bytes, awaits, freed_at });
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(live) = self.state.get_mut().live.take() {
            self.release(live, None);
        }
    }
}
