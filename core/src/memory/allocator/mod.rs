//! The pool joined to a driver, a budget and the pool state.

mod demand;
mod driver;
mod entries;
mod free;
mod growth;
mod queue_cache;
mod report;
mod reserve;
mod spares;
mod state;

use std::{ops::Range, sync::Arc};

pub(crate) use free::Departure;
pub(crate) use queue_cache::Successor;

use super::{
    apart::Apart,
    pool::{BlockId, Form, Request, SMALL},
    pressure::{Hooks, note_freed},
};
use crate::{
    backend::{Driver, Object, Region},
    foreign::{Mutex, MutexGuard},
    trace::{Event, Placement},
    values::{Caller, DeviceOptions, MemoryKind, Point, Pooling, Result, StreamId, within},
};
use queue_cache::{EntryId, LiveEntry, QUEUE_CACHES, QueueCache, QueueCaches};
use spares::{Class, Spare};
use state::PoolState;

/// How many generations a queue cache is given at a time.
const GENERATIONS_AT_ONCE: u64 = 4096;

pub(crate) struct Allocator {
    state: Apart<Mutex<PoolState>>,
    caches: Box<QueueCaches>,
    /// Held while the pool's memory changes, so that hits need not wait for the driver.
    driver_turn: Mutex<()>,
    budget: Option<u64>,
    forms: [Form; MemoryKind::ALL.len()],
    pub hooks: Hooks,
    // Last, so that the pool's memory goes while it is open.
    driver: Arc<Driver>,
}

/// A buffer to be made.
#[derive(Clone, Copy)]
pub(crate) struct BufferSpec {
    pub bytes: u64,
    pub kind: MemoryKind,
    pub stream: StreamId,
    pub purpose: Purpose,
    pub caller: Caller,
}

#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Buffer,
    /// A new home for a buffer that is likely to grow again.
    Growing,
}

/// Where a buffer's bytes are.
pub(crate) struct Place {
    pub memory: Object,
    pub offset: u64,
    /// `None` if the memory is the application's.
    pub block: Option<BlockId>,
    entry: EntryId,
}

/// A block that is out of the pool, and has no live entry.
struct LooseBlock {
    memory: Object,
    offset: u64,
    block: BlockId,
    /// The last live entry's work.
    awaits: Option<Point>,
}

impl Place {
    /// The backend's name for bytes counted from the start of the buffer.
    #[inline]
    pub fn region(&self, bytes: &Range<u64>) -> Region<'_> {
        Region {
            memory: &self.memory,
            offset: self.offset + bytes.start,
            bytes: bytes.end - bytes.start,
        }
    }
}

pub(crate) struct Grant {
    pub generation: u64,
    /// `None` for a buffer of no bytes.
    pub place: Option<Place>,
    /// The last owner's work, which the first access must follow.
    pub awaits: Option<Point>,
    /// The memory comes straight from the driver.
    pub fresh: bool,
}

impl Allocator {
    pub fn new(driver: Arc<Driver>, options: &DeviceOptions) -> Self {
        let rules = driver.rules;
        let form_of = |kind| match (options.pool, rules.paging) {
            _ if kind == MemoryKind::Shareable => Form::Exposed { unit: rules.shareable_unit },
            (Pooling::Off, _) => Form::Unpooled,
            (Pooling::WholeBuffers, _) => Form::Whole { snug: options.budget.is_some() },
            // wgpu tracks usage by buffer.
            _ if rules.usage_per_object || kind == MemoryKind::Drawable => {
                Form::Whole { snug: options.budget.is_some() }
            }
            (_, Some(paging)) if kind == MemoryKind::Device => {
                Form::Paged { page: paging.page_bytes, range: paging.range_bytes }
            }
            _ => Form::Segments,
        };
        Self {
            state: Apart(Mutex::new(PoolState::new())),
            caches: Box::default(),
            driver_turn: Mutex::new(()),
            budget: options.budget,
            forms: MemoryKind::ALL.map(form_of),
            hooks: Hooks::default(),
            driver,
        }
    }

    pub fn budget(&self) -> Option<u64> {
        self.budget
    }

    #[inline]
    fn cache(&self, number: usize) -> MutexGuard<'_, QueueCache> {
        self.caches[number].lock()
    }

    /// Memory for a buffer of the queue with that number, if its queue cache alone can give some.
    #[inline(always)]
    pub fn allocate_from_cache(&self, spec: &BufferSpec, queue: u32) -> Option<Grant> {
        if !(1..=SMALL).contains(&spec.bytes) || !matches!(spec.purpose, Purpose::Buffer) {
            return None;
        }
        let (class, number) =
            (Class::of(&self.request(spec.bytes, spec))?, queue as usize % QUEUE_CACHES);
        let mut cache = self.cache(number);
        if self.driver.recorder.is_on() {
            drop(cache);
            return self.reuse_spare_on_record(spec, class, number);
        }
        Self::reuse_spare(&mut cache, spec, class)
    }

    #[inline(always)]
    fn reuse_spare(cache: &mut QueueCache, spec: &BufferSpec, class: Class) -> Option<Grant> {
        if cache.credit < spec.bytes {
            return None;
        }
        let generation = cache.generations.next()?;
        let Spare { loose, entry, .. } = cache.spares.take(class, spec.stream)?;
        cache.credit -= spec.bytes;
        cache.unreported += 1;
        cache.entries[entry.key()] = spec.entry(generation, Some(loose.block), Some(class));
        Some(spec.grant(generation, loose, entry))
    }

    /// The event needs the block's place, which only the pool knows.
    #[inline(never)]
    fn reuse_spare_on_record(
        &self,
        spec: &BufferSpec,
        class: Class,
        number: usize,
    ) -> Option<Grant> {
        let (state, mut cache) = (self.state.lock(), self.cache(number));
        let grant = Self::reuse_spare(&mut cache, spec, class)?;
        let block = grant.place.as_ref().and_then(|place| place.block);
        self.driver
            .recorder
            .emit(|| spec.event(grant.generation, block.map(|it| state.placement(it))));
        Some(grant)
    }

    /// Memory for a buffer of the queue with that number, from wherever it can be had.
    pub fn allocate(&self, spec: &BufferSpec, queue: u32) -> Result<Grant> {
        if spec.bytes == 0 {
            return Ok(self.admit_empty(spec));
        }
        let number = queue as usize % QUEUE_CACHES;
        match spec.purpose {
            Purpose::Buffer => self.allocate_any(spec, &[self.request(spec.bytes, spec)], number),
            Purpose::Growing => self.allocate_any(spec, &self.requests_for_growth(spec), number),
        }
    }

    /// Serves the first of `requests` that there is memory for.
    #[inline(always)]
    fn allocate_any(
        &self,
        spec: &BufferSpec,
        requests: &[Request],
        number: usize,
    ) -> Result<Grant> {
        let request = &requests[0];
        let mut state = self.state.lock();
        // Taken under the pool state, or they could be read while the block is in nobody's count.
        let spare = Class::of(request)
            .and_then(|class| self.cache(number).release_spare(class, spec.stream));
        match spare.or_else(|| state.pool.take(request).map(|taken| state.loose(taken))) {
            Some(loose) => self.admit(&mut state, spec, request, number, loose, false),
            None => {
                drop(state);
                let found =
                    self.reserve(spec, requests, None, |state, request, taken, fresh| {
                        self.admit(state, spec, request, number, state.loose(taken), fresh)
                    })?;
                let last = &requests[requests.len() - 1];
                found.map_err(|refusal| self.out_of_memory(spec, last, refusal))?
            }
        }
    }

    #[inline]
    pub fn check_spec(&self, spec: &BufferSpec) -> Result<()> {
        self.driver.health.check()?;
        let limit = self.driver.info.capabilities.limits.buffer_bytes;
        within("a buffer's size in bytes", spec.bytes, limit, "split it into several")
    }

    #[inline]
    fn request(&self, bytes: u64, &BufferSpec { kind, stream, .. }: &BufferSpec) -> Request {
        let form = self.forms[kind as usize];
        let size = match form {
            Form::Exposed { unit } => bytes.next_multiple_of(unit),
            _ => bytes.next_multiple_of(4),
        };
        Request { size, kind, form, stream }
    }

    /// Enters a new buffer in the pool state, and at the queue cache with that number.
    #[inline(always)]
    fn admit(
        &self,
        state: &mut PoolState,
        spec: &BufferSpec,
        request: &Request,
        number: usize,
        loose: LooseBlock,
        fresh: bool,
    ) -> Result<Grant> {
        let (block, mut cache) = (loose.block, self.cache(number));
        if let Err(error) = cache.check_room() {
            state.pool.give_back(block, loose.awaits.as_slice());
            return Err(error);
        }
        if cache.generations.is_empty() {
            let first = state.take_generations(GENERATIONS_AT_ONCE);
            cache.generations = first..first + GENERATIONS_AT_ONCE;
        }
        let generation = state.take_generations(1);
        // A segment made when memory was tight may be smaller than its class.
        let class =
            Class::of(request).filter(|class| class.bytes() <= state.pool.block(block).size);
        let key = cache.entries.insert(spec.entry(generation, Some(block), class));
        let on_credit = spec.bytes.min(cache.credit);
        cache.credit -= on_credit;
        drop(cache);

        state.own_ranges += u64::from(matches!(request.form, Form::Growing { .. }));
        state.open_caches = state.open_caches.max(number + 1);
        state.charged_bytes += spec.bytes - on_credit;
        state.note_peaks(&self.caches);
        state.stats.allocations += 1;
        state.stats.pool_hits += u64::from(!fresh);
        self.driver.recorder.emit(|| spec.event(generation, Some(state.placement(block))));
        Ok(Grant { fresh, ..spec.grant(generation, loose, EntryId::new(number, key)) })
    }

    /// Gives all idle memory back to the driver, and returns how much that was.
    pub fn trim(&self) -> u64 {
        let released = self.shrink_to(0, &self.driver_turn.lock());
        self.settled_state().forget_demand();
        released
    }

    /// The pool state with nothing left at the queue caches.
    fn settled_state(&self) -> MutexGuard<'_, PoolState> {
        let mut state = self.state.lock();
        for cache in &self.caches[..state.open_caches] {
            state.settle(&mut cache.lock(), &self.driver);
        }
        state
    }

    /// Settled, and with no block awaiting a fence that is reached.
    fn reclaimed_state(&self) -> MutexGuard<'_, PoolState> {
        let mut state = self.settled_state();
        state.pool.reclaim(|point| self.driver.has_passed(point));
        state
    }
}

impl BufferSpec {
    /// For a buffer that is not made on a queue.
    pub fn off_queue(bytes: u64, kind: MemoryKind, caller: Caller) -> Self {
        Self { bytes, kind, stream: StreamId::FIRST, purpose: Purpose::Buffer, caller }
    }

    #[inline]
    fn entry(&self, generation: u64, block: Option<BlockId>, class: Option<Class>) -> LiveEntry {
        let Self { bytes, kind, caller: made_at, .. } = *self;
        LiveEntry { generation, bytes, made_at, block, kind, class, is_freed: false }
    }

    #[inline(always)]
    fn grant(&self, generation: u64, loose: LooseBlock, entry: EntryId) -> Grant {
        note_freed(-(self.bytes as i64));
        let LooseBlock { memory, offset, block, awaits } = loose;
        let place = Some(Place { memory, offset, block: Some(block), entry });
        Grant { generation, place, awaits, fresh: false }
    }

    fn event(&self, buffer: u64, block: Option<Placement>) -> Event {
        let Self { bytes, kind, caller, .. } = *self;
        Event::Allocate { buffer, bytes, kind, block, site: caller.into(), stack: None }
    }
}
