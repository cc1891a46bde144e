//! Taking memory from the driver, and giving it back.

use super::{
    Allocator,
    reserve::{Found, Turn},
    state::PoolState,
};
use crate::{
    backend::{Fault, Region},
    foreign::MutexGuard,
    memory::pool::{BlockId, Eviction, Form, Request},
    trace::{Event, Placement},
    values::{MIB, Result},
};

/// Mapping costs about the same for a handle of any size. Larger ones than this would save little.
const LARGEST_HANDLE: u64 = 32 * MIB;
/// Any live byte pins its whole handle, so that is at most this fraction of the working set,
const HANDLES_IN_WORKING_SET: u64 = 64;
/// and this fraction of the budget or of the device's memory.
const HANDLES_IN_CAPACITY: u64 = 128;

impl Allocator {
    /// Takes memory from the driver: the policy's `generous` amount if there is room for it, and
    /// otherwise, or if the driver refuses, just what the request needs. `None` means that a growing
    /// buffer gets no range of its own.
    pub(super) fn take_from_driver(
        &self,
        request: &Request,
        extends: Option<BlockId>,
        generous: Option<u64>,
        turn: &Turn<'_>,
    ) -> Result<Option<Found<'_>>, Fault> {
        let is_for_growth = matches!(request.form, Form::Growing { .. });
        let attempt = |bytes| {
            let mapped = match request.form {
                Form::Paged { page, range } | Form::Growing { page, range } => {
                    self.map_pages(request, extends, page, range)?
                }
                _ => None,
            };
            match mapped {
                None if !is_for_growth => self.add_segment(request, bytes).map(Some),
                mapped => Ok(mapped),
            }
        };
        let exactly = || self.add_segment(request, request.size).map(Some);
        let first_choice = || generous.map_or_else(exactly, attempt);

        let mut outcome = first_choice();
        if matches!(outcome, Err(Fault::OutOfMemory)) && self.shrink_to(0, turn) > 0 {
            outcome = first_choice();
        }
        let is_paged = matches!(request.form, Form::Paged { .. });
        let has_fallback =
            !is_for_growth && generous.is_some_and(|bytes| is_paged || bytes > request.size);
        if matches!(outcome, Err(Fault::OutOfMemory)) && has_fallback {
            outcome = exactly();
        }
        outcome
    }

    fn add_segment(&self, request: &Request, bytes: u64) -> Result<Found<'_>, Fault> {
        let memory = self.driver.backend.allocate(request.kind, bytes)?;
        let mut state = self.state.lock();
        let taken = state.pool.add_segment(memory, bytes, request);
        let added = Placement { bytes, ..state.placement(taken.block) };
        self.note_growth(&mut state, added, request);
        Ok(Found { state, taken, fresh: true })
    }

    /// `None` if the driver has no addresses for it.
    fn map_pages(
        &self,
        request: &Request,
        extends: Option<BlockId>,
        page: u64,
        range: u64,
    ) -> Result<Option<Found<'_>>, Fault> {
        let mut state = self.state.lock();
        let mut hole = match extends {
            Some(block) => state.pool.hole_after(block),
            None => state.pool.find_hole(request),
        };
        if hole.is_none() && extends.is_none() {
            hole = self.add_range(&mut state, request, page, range)?;
        }
        let Some(hole) = hole else { return Ok(None) };

        let mapping = state.pool.begin_mapping(hole, request, page);
        let added = state.placement(mapping.pages);
        let handle_bytes = self.handle_bytes(&state, added.bytes, page);
        let memory = state.pool.segment(mapping.pages).memory.clone();
        let pages = Region { memory: &memory, offset: added.offset, bytes: added.bytes };
        let mapped =
            MutexGuard::unlocked(&mut state, || self.driver.backend.map(pages, handle_bytes));
        if let Err(fault) = mapped {
            state.pool.cancel_mapping(mapping);
            drop(state);
            return Err(fault);
        }
        state.pool.note_mapped(&mapping, handle_bytes);
        let taken = match extends {
            Some(block) => state.pool.finish_extension(mapping, block),
            None => state.pool.finish_mapping(mapping, request),
        };
        self.note_growth(&mut state, added, request);
        Ok(Some(Found { state, taken, fresh: true }))
    }

    /// Reserves `range` addresses, and returns their hole. A range that blocks share may be halved
    /// until the driver gives it. No size that it has refused is asked for again.
    fn add_range(
        &self,
        state: &mut MutexGuard<'_, PoolState>,
        request: &Request,
        page: u64,
        range: u64,
    ) -> Result<Option<BlockId>, Fault> {
        let least = if let Form::Paged { .. } = request.form { request.growth() } else { range };
        while least < state.refused_range {
            let bytes = range.min(state.refused_range / 2 / page * page).max(least);
            match MutexGuard::unlocked(state, || self.driver.backend.reserve(bytes)) {
                Ok(memory) => return Ok(Some(state.pool.add_range(memory, bytes, page, request))),
                Err(Fault::OutOfMemory) => state.refused_range = bytes,
                Err(fault) => return Err(fault),
            }
        }
        Ok(None)
    }

    fn handle_bytes(&self, state: &PoolState, mapped_bytes: u64, page: u64) -> u64 {
        let working_set = state.demand.working_set.max(state.charged_bytes + mapped_bytes);
        let largest = (working_set / HANDLES_IN_WORKING_SET)
            .min(self.capacity() / HANDLES_IN_CAPACITY)
            .min(LARGEST_HANDLE);
        (largest / page).max(1) * page
    }

    fn note_growth(&self, state: &mut PoolState, added: Placement, request: &Request) {
        state.stats.driver_allocations += 1;
        let reserved = state.pool.usage().reserved;
        state.stats.peak_reserved_bytes = state.stats.peak_reserved_bytes.max(reserved);
        self.driver.recorder.emit(|| Event::Reserve {
            memory: added,
            kind: request.kind,
            stack: None,
        });
    }

    /// Releases idle memory until at most `target` is reserved, and returns how much it released.
    pub(super) fn shrink_to(&self, target: u64, _turn: &Turn<'_>) -> u64 {
        let mut released = 0;
        let mut state = self.reclaimed_state();
        while let excess @ 1.. = state.pool.usage().reserved.saturating_sub(target)
            && let Some(Eviction { segment, bytes, memory, paged }) = state.pool.evict(excess)
        {
            let (offset, bytes) = (bytes.start, bytes.end - bytes.start);
            released += bytes;
            state.stats.driver_frees += 1;
            let gone = Placement { segment, offset, bytes };
            self.driver.recorder.emit(|| Event::Release { memory: gone });
            MutexGuard::unlocked(&mut state, move || {
                if paged {
                    self.driver.backend.unmap(Region { memory: &memory, offset, bytes });
                }
                drop(memory);
            });
        }
        released
    }
}
