//! What all handles to one buffer share: its memory, its generation and its history of accesses.

mod live;

use std::{
    ops::Range,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering},
    },
};

pub(crate) use live::Live;
use parking_lot::{Mutex, MutexGuard};

use crate::{
    Access, Ending, Error, HoldKind, MemoryKind, Result,
    allocator::{Anchor, Departure, Grant, Order, Place, Purpose, Successor},
    backend::Object,
    device::DeviceCore,
    point::Frontier,
    queue::ReadBack,
    site::Caller,
    span::Span,
    tracker::{Tracker, WHOLE},
};

// There may be millions, so what few of them have is boxed.
pub(crate) struct Allocation {
    pub device: Anchor,
    /// Its first generation, which names it in traces.
    pub generation: u64,
    /// Changes only by growth, under the lock.
    bytes: AtomicU64,
    pub kind: MemoryKind,
    nature: Option<Box<Nature>>,
    made_at: Caller,
    has_readers: AtomicBool,
    /// The handles that are views of a part of it. An arena's are not counted.
    pub views: AtomicU32,
    pub state: Mutex<State>,
}

/// What sets an allocation apart from a plain buffer of the pool's.
enum Nature {
    Foreign(Origin),
    Arena(ArenaState),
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
    notes: Option<Box<Notes>>,
}

#[derive(Default)]
struct Notes {
    ending: Option<(Ending, Caller)>,
    /// Read-backs that have not staged all their bytes yet, and must before those change.
    readers: Vec<Weak<ReadBack>>,
    /// Where a dead buffer's label is kept.
    last_label: Option<Arc<str>>,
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
        Self::for_queue(&Anchor::new(device.clone()), 0, order, contents)
    }

    pub fn for_queue(
        device: &Anchor,
        queue: u32,
        order: &Order,
        contents: Contents,
    ) -> Result<Arc<Self>> {
        device.check_order(order)?;
        Ok(match device.allocate_at_desk(order, queue) {
            Some(grant) => Self::pooled(device, order, grant, contents),
            None => Self::pooled(device, order, device.allocate(order, queue)?, contents),
        })
    }

    #[inline(always)]
    fn pooled(device: &Anchor, order: &Order, grant: Grant, contents: Contents) -> Arc<Self> {
        let generation = grant.generation;
        let arena = (contents == Contents::Arena).then(|| {
            Box::new(Nature::Arena(ArenaState {
                generation: AtomicU64::new(generation),
                zeros_end: AtomicU64::new(0),
                reset_at: Mutex::new(order.caller),
            }))
        });
        let live = Live::new(device, order, grant, contents);
        Self::with_life(device.share(), order, generation, live, arena)
    }

    /// For memory that is not the pool's.
    pub fn from_grant(
        device: &Arc<DeviceCore>,
        order: &Order,
        grant: Grant,
        contents: Contents,
        origin: Origin,
    ) -> Arc<Self> {
        let (generation, live) = (grant.generation, Live::new(device, order, grant, contents));
        let nature = Some(Box::new(Nature::Foreign(origin)));
        Self::with_life(Anchor::new(device.clone()), order, generation, live, nature)
    }

    #[inline(always)]
    fn with_life(
        device: Anchor,
        order: &Order,
        generation: u64,
        live: Live,
        nature: Option<Box<Nature>>,
    ) -> Arc<Self> {
        // Unlike `new`, this builds it in place.
        Arc::new_cyclic(|_| Self {
            device,
            generation,
            bytes: AtomicU64::new(order.bytes),
            kind: order.kind,
            nature,
            made_at: order.caller,
            has_readers: AtomicBool::new(false),
            views: AtomicU32::new(0),
            state: Mutex::new(State { live: Some(live), notes: None }),
        })
    }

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

    #[inline]
    pub fn origin(&self) -> Option<&Origin> {
        if let Nature::Foreign(origin) = self.nature.as_deref()? { Some(origin) } else { None }
    }

    #[inline]
    fn arena(&self) -> Option<&ArenaState> {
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

    /// `bytes` as its tracker best takes them.
    #[inline]
    pub fn extent(&self, bytes: &Range<u64>) -> Range<u64> {
        if *bytes == (0..self.bytes()) && !bytes.is_empty() { WHOLE } else { bytes.clone() }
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
        if let Some(arena) = self.arena() {
            *arena.reset_at.lock() = caller;
            arena.zeros_end.store(0, Ordering::Relaxed);
            arena.generation.store(generation, Ordering::Relaxed);
        }
        Ok(generation)
    }

    #[inline]
    pub fn bytes(&self) -> u64 {
        self.bytes.load(Ordering::Relaxed)
    }

    /// The living part of `state`, which is this allocation's, for a handle of `generation`.
    #[inline]
    pub fn live<'a>(&self, state: &'a mut State, generation: u64) -> Result<&'a mut Live> {
        let was_reset =
            |arena: &&ArenaState| arena.generation.load(Ordering::Relaxed) != generation;
        let reset = self.arena().filter(was_reset);
        let State { live, notes } = state;
        let notes = notes.as_deref();
        let has_ended = reset.is_some() || notes.is_some_and(|notes| notes.ending.is_some());
        if has_ended {
            return Err(self.death(reset, notes, label_of(live, notes)));
        }
        live.as_mut().ok_or_else(|| self.death(None, notes, label_of(&None, notes)))
    }

    #[cold]
    fn death(
        &self,
        reset: Option<&ArenaState>,
        notes: Option<&Notes>,
        label: Option<Arc<str>>,
    ) -> Error {
        let reset = reset.map(|arena| (Ending::ArenaReset, *arena.reset_at.lock()));
        let (ending, ended_at) =
            reset.or_else(|| notes?.ending).unwrap_or((Ending::Freed, self.made_at));
        Error::Dead { label, ending, ended_at: ended_at.into(), made_at: self.made_at.into() }
    }

    pub fn label(&self) -> Option<Arc<str>> {
        let state = self.state.lock();
        label_of(&state.live, state.notes.as_deref())
    }

    pub fn set_label(&self, label: Arc<str>) {
        if let Some(live) = &mut self.state.lock().live {
            self.device.label_tenant(self.generation, live.place.as_ref(), &label);
            live.extras.get_or_insert_default().label = Some(label);
        }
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

    /// Sets the size, and makes the books agree with it and with the place.
    pub fn resize(&self, live: &mut Live, bytes: u64) {
        let (generation, made_at) = (self.generation, self.made_at);
        let successor = Successor { generation, bytes, made_at, label: live.label() };
        let old_bytes = self.bytes.swap(bytes, Ordering::Relaxed);
        self.device.rebook(live.place.as_ref(), old_bytes, successor);
    }

    /// Returns whether the buffer is leased for writing.
    pub fn add_reader(&self, reader: &Arc<ReadBack>) -> bool {
        let mut state = self.state.lock();
        state.notes().readers.push(Arc::downgrade(reader));
        self.has_readers.store(true, Ordering::Release);
        let mut holds = state.live.iter().flat_map(Live::holds);
        holds.any(|hold| (hold.kind, hold.access) == (HoldKind::Lease, Access::Write))
    }

    pub fn remove_reader(&self, reader: &ReadBack) {
        let mut state = self.state.lock();
        let readers = &mut state.notes().readers;
        readers.retain(|known| !std::ptr::eq(known.as_ptr(), reader));
        self.has_readers.store(!readers.is_empty(), Ordering::Release);
    }

    /// Lets earlier reads stage whatever they still need of `bytes`, which are about to change.
    #[inline]
    pub fn settle_readers(&self, bytes: Range<u64>, caller: Caller) {
        if self.has_readers.load(Ordering::Acquire) {
            let readers = self.state.lock().notes().readers.clone();
            for reader in readers.iter().filter_map(Weak::upgrade) {
                reader.stage_before_change(&bytes, caller);
            }
        }
    }
}

fn label_of(live: &Option<Live>, notes: Option<&Notes>) -> Option<Arc<str>> {
    live.as_ref().map_or_else(|| notes?.last_label.clone(), Live::label)
}

impl State {
    #[inline]
    pub fn place(&self) -> Option<&Place> {
        self.live.as_ref()?.place.as_ref()
    }

    fn notes(&mut self) -> &mut Notes {
        self.notes.get_or_insert_default()
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(live) = self.state.get_mut().live.take() {
            self.release(live, None);
        }
    }
}
