//! The pool joined to a driver, a budget and the books.

mod growth;
mod pressure;
mod report;
mod reserve;

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use parking_lot::{Mutex, MutexGuard};
pub use pressure::{Pressure, PressureHook};

use crate::{
    DeviceOptions, MemoryKind, Pooling, Result, Stats,
    backend::{Object, Region, Rules},
    device::DeviceCore,
    error::within,
    point::{Frontier, Point},
    pool::{BlockId, Form, Pool, Request, Taken},
    site::Caller,
    trace::{Event, Placement},
};

pub(crate) struct Allocator {
    books: Mutex<Books>,
    /// Held while the pool's memory changes, so that hits need not wait for the driver.
    driver_turn: Mutex<()>,
    budget: Option<u64>,
    forms: [Form; MemoryKind::ALL.len()],
    hooks: pressure::Hooks,
}

struct Books {
    pool: Pool<Object, Tenant>,
    generations: u64,
    /// The most that has been live since the last trim. The cache is sized by it.
    working_set: u64,
    /// The live bytes that are the application's own, and so outside the pool and the budget.
    foreign_bytes: u64,
    /// Their buffers, by generation.
    foreign: BTreeMap<u64, (Tenant, MemoryKind)>,
    stats: Stats,
}

/// The buffer that holds a block.
pub(crate) struct Tenant {
    pub generation: u64,
    pub bytes: u64,
    pub made_at: Caller,
    pub label: Option<Arc<str>>,
}

/// A buffer to be made.
#[derive(Clone, Copy)]
pub(crate) struct Order {
    pub bytes: u64,
    pub kind: MemoryKind,
    pub timeline: usize,
    pub purpose: Purpose,
    pub caller: Caller,
}

#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Buffer,
    /// A new home for a buffer of `from` bytes, which is likely to grow again.
    Growing {
        from: u64,
    },
}

/// Where a buffer's bytes are.
pub(crate) struct Place {
    pub memory: Object,
    pub offset: u64,
    /// `None` if the memory is the application's.
    pub block: Option<BlockId>,
}

impl Place {
    /// The backend's name for bytes counted from the start of the buffer.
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
    pub fn new(options: &DeviceOptions, rules: &Rules) -> Self {
        let form_of = |kind| match (options.pool, rules.paging) {
            _ if kind == MemoryKind::Shareable => Form::Exposed { unit: rules.shareable_unit },
            (Pooling::Off, _) => Form::Unpooled,
            (Pooling::WholeBuffers, _) => Form::Whole,
            _ if rules.usage_per_object => Form::Whole,
            (_, Some(paging)) if kind == MemoryKind::Device => {
                Form::Paged { page: paging.page_bytes, range: paging.range_bytes }
            }
            _ => Form::Segments,
        };
        let books = Books {
            pool: Pool::new(),
            generations: 0,
            working_set: 0,
            foreign_bytes: 0,
            foreign: BTreeMap::new(),
            stats: Stats::default(),
        };
        Self {
            books: Mutex::new(books),
            driver_turn: Mutex::new(()),
            budget: options.budget,
            forms: MemoryKind::ALL.map(form_of),
            hooks: Default::default(),
        }
    }

    pub fn budget(&self) -> Option<u64> {
        self.budget
    }
}

impl DeviceCore {
    pub(crate) fn allocate(&self, order: &Order) -> Result<Grant> {
        self.check_order(order)?;
        if order.bytes == 0 {
            return Ok(self.admit(&mut self.allocator.books.lock(), order, None, false));
        }
        let request = match order.purpose {
            Purpose::Buffer => self.request(order.bytes, order),
            Purpose::Growing { from } => self.request_for_growth(from, order),
        };
        let mut books = self.allocator.books.lock();
        match books.pool.take(&request) {
            Some(taken) => Ok(self.admit(&mut books, order, Some(taken), false)),
            None => {
                drop(books);
                self.reserve(order, &request, None, |books, taken, fresh| {
                    self.admit(books, order, Some(taken), fresh)
                })
            }
        }
    }

    fn check_order(&self, order: &Order) -> Result<()> {
        self.health.check()?;
        let limit = self.info.capabilities.limits.buffer_bytes;
        within("a buffer's size in bytes", order.bytes, limit, "split it into several")
    }

    fn request(&self, bytes: u64, &Order { kind, timeline, .. }: &Order) -> Request {
        let form = self.allocator.forms[kind as usize];
        let unit = if let Form::Exposed { unit } = form { unit } else { 4 };
        Request { size: bytes.next_multiple_of(unit), kind, form, timeline }
    }

    pub(crate) fn admit_foreign(
        &self,
        order: &Order,
        memory: Object,
        offset: u64,
    ) -> Result<Grant> {
        self.health.check()?;
        let mut books = self.allocator.books.lock();
        books.foreign_bytes += order.bytes;
        let grant = self.admit(&mut books, order, None, false);
        let (generation, Order { bytes, kind, caller, .. }) = (grant.generation, *order);
        books
            .foreign
            .insert(generation, (Tenant { generation, bytes, made_at: caller, label: None }, kind));
        Ok(Grant { place: Some(Place { memory, offset, block: None }), ..grant })
    }

    /// Enters a new buffer in the books.
    fn admit(&self, books: &mut Books, order: &Order, taken: Option<Taken>, fresh: bool) -> Grant {
        books.generations += 1;
        let (generation, Order { bytes, kind, caller, .. }) = (books.generations, *order);
        books.stats.live_buffers += 1;
        books.resize(0, bytes);
        let place = taken.map(|Taken { block, .. }| {
            books.stats.allocations += 1;
            books.stats.pool_hits += u64::from(!fresh);
            books.pool.occupy(block, Tenant { generation, bytes, made_at: caller, label: None });
            let memory = books.pool.segment(block).memory.clone();
            Place { memory, offset: books.pool.block(block).offset, block: Some(block) }
        });
        self.health.recorder.emit(|| Event::Allocate {
            buffer: generation,
            bytes,
            kind,
            block: taken.map(|taken| books.placement(taken.block)),
            site: caller.into(),
        });
        Grant { generation, place, awaits: taken.and_then(|taken| taken.awaits), fresh }
    }

    /// Takes a buffer off the books. Its block serves others once the work up to `awaits` allows.
    pub(crate) fn deallocate(
        &self,
        generation: u64,
        bytes: u64,
        block: Option<BlockId>,
        awaits: Frontier,
        freed_at: Option<Caller>,
    ) {
        if self.health.is_forked() {
            return;
        }
        let mut books = self.allocator.books.lock();
        books.stats.live_buffers -= 1;
        if block.is_none() {
            books.foreign_bytes -= bytes;
            books.foreign.remove(&generation);
        }
        books.resize(bytes, 0);
        self.health.recorder.emit(|| Event::Free {
            buffer: generation,
            awaits: awaits.to_vec(),
            site: freed_at.map(Into::into),
        });
        match block {
            Some(block)
                if awaits.is_empty() && books.pool.segment(block).kind == MemoryKind::Shareable =>
            {
                return self.retire(books, block);
            }
            Some(block) => books.pool.give_back(block, awaits),
            None => {}
        }
        drop(books);

        if self.allocator.forms[0] == Form::Unpooled
            && let Some(turn) = self.allocator.driver_turn.try_lock()
        {
            self.shrink_to(0, &turn);
        }
    }

    /// Gives the driver an exposed block, which can serve no other buffer.
    #[cold]
    fn retire(&self, mut books: MutexGuard<'_, Books>, block: BlockId) {
        self.health.recorder.emit(|| Event::Release { memory: books.placement(block) });
        books.stats.driver_frees += 1;
        let memory = books.pool.retire(block);
        drop((books, memory));
    }

    pub(crate) fn keep_until(&self, awaits: &Frontier, object: &Object) {
        if self.health.is_forked() {
            return;
        }
        for fence in awaits.iter().filter_map(|point| self.fence_at(*point)) {
            fence.timeline.keep_until(fence.value, object.clone());
            // Starts the work. If that fails, the object stays until the next flush.
            drop(fence.is_reached());
        }
    }

    pub(crate) fn new_generation(&self) -> u64 {
        let mut books = self.allocator.books.lock();
        books.generations += 1;
        books.generations
    }

    /// Books a new generation in the place of `ended`, and returns it.
    pub(crate) fn succeed(
        &self,
        ended: u64,
        block: Option<BlockId>,
        order: &Order,
        label: Option<Arc<str>>,
    ) -> u64 {
        let (buffer, Order { bytes, kind, caller, .. }) = (self.new_generation(), *order);
        let (mut books, recorder) = (self.allocator.books.lock(), &self.health.recorder);
        recorder.emit(|| Event::Free {
            buffer: ended,
            awaits: Vec::new(),
            site: Some(caller.into()),
        });
        let placement = block.map(|block| books.placement(block));
        recorder.emit(|| Event::Allocate {
            buffer,
            bytes,
            kind,
            block: placement,
            site: caller.into(),
        });
        if let Some(label) = &label {
            recorder.emit(|| Event::Label { buffer, label: label.clone() });
        }
        let tenant = Tenant { generation: buffer, bytes, made_at: caller, label };
        if let Some(block) = block {
            books.pool.occupy(block, tenant);
        } else if books.foreign.remove(&ended).is_some() {
            books.foreign.insert(buffer, (tenant, kind));
        }
        buffer
    }

    pub(crate) fn label_block(&self, generation: u64, block: Option<BlockId>, label: &Arc<str>) {
        let mut books = self.allocator.books.lock();
        let tenant = match block {
            Some(block) => books.pool.holder_mut(block),
            None => books.foreign.get_mut(&generation).map(|(tenant, _)| tenant),
        };
        if let Some(tenant) = tenant {
            tenant.label = Some(label.clone());
        }
        self.health.recorder.emit(|| Event::Label { buffer: generation, label: label.clone() });
    }

    /// Gives all idle memory back to the driver, and returns how much that was.
    pub(crate) fn trim_pool(&self) -> u64 {
        let released = self.shrink_to(0, &self.allocator.driver_turn.lock());
        let mut books = self.allocator.books.lock();
        books.working_set = books.pooled_live_bytes();
        released
    }
}

impl Books {
    fn pooled_live_bytes(&self) -> u64 {
        self.stats.live_bytes.saturating_sub(self.foreign_bytes)
    }

    /// Counts a change in the size of a live buffer.
    #[inline]
    fn resize(&mut self, from: u64, to: u64) {
        let stats = &mut self.stats;
        stats.live_bytes = stats.live_bytes.wrapping_sub(from).wrapping_add(to);
        stats.peak_live_bytes = stats.peak_live_bytes.max(stats.live_bytes);
        self.working_set = self.working_set.max(self.pooled_live_bytes());
        pressure::note_freed((from as i64).wrapping_sub(to as i64));
    }

    fn placement(&self, id: BlockId) -> Placement {
        let block = self.pool.block(id);
        Placement { segment: block.segment, offset: block.offset, bytes: block.size }
    }
}
