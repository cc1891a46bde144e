//! What happens when the pool has no block: evict, grow, borrow, wait, ask the user, give up.

use super::{Allocator, BufferSpec, Purpose, state::PoolState};
use crate::{
    backend::{Fault, Fence},
    foreign::MutexGuard,
    memory::pool::{BlockId, Form, Request, Taken},
    trace::WaitReason,
    values::{CAN_BLOCK, Frontier, MIB, MemoryKind, Result, SlowPath},
};

/// How far freed memory that work still uses may push the pool past its limit. Beyond this the
/// host is too far ahead of the device, and waiting is better than growing.
const BACKLOG: u64 = 256 * MIB;
/// The same for a buffer that moves to grow, and so leaves block after block that fits nothing.
const GROWTH_BACKLOG: u64 = 8 * MIB;
/// Work that repeats may keep this many times the usual limit reserved.
const MOST_PROVEN: u64 = 4;
/// For growth that repeats, this many times the working set. It need not keep a block of each size
/// that it passes through, since a larger one serves.
const MOST_PROVEN_GROWTH: u64 = 2;
/// After this many waits for the oldest pending block, a request waits for all work.
const PATIENT_WAITS: u32 = 8;
/// Other threads can keep blocks pending for ever, so the waits for one request are bounded.
const MOST_WAITS: u32 = 64;

pub(super) type Turn<'a> = MutexGuard<'a, ()>;

/// A block for a request, with the pool state still locked.
pub(super) struct Found<'a> {
    pub state: MutexGuard<'a, PoolState>,
    pub taken: Taken,
    pub fresh: bool,
}

/// Who said no.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Refusal {
    Budget,
    Driver,
    /// The driver, to a range for one growing buffer.
    Addresses,
    /// Nobody, but too much memory awaits fences.
    Backlog,
}

impl Allocator {
    /// Gets a block for the first of `requests` that can have one, or adds that much to the block
    /// that it `extends`. `admit` gets the block, and whether it is fresh from the driver, before the
    /// pool's state is unlocked. `Err` is the last request's refusal.
    #[cold]
    pub(super) fn reserve<R>(
        &self,
        spec: &BufferSpec,
        requests: &[Request],
        extends: Option<BlockId>,
        admit: impl FnOnce(&mut PoolState, &Request, Taken, bool) -> R,
    ) -> Result<Result<R, Refusal>> {
        let mut choice = 0;
        loop {
            let request = &requests[choice];
            let refusal = match self.wait_for_block(spec, request, extends)? {
                Ok(Found { mut state, taken, fresh }) => {
                    return Ok(Ok(admit(&mut state, request, taken, fresh)));
                }
                Err(refusal) => refusal,
            };
            choice = (choice + 1) % requests.len();
            if choice == 0 && !self.relieve_pressure(spec.bytes) {
                return Ok(Err(refusal));
            }
        }
    }

    /// Asks the application to free something. Returns whether it has.
    fn relieve_pressure(&self, requested_bytes: u64) -> bool {
        self.budget.is_none_or(|budget| requested_bytes <= budget)
            && self.hooks.relieve(requested_bytes, || self.settled_state().live_bytes())
    }

    /// Tries until no work is left whose end could help.
    fn wait_for_block(
        &self,
        spec: &BufferSpec,
        request: &Request,
        extends: Option<BlockId>,
    ) -> Result<Result<Found<'_>, Refusal>> {
        let (mut waits, mut was_settled) = (0, false);
        loop {
            let refusal = match self.try_reserve(spec, request, extends, waits)? {
                Err(refusal) if refusal != Refusal::Addresses => refusal,
                outcome => return Ok(outcome),
            };
            let (awaited, live) = {
                let state = self.settled_state();
                (state.pool.oldest_awaited(), state.charged_bytes)
            };
            if self.budget.is_some_and(|budget| live + spec.bytes > budget) {
                return Ok(Err(Refusal::Budget));
            }
            // Nothing pending only counts the second time: a fence may have been reached just now.
            let settled = awaited.is_empty() && refusal != Refusal::Backlog;
            if waits >= MOST_WAITS || (settled && was_settled) {
                return Ok(Err(refusal));
            }
            (waits, was_settled) = (waits + 1, settled);
            self.await_pending(&awaited, waits > PATIENT_WAITS, spec)?;
        }
    }

    fn await_pending(&self, awaited: &Frontier, all_work: bool, spec: &BufferSpec) -> Result<()> {
        if !CAN_BLOCK {
            return self.release_pending(awaited, spec);
        }
        self.driver.fences_at(awaited).into_iter().try_for_each(|fence| {
            (if all_work { fence.latest() } else { fence }).block(
                None,
                WaitReason::Memory,
                spec.caller,
            )
        })
    }

    /// Frees the pending blocks without waiting: the driver holds them until their work is done.
    fn release_pending(&self, awaited: &Frontier, spec: &BufferSpec) -> Result<()> {
        for all_work in self.driver.fences_at(awaited).into_iter().map(Fence::latest) {
            if !all_work.test()? {
                drop(self.driver.backend.before_blocking(all_work, None));
            }
        }
        let mut state = self.reclaimed_state();
        let usage = state.pool.usage();
        if self.driver.rules.release_is_ordered && usage.awaiting > 0 {
            state.pool.reclaim(|_| true);
            self.driver.note_slow_path(SlowPath::EarlyRelease, usage.pending, spec.caller);
        }
        Ok(())
    }

    /// One attempt that never waits for the device.
    fn try_reserve(
        &self,
        spec: &BufferSpec,
        request: &Request,
        extends: Option<BlockId>,
        waits: u32,
    ) -> Result<Result<Found<'_>, Refusal>> {
        let turn = self.driver_turn.lock();
        let mut state = self.reclaimed_state();
        // Exposed blocks that were freed with work in flight serve nobody, and each has a descriptor.
        while matches!(request.form, Form::Exposed { .. })
            && let Some(spent) = state.pool.take_any(request)
        {
            self.retire(state, spent);
            state = self.state.lock();
        }
        self.driver.health.check()?;
        if extends.is_none()
            && let Some(taken) = state.pool.take(request)
        {
            return Ok(Ok(Found { state, taken, fresh: false }));
        }
        let budget = self.budget.unwrap_or(u64::MAX);
        if request.size > budget {
            return Ok(Err(Refusal::Budget));
        }

        let (live, usage) = (state.charged_bytes, state.pool.usage());
        let generous = request.growth().min(match request.kind {
            MemoryKind::Drawable => self.driver.rules.most_drawable_bytes.max(request.size),
            _ => self.driver.info.capabilities.limits.buffer_bytes,
        });
        let usual_limit = state.demand.usual_limit(
            request.form,
            live + spec.bytes,
            usage.occupied() + request.size,
        );
        let grown = usage.reserved + generous;
        let would_evict = grown > usual_limit.max(state.demand.proven_need()).min(budget);
        if would_evict && waits == 0 && state.demand.note_miss(request, spec.purpose, live) {
            if extends.is_none()
                && !matches!(request.form, Form::Growing { .. })
                && let Some(taken) = state.pool.take_oversized(request)
            {
                return Ok(Ok(Found { state, taken, fresh: false }));
            }
            let most = match spec.purpose {
                Purpose::Buffer => MOST_PROVEN.saturating_mul(usual_limit),
                Purpose::Growing => MOST_PROVEN_GROWTH.saturating_mul(state.demand.working_set),
            };
            state.demand.prove(grown.min(most));
        }
        let limit = usual_limit.max(state.demand.proven_need()).min(budget);
        let (backlog, ceiling) = match spec.purpose {
            Purpose::Buffer => {
                let working_set = state.demand.working_set.max(live + spec.bytes);
                (BACKLOG, usual_limit.min(budget).max(working_set).saturating_add(BACKLOG))
            }
            Purpose::Growing => (GROWTH_BACKLOG, limit.max(2 * live)),
        };
        drop(state);

        self.shrink_to(limit.saturating_sub(generous), &turn);
        let state = self.state.lock();
        let (usage, awaited) = (state.pool.usage(), state.pool.oldest_awaited());
        drop(state);
        // Pending blocks become useful only if their fences are on their way.
        let over_limit = usage.reserved + generous > limit;
        for point in awaited.iter().filter(|at| over_limit || at.stream() != request.stream) {
            self.driver.fence_at(*point).map_or(Ok(()), |fence| fence.latest().start())?;
        }

        let is_for_growth = matches!(request.form, Form::Growing { .. });
        let least = if is_for_growth { generous } else { request.size };
        let refusal = if usage.reserved + least > budget {
            Refusal::Budget
        } else if waits < MOST_WAITS
            && usage.awaiting > backlog
            && usage.reserved + request.size > ceiling
        {
            Refusal::Backlog
        } else {
            let roomy = usage.reserved + generous <= budget;
            match self.take_from_driver(request, extends, roomy.then_some(generous), &turn) {
                Ok(found) => return Ok(found.ok_or(Refusal::Addresses)),
                Err(Fault::OutOfMemory) => Refusal::Driver,
                Err(fault) => return Err(self.driver.health.explain(fault)),
            }
        };
        let mut state = self.reclaimed_state();
        let wasteful = refusal != Refusal::Backlog;
        let borrowed = extends.is_none().then(|| state.pool.borrow(request, wasteful)).flatten();
        Ok(borrowed.map(|taken| Found { state, taken, fresh: false }).ok_or(refusal))
    }
}
