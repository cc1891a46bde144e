//! What all handles to one buffer share: its memory, its generation and its history of accesses.

use std::{
    ops::Range,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering},
    },
};

use parking_lot::{Mutex, MutexGuard};

use crate::{
    Access, Ending, Error, HoldKind, MemoryKind, Result,
    allocator::{Grant, Order, Place, Purpose, Tenant},
    backend::{HostMemory, Object, Region},
    device::DeviceCore,
    hold::Hold,
    point::Frontier,
    pool::BlockId,
    queue::ReadBack,
    site::Caller,
    span::Span,
    tracker::Tracker,
};

pub(crate) struct Allocation {
    pub device: Arc<DeviceCore>,
    /// Its first generation, which names it in traces.
    pub generation: u64,
    /// Changes only by growth, under the lock.
    bytes: AtomicU64,
    pub kind: MemoryKind,
    pub origin: Origin,
    arena: Option<Box<ArenaState>>,
    made_at: Caller,
    has_readers: AtomicBool,
    /// The handles that are views of a part of it.
    pub views: AtomicU32,
    pub state: Mutex<State>,
}

/// What is special about memory that is not the pool's.
#[derive(Clone, Default)]
pub(crate) struct Origin {
    /// How far past a multiple of 256 it starts.
    pub skew: u8,
    /// What it is borrowed from.
    pub lender: Option<Box<Root>>,
}

/// Where bytes are, as the device that owns them knows them.
#[derive(Clone)]
pub(crate) struct Root {
    /// The device's number, and the allocation's first generation.
    pub allocation: (u64, u64),
    pub offset: u64,
}

struct ArenaState {
    /// Spans of other generations are dead.
    generation: AtomicU64,
    /// The end of the last buffer that is to read as zeros.
    zeros_end: AtomicU64,
    reset_at: Mutex<Caller>,
}

pub(crate) struct State {
    /// Gone once the generation has ended and nothing holds the memory.
    pub live: Option<Live>,
    ending: Option<(Ending, Caller)>,
    /// Read-backs that have not staged all their bytes yet, and must before those change.
    readers: Vec<Weak<ReadBack>>,
    /// Where a dead buffer's label is kept.
    last_label: Option<Arc<str>>,
}

pub(crate) struct Live {
    pub place: Option<Place>,
    pub tracker: Tracker,
    /// The bytes from here on are to read as zeros, but have not been cleared. Clearing waits for
    /// the first access, because that often overwrites them.
    pub uncleared_from: u64,
    pub holds: Vec<Hold>,
    pub label: Option<Arc<str>>,
    /// Dropped when the memory is released and the work on it is done.
    pub keepsakes: Vec<Object>,
}

/// What a new buffer holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Contents {
    Zeros,
    Unspecified,
    /// Buffers of either sort.
    Arena,
}

impl Allocation {
    pub fn new(device: &Arc<DeviceCore>, order: &Order, contents: Contents) -> Result<Arc<Self>> {
        Ok(Self::from_grant(device, order, device.allocate(order)?, contents, Origin::default()))
    }

    pub fn from_grant(
        device: &Arc<DeviceCore>,
        order: &Order,
        grant: Grant,
        contents: Contents,
        origin: Origin,
    ) -> Arc<Self> {
        let mut tracker = Tracker::default();
        if let Some(point) = grant.awaits {
            tracker.record(0..order.bytes, Access::Write, point, |_| false);
        }
        let known_zero = grant.fresh
            && (device.rules.fresh_memory_is_zero || order.kind == MemoryKind::Shareable);
        let owes_zeros =
            contents == Contents::Arena || (contents == Contents::Zeros && !known_zero);
        let uncleared_from = if owes_zeros { 0 } else { order.bytes };
        let (holds, label, keepsakes) = Default::default();
        let live = Live { place: grant.place, tracker, uncleared_from, holds, label, keepsakes };
        let arena = (contents == Contents::Arena).then(|| ArenaState {
            generation: AtomicU64::new(grant.generation),
            zeros_end: AtomicU64::new(0),
            reset_at: Mutex::new(order.caller),
        });
        Arc::new(Self::with_life(
            device,
            order,
            grant.generation,
            live,
            origin,
            arena.map(Box::new),
        ))
    }

    #[inline]
    fn with_life(
        device: &Arc<DeviceCore>,
        order: &Order,
        generation: u64,
        live: Live,
        origin: Origin,
        arena: Option<Box<ArenaState>>,
    ) -> Self {
        Self {
            device: device.clone(),
            generation,
            bytes: AtomicU64::new(order.bytes),
            kind: order.kind,
            origin,
            arena,
            made_at: order.caller,
            has_readers: AtomicBool::new(false),
            views: AtomicU32::new(0),
            state: Mutex::new(State {
                live: Some(live),
                ending: None,
                readers: Vec::new(),
                last_label: None,
            }),
        }
    }

    /// Ends the generation, and makes a new allocation of all that it had but its holds.
    pub fn bequeath(&self, state: &mut State, ending: Ending, caller: Caller) -> Option<Arc<Self>> {
        let live = Live { holds: Vec::new(), ..state.live.take()? };
        (state.ending, state.last_label) = (Some((ending, caller)), live.label.clone());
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
            self.device.succeed(self.generation, live.block(), &order, live.label.clone());
        Arc::new(Self::with_life(&self.device, &order, generation, live, self.origin.clone(), None))
    }

    pub fn is_arena(&self) -> bool {
        self.arena.is_some()
    }

    /// Where the bytes that are to read as zeros end.
    pub fn zeros_end(&self) -> u64 {
        self.arena.as_ref().map_or(self.bytes(), |arena| arena.zeros_end.load(Ordering::Relaxed))
    }

    #[inline]
    pub fn owe_zeros_until(&self, end: u64) {
        self.arena.as_ref().inspect(|arena| _ = arena.zeros_end.fetch_max(end, Ordering::Relaxed));
    }

    /// Begins an arena's next generation. The tracker stays, so new work follows the old.
    pub fn reset(&self, whole: &Span, caller: Caller) -> Result<u64> {
        self.device.health.check()?;
        self.settle_readers(whole.range(), caller);
        let mut state = self.state.lock();
        let live = whole.live(&mut state)?;
        live.refuse_hold(whole.pass, |_| true)?;
        live.uncleared_from = 0;
        let generation = self.device.new_generation();
        if let Some(arena) = &self.arena {
            *arena.reset_at.lock() = caller;
            arena.zeros_end.store(0, Ordering::Relaxed);
            arena.generation.store(generation, Ordering::Relaxed);
        }
        Ok(generation)
    }

    pub fn bytes(&self) -> u64 {
        self.bytes.load(Ordering::Relaxed)
    }

    /// The living part of `state`, which is this allocation's, for a handle of `generation`.
    #[inline]
    pub fn live<'a>(&self, state: &'a mut State, generation: u64) -> Result<&'a mut Live> {
        let reset = self
            .arena
            .as_ref()
            .filter(|arena| arena.generation.load(Ordering::Relaxed) != generation);
        let ending =
            reset.map(|arena| (Ending::ArenaReset, *arena.reset_at.lock())).or(state.ending);
        match (&mut state.live, ending) {
            (Some(live), None) => Ok(live),
            (live, _) => {
                let (ending, ended_at) = ending.unwrap_or((Ending::Freed, self.made_at));
                let label = live.as_ref().map_or(&state.last_label, |live| &live.label).clone();
                Err(Error::Dead {
                    label,
                    ending,
                    ended_at: ended_at.into(),
                    made_at: self.made_at.into(),
                })
            }
        }
    }

    pub fn label(&self) -> Option<Arc<str>> {
        let state = self.state.lock();
        state.live.as_ref().map_or(&state.last_label, |live| &live.label).clone()
    }

    pub fn set_label(&self, label: Arc<str>) {
        if let Some(live) = &mut self.state.lock().live {
            self.device.label_block(self.generation, live.block(), &label);
            live.label = Some(label);
        }
    }

    /// Ends the generation, unless it has ended already.
    pub fn end(&self, ending: Ending, caller: Caller) {
        self.settle_readers(0..self.bytes(), caller);
        let mut state = self.state.lock();
        state.ending.get_or_insert((ending, caller));
        self.release_if_ended(state);
    }

    pub fn release_if_ended(&self, mut state: MutexGuard<'_, State>) {
        let Some((_, ended_at)) = state.ending else { return };
        if let Some(live) = state.live.take_if(|live| live.holds.is_empty()) {
            state.last_label = live.label.clone();
            drop(state);
            self.release(live, Some(ended_at));
        }
    }

    fn release(&self, live: Live, freed_at: Option<Caller>) {
        #[cfg(target_os = "linux")]
        let Some(live) = crate::share::before_release(self, live) else { return };
        let hazards = live.tracker.hazards(0..u64::MAX, Access::Write);
        let awaits: Frontier = hazards.filter(|point| !self.device.has_passed(*point)).collect();
        let block = live.block();
        // The pool must hold the last handle to its own memory. The application's goes after the work.
        let foreign = live.place.filter(|_| block.is_none()).map(|place| place.memory);
        let afterwards = (foreign.is_some() || !live.keepsakes.is_empty())
            .then(|| (awaits.clone(), Arc::new((foreign, live.keepsakes)) as Object));
        self.device.deallocate(self.generation, self.bytes(), block, awaits, freed_at);
        if let Some((awaits, kept)) = afterwards {
            self.device.keep_until(&awaits, &kept);
        }
    }

    /// Sets the size, and makes the books agree with it and with the place.
    pub fn resize(&self, live: &mut Live, bytes: u64) {
        let tenant = Tenant {
            generation: self.generation,
            bytes,
            made_at: self.made_at,
            label: live.label.clone(),
        };
        self.device.rebook(live.block(), self.bytes.swap(bytes, Ordering::Relaxed), tenant);
    }

    /// Returns whether the buffer is leased for writing.
    pub fn add_reader(&self, reader: &Arc<ReadBack>) -> bool {
        let mut state = self.state.lock();
        state.readers.push(Arc::downgrade(reader));
        self.has_readers.store(true, Ordering::Release);
        state
            .live
            .iter()
            .flat_map(|live| &live.holds)
            .any(|hold| (hold.kind, hold.access) == (HoldKind::Lease, Access::Write))
    }

    pub fn remove_reader(&self, reader: &ReadBack) {
        let mut state = self.state.lock();
        state.readers.retain(|known| !std::ptr::eq(known.as_ptr(), reader));
        self.has_readers.store(!state.readers.is_empty(), Ordering::Release);
    }

    /// Lets earlier reads stage whatever they still need of `bytes`, which are about to change.
    #[inline]
    pub fn settle_readers(&self, bytes: Range<u64>, caller: Caller) {
        if self.has_readers.load(Ordering::Acquire) {
            let readers = self.state.lock().readers.clone();
            for reader in readers.iter().filter_map(Weak::upgrade) {
                reader.stage_before_change(&bytes, caller);
            }
        }
    }
}

impl State {
    pub fn place(&self) -> Option<&Place> {
        self.live.as_ref()?.place.as_ref()
    }
}

impl Live {
    /// The first of its keepsakes that is a `K`.
    #[cfg(target_os = "linux")]
    #[inline]
    pub fn keepsake<K: Send + Sync + 'static>(&self) -> Option<Arc<K>> {
        self.keepsakes.iter().find(|each| each.is::<K>())?.clone().downcast().ok()
    }

    pub fn block(&self) -> Option<BlockId> {
        self.place.as_ref()?.block
    }

    /// The host's way to `bytes` of this, the living part of `allocation`, if it has one.
    pub fn host_memory(&self, allocation: &Allocation, bytes: Range<u64>) -> Option<HostMemory> {
        let Region { memory, offset, bytes } = self.place.as_ref()?.region(&bytes);
        allocation.device.backend.host_memory(memory)?.part(offset, bytes)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(live) = self.state.get_mut().live.take() {
            self.release(live, None);
        }
    }
}
