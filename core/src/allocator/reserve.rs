//! What happens when the pool has no block: evict, grow, borrow, wait, ask the user, give up.

use parking_lot::MutexGuard;

use super::{Books, Order};
use crate::{
    Result,
    backend::{Fault, Region},
    device::DeviceCore,
    point::Frontier,
    pool::{BlockId, Eviction, Form, Request, Taken},
    trace::{Event, Placement},
    units::MIB,
};

/// How far freed memory that work still uses may push the pool past its limit. Beyond this the
/// host is too far ahead of the device, and waiting is better than growing.
const BACKLOG: u64 = 256 * MIB;
/// After this many waits for the oldest pending block, a request waits for all work.
const PATIENT_WAITS: u32 = 8;
/// Other threads can keep blocks pending for ever, so the waits for one request are bounded.
const MOST_WAITS: u32 = 64;

type Turn<'a> = MutexGuard<'a, ()>;

/// A block for a request, with the books still locked.
struct Found<'a> {
    books: MutexGuard<'a, Books>,
    taken: Taken,
    fresh: bool,
}

/// Who said no.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Refusal {
    Budget,
    Driver,
    /// Nobody, but too much memory awaits fences.
    Backlog,
}

impl DeviceCore {
    /// Gets a block for the request, or adds that much to the block that it `extends`. `admit` gets
    /// the block, and whether it is fresh from the driver, before the books are unlocked.
    #[cold]
    pub(super) fn reserve<R>(
        &self,
        order: &Order,
        request: &Request,
        extends: Option<BlockId>,
        admit: impl FnOnce(&mut Books, Taken, bool) -> R,
    ) -> Result<R> {
        let (mut waits, mut was_settled) = (0, false);
        loop {
            let refusal = match self.try_reserve(order, request, extends, waits)? {
                Ok(Found { mut books, taken, fresh }) => {
                    return Ok(admit(&mut books, taken, fresh));
                }
                Err(refusal) => refusal,
            };
            let (awaited, live) = {
                let books = self.settled_books();
                (books.pool.oldest_awaited(), books.charged_bytes)
            };
            let hopeless = self.allocator.budget.is_some_and(|budget| live + order.bytes > budget);
            // Nothing pending only counts the second time: a fence may have been reached just now.
            let settled = awaited.is_empty() && refusal != Refusal::Backlog;
            if !(hopeless || waits >= MOST_WAITS || (settled && was_settled)) {
                waits += 1;
                self.await_pending(&awaited, waits > PATIENT_WAITS, order)?;
            } else if self.relieve_pressure(order.bytes) {
                waits = 0;
            } else {
                let refusal = if hopeless { Refusal::Budget } else { refusal };
                return Err(self.out_of_memory(order, refusal));
            }
            was_settled = settled && waits > 0;
        }
    }

    #[cfg(not(target_family = "wasm"))]
    fn await_pending(&self, awaited: &Frontier, all_work: bool, order: &Order) -> Result<()> {
        awaited.iter().filter_map(|point| self.fence_at(*point)).try_for_each(|mut fence| {
            if all_work {
                fence.value = fence.timeline.submitted();
            }
            fence.block(None, crate::trace::WaitReason::Memory, order.caller)
        })
    }

    /// Frees the pending blocks without waiting: the driver holds them until their work is done.
    #[cfg(target_family = "wasm")]
    fn await_pending(&self, awaited: &Frontier, _all_work: bool, order: &Order) -> Result<()> {
        for fence in awaited.iter().filter_map(|point| self.fence_at(*point)) {
            let all_work = crate::Fence { value: fence.timeline.submitted(), ..fence };
            if !all_work.is_reached()? {
                self.backend.before_blocking(all_work);
            }
        }
        let mut books = self.reclaimed_books();
        let pending = books.pool.usage().pending;
        if self.rules.release_is_ordered && pending > 0 {
            books.pool.reclaim(|_| true);
            self.note_slow_path(crate::SlowPath::EarlyRelease, pending, order.caller);
        }
        Ok(())
    }

    /// One attempt that never waits for the device.
    fn try_reserve(
        &self,
        order: &Order,
        request: &Request,
        extends: Option<BlockId>,
        waits: u32,
    ) -> Result<Result<Found<'_>, Refusal>> {
        let turn = self.allocator.driver_turn.lock();
        let mut books = self.reclaimed_books();
        // Exposed blocks that were freed with work in flight serve nobody, and each has a descriptor.
        while matches!(request.form, Form::Exposed { .. })
            && let Some(spent) = books.pool.take_any(request)
        {
            self.retire(books, spent);
            books = self.allocator.books.lock();
        }
        self.health.check()?;
        if extends.is_none()
            && let Some(taken) = books.pool.take(request)
        {
            return Ok(Ok(Found { books, taken, fresh: false }));
        }
        let budget = self.allocator.budget.unwrap_or(u64::MAX);
        if request.size > budget {
            return Ok(Err(Refusal::Budget));
        }
        let working_set = books.working_set.max(books.charged_bytes + order.bytes);
        let generous = request.growth().min(self.info.capabilities.limits.buffer_bytes);
        let usual_limit = request.form.reserve_limit(working_set).min(budget);
        let limit = books.limit_for(request, usual_limit, waits > 0).min(budget);
        drop(books);

        self.shrink_to(limit.saturating_sub(generous), &turn);
        let books = self.allocator.books.lock();
        let (usage, awaited) = (books.pool.usage(), books.pool.oldest_awaited());
        drop(books);
        // Pending blocks become useful only if their fences are on their way.
        let over_limit = usage.reserved + generous > limit;
        for point in awaited.iter().filter(|at| over_limit || at.timeline() != request.timeline) {
            self.flush(point.timeline())?;
        }

        let ceiling = usual_limit.max(working_set).saturating_add(BACKLOG);
        let least = if extends.is_some() { generous } else { request.size };
        let refusal = if usage.reserved + least > budget {
            Refusal::Budget
        } else if waits < MOST_WAITS
            && usage.pending > BACKLOG
            && usage.reserved + request.size > ceiling
        {
            Refusal::Backlog
        } else {
            let roomy = usage.reserved + generous <= budget;
            match self.grow(request, extends, roomy.then_some(generous), &turn) {
                Ok(found) => return Ok(Ok(found)),
                Err(Fault::OutOfMemory) => Refusal::Driver,
                Err(fault) => return Err(self.health.explain(fault)),
            }
        };
        let mut books = self.reclaimed_books();
        let wasteful = refusal != Refusal::Backlog;
        let borrowed = extends.is_none().then(|| books.pool.borrow(request, wasteful)).flatten();
        Ok(borrowed.map(|taken| Found { books, taken, fresh: false }).ok_or(refusal))
    }

    /// Takes memory from the driver: the policy's `generous` amount if there is room for it, and
    /// otherwise, or if the driver refuses, just what the request needs.
    fn grow(
        &self,
        request: &Request,
        extends: Option<BlockId>,
        generous: Option<u64>,
        turn: &Turn<'_>,
    ) -> Result<Found<'_>, Fault> {
        let paged = matches!(request.form, Form::Paged { .. } | Form::Growing { .. });
        let attempt = |generous| match (request.form, generous) {
            (Form::Paged { page, range } | Form::Growing { page, range }, Some(_)) => {
                self.map_pages(request, extends, page, range)
            }
            _ => self.add_segment(request, generous.unwrap_or(request.size)),
        };
        let mut outcome = attempt(generous);
        if matches!(outcome, Err(Fault::OutOfMemory)) && self.shrink_to(0, turn) > 0 {
            outcome = attempt(generous);
        }
        let has_fallback =
            extends.is_none() && generous.is_some_and(|bytes| paged || bytes > request.size);
        if matches!(outcome, Err(Fault::OutOfMemory)) && has_fallback {
            outcome = attempt(None);
        }
        outcome
    }

    fn add_segment(&self, request: &Request, bytes: u64) -> Result<Found<'_>, Fault> {
        let memory = self.backend.allocate(request.kind, bytes)?;
        let mut books = self.allocator.books.lock();
        let taken = books.pool.add_segment(memory, bytes, request);
        let added = Placement { bytes, ..books.placement(taken.block) };
        self.note_growth(&mut books, added, request);
        Ok(Found { books, taken, fresh: true })
    }

    fn map_pages(
        &self,
        request: &Request,
        extends: Option<BlockId>,
        page: u64,
        range: u64,
    ) -> Result<Found<'_>, Fault> {
        let mut books = self.allocator.books.lock();
        let hole = match extends
            .and_then(|block| books.pool.hole_after(block))
            .or_else(|| books.pool.find_hole(request))
        {
            Some(hole) => hole,
            None => {
                let bytes = range.max(request.growth());
                let memory = MutexGuard::unlocked(&mut books, || self.backend.reserve(bytes))?;
                books.pool.add_range(memory, bytes, page, request)
            }
        };
        let mapping = books.pool.begin_mapping(hole, request, page);
        let added = books.placement(mapping.pages);
        let memory = books.pool.segment(mapping.pages).memory.clone();
        let pages = Region { memory: &memory, offset: added.offset, bytes: added.bytes };
        if let Err(fault) = MutexGuard::unlocked(&mut books, || self.backend.map(pages)) {
            books.pool.cancel_mapping(mapping);
            drop(books);
            return Err(fault);
        }
        let taken = match extends {
            Some(block) => books.pool.finish_extension(mapping, block),
            None => books.pool.finish_mapping(mapping, request),
        };
        self.note_growth(&mut books, added, request);
        Ok(Found { books, taken, fresh: true })
    }

    fn note_growth(&self, books: &mut Books, added: Placement, request: &Request) {
        books.stats.driver_allocations += 1;
        let reserved = books.pool.usage().reserved;
        books.stats.peak_reserved_bytes = books.stats.peak_reserved_bytes.max(reserved);
        self.health.recorder.emit(|| Event::Reserve { memory: added, kind: request.kind });
    }

    /// Releases idle memory until at most `target` is reserved, and returns how much it released.
    pub(super) fn shrink_to(&self, target: u64, _turn: &Turn<'_>) -> u64 {
        let mut released = 0;
        let mut books = self.reclaimed_books();
        while let excess @ 1.. = books.pool.usage().reserved.saturating_sub(target)
            && let Some(Eviction { segment, bytes, memory, paged }) = books.pool.evict(excess)
        {
            let (offset, bytes) = (bytes.start, bytes.end - bytes.start);
            released += bytes;
            books.stats.driver_frees += 1;
            let gone = Placement { segment, offset, bytes };
            self.health.recorder.emit(|| Event::Release { memory: gone });
            MutexGuard::unlocked(&mut books, move || {
                if paged {
                    self.backend.unmap(Region { memory: &memory, offset, bytes });
                }
                drop(memory);
            });
        }
        released
    }
}
