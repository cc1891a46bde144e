//! The pool state read out: statistics, the out-of-memory report, and the opening state of a trace.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Allocator, BufferSpec,
    queue_cache::{LiveEntry, QueueCache},
    reserve::Refusal,
    state::PoolState,
};
use crate::{
    foreign::MutexGuard,
    memory::pool::{BlockId, Request},
    trace::{Event, Placement},
    values::{Error, Holder, MemoryKind, OutOfMemory, Site, Stats},
};

const HOLDERS_SHOWN: usize = 5;

impl Allocator {
    pub fn stats(&self) -> Stats {
        let (state, caches) = self.state_at_one_moment();
        let entries: usize = caches.into_iter().map(|cache| cache.entries.len()).sum();
        let usage = state.pool.usage();
        Stats {
            live_buffers: state.stats.live_buffers + entries as u64,
            live_bytes: state.live_bytes(),
            reserved_bytes: usage.reserved,
            cached_bytes: usage.cached,
            pending_bytes: usage.pending,
            largest_free_block: state.pool.largest_free_block(None),
            ..state.stats.clone()
        }
    }

    pub fn block_bytes(&self, block: BlockId) -> u64 {
        self.state.lock().pool.block(block).size
    }

    /// The most that the budget and the device's memory allow.
    pub(super) fn capacity(&self) -> u64 {
        self.budget.into_iter().chain(self.driver.info.memory_bytes).min().unwrap_or(u64::MAX)
    }

    pub fn largest_allocation(&self) -> u64 {
        let state = self.reclaimed_state();
        let usage = state.pool.usage();
        let room = self.capacity().saturating_sub(usage.reserved - usage.releasable);
        let largest = room.max(state.pool.largest_free_block(Some(MemoryKind::Device)));
        largest.min(self.driver.info.capabilities.limits.buffer_bytes) / 4 * 4
    }

    pub(super) fn out_of_memory(
        &self,
        spec: &BufferSpec,
        request: &Request,
        refusal: Refusal,
    ) -> Error {
        let budget = self.budget.filter(|_| refusal == Refusal::Budget);
        // Pages that are being mapped would be in no count.
        let _turn = self.driver_turn.lock();
        let shortage = self.shortage(spec.bytes, spec.kind, spec.caller.into());
        self.announce(OutOfMemory { budget, needed_bytes: request.size, ..shortage })
    }

    /// The driver has refused a segment of `bytes` that it seemed to give.
    pub fn out_of_memory_late(&self, bytes: u64) -> Error {
        let state = self.state.lock();
        let caches = self.lock_caches(&state);
        let of_size = entries(&caches).map(|(live_entry, _)| live_entry).filter(|live_entry| {
            live_entry.block.is_some_and(|id| state.pool.block(id).size == bytes)
        });
        let youngest = of_size.max_by_key(|each| each.generation);
        let (bytes, site) = youngest.map_or((bytes, Site::unknown()), |live_entry| {
            (live_entry.bytes, live_entry.made_at.into())
        });
        drop((caches, state));
        self.announce(OutOfMemory { late: true, ..self.shortage(bytes, MemoryKind::Device, site) })
    }

    fn shortage(&self, requested_bytes: u64, kind: MemoryKind, site: Site) -> OutOfMemory {
        let (state, caches) = self.state_at_one_moment();
        let usage = state.pool.usage();
        OutOfMemory {
            device: self.driver.health.name.clone(),
            requested_bytes,
            needed_bytes: requested_bytes,
            site,
            budget: None,
            reserved_bytes: usage.reserved,
            live_bytes: state.charged_bytes,
            padding_bytes: usage.occupied().saturating_sub(state.charged_bytes),
            cached_bytes: usage.cached,
            pending_bytes: usage.pending,
            foreign_bytes: state.foreign_bytes,
            largest_free_block: state.pool.largest_cached_block(kind),
            holders: largest_holders(&caches),
            late: false,
            stack: None,
        }
    }

    fn announce(&self, report: OutOfMemory) -> Error {
        let report = Box::new(report);
        self.driver.recorder.emit(|| Event::OutOfMemory(report.clone()));
        Error::OutOfMemory(report)
    }

    /// Calls `start` with the events that rebuild the pool's state, which cannot change meanwhile.
    pub fn with_history<R>(&self, start: impl FnOnce(Vec<Event>) -> R) -> R {
        let _turn = self.driver_turn.lock();
        // Not settled, which would change where the next buffers go.
        let state = self.state.lock();
        let caches = self.lock_caches(&state);
        start(state.history(&caches))
    }

    /// Settled and reclaimed, with every queue cache locked.
    fn state_at_one_moment(&self) -> (MutexGuard<'_, PoolState>, Vec<LockedCache<'_>>) {
        let mut state = self.state.lock();
        let mut caches = self.lock_caches(&state);
        caches.iter_mut().for_each(|cache| state.settle(cache, &self.driver));
        state.pool.reclaim(|point| self.driver.has_passed(point));
        (state, caches)
    }

    fn lock_caches(&self, state: &PoolState) -> Vec<LockedCache<'_>> {
        (0..state.open_caches).map(|number| self.cache(number)).collect()
    }
}

type LockedCache<'a> = MutexGuard<'a, QueueCache>;

fn entries<'a>(
    caches: &'a [LockedCache<'_>],
) -> impl Iterator<Item = (&'a LiveEntry, Option<&'a Arc<str>>)> {
    caches.iter().flat_map(|cache| cache.labelled_entries())
}

fn largest_holders(caches: &[LockedCache<'_>]) -> Vec<Holder> {
    let mut groups = BTreeMap::<_, (u64, u64)>::new();
    for (live_entry, label) in entries(caches).filter(|(live_entry, _)| live_entry.block.is_some())
    {
        let (bytes, buffers) = groups.entry((label, live_entry.made_at)).or_default();
        *bytes += live_entry.bytes;
        *buffers += 1;
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, (bytes, _))| std::cmp::Reverse(*bytes));
    let largest = groups.into_iter().take(HOLDERS_SHOWN);
    largest
        .map(|((label, made_at), (bytes, buffers))| Holder {
            label: label.cloned(),
            site: made_at.into(),
            bytes,
            buffers,
        })
        .collect()
}

impl PoolState {
    fn history(&self, caches: &[LockedCache<'_>]) -> Vec<Event> {
        let kind_of = |block| self.pool.segment(block).kind;
        let mut runs: Vec<(Placement, MemoryKind)> =
            self.pool.mapped_blocks().map(|id| (self.placement(id), kind_of(id))).collect();
        runs.sort_unstable_by_key(|(run, _)| (run.segment, run.offset));
        runs.dedup_by(|(next, _), (run, _)| {
            let continues = next.segment == run.segment && next.offset == run.offset + run.bytes;
            run.bytes += if continues { next.bytes } else { 0 };
            continues
        });
        let mut events: Vec<_> = runs
            .into_iter()
            .map(|(memory, kind)| Event::Reserve { memory, kind, stack: None })
            .collect();

        let mut entries: Vec<_> = entries(caches).collect();
        entries.sort_unstable_by_key(|(live_entry, _)| live_entry.generation);
        for (&LiveEntry { generation: buffer, bytes, made_at, block, kind, .. }, label) in entries {
            let block = block.map(|block| self.placement(block));
            let site = made_at.into();
            events.push(Event::Allocate { buffer, bytes, kind, block, site, stack: None });
            events.extend(label.cloned().map(|label| Event::Label { buffer, label }));
        }
        events
    }
}
