//! What all handles to one buffer share: its memory, its generation and its history of accesses.

mod arena;
mod attachment;
mod ending;
mod graphs;
mod held;
mod live;
mod raw;
mod readers;

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicU32, AtomicU64, Ordering},
    },
};

pub use attachment::{Attachment, Remains};
pub(crate) use graphs::Temporary;
pub use held::Held;
pub(crate) use live::Live;
pub use raw::RawBuffer;
pub(crate) use readers::{Overtaken, PendingRead};

use super::{
    device::{Anchor, DeviceCore},
    tracker::WHOLE,
};
use crate::{
    backend::Object,
    foreign::Mutex,
    memory::allocator::{BufferSpec, Grant, Place, Successor},
    values::{Caller, Ending, Error, MemoryKind, Result},
};

// There may be millions, so what few of them have is boxed.
pub(crate) struct Allocation {
    pub device: Anchor,
    /// Its first generation, which names it in traces.
    pub generation: u64,
    /// Changes only by growth and truncation, under the lock.
    bytes: AtomicU64,
    pub kind: MemoryKind,
    nature: Option<Box<Nature>>,
    made_at: Caller,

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
    /// Raw buffers of other generations are dead.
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
    /// How often it has been resized, and where last.
    resized: Option<(u64, Caller)>,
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
    pub fn new(
        device: &Arc<DeviceCore>,
        spec: &BufferSpec,
        contents: Contents,
    ) -> Result<Arc<Self>> {
        Self::for_queue(&Anchor::new(device.clone()), 0, spec, contents)
    }

    pub fn for_queue(
        device: &Anchor,
        queue: u32,
        spec: &BufferSpec,
        contents: Contents,
    ) -> Result<Arc<Self>> {
        device.allocator.check_spec(spec)?;
        Ok(match device.allocator.allocate_from_cache(spec, queue) {
            Some(grant) => Self::pooled(device, spec, grant, contents),
            None => Self::pooled(device, spec, device.allocator.allocate(spec, queue)?, contents),
        })
    }

    #[inline(always)]
    fn pooled(device: &Anchor, spec: &BufferSpec, grant: Grant, contents: Contents) -> Arc<Self> {
        let generation = grant.generation;
        let arena = (contents == Contents::Arena).then(|| {
            Box::new(Nature::Arena(ArenaState {
                generation: AtomicU64::new(generation),
                zeros_end: AtomicU64::new(0),
                reset_at: Mutex::new(spec.caller),
            }))
        });
        let live = Live::new(device, spec, grant, contents);
        Self::with_life(device.share(), spec, generation, live, arena)
    }

    /// One in `memory`, which is not the pool's, from `offset` on.
    pub fn foreign(
        device: &Arc<DeviceCore>,
        spec: &BufferSpec,
        memory: Object,
        offset: u64,
        origin: Origin,
    ) -> Result<Arc<Self>> {
        let grant = device.allocator.admit_foreign(spec, memory, offset)?;
        let (generation, live) =
            (grant.generation, Live::new(device, spec, grant, Contents::Unspecified));
        let nature = Some(Box::new(Nature::Foreign(origin)));
        Ok(Self::with_life(Anchor::new(device.clone()), spec, generation, live, nature))
    }

    #[inline(always)]
    fn with_life(
        device: Anchor,
        spec: &BufferSpec,
        generation: u64,
        live: Live,
        nature: Option<Box<Nature>>,
    ) -> Arc<Self> {
        // Unlike `new`, this builds it in place.
        Arc::new_cyclic(|_| Self {
            device,
            generation,
            bytes: AtomicU64::new(spec.bytes),
            kind: spec.kind,
            nature,
            made_at: spec.caller,

            views: AtomicU32::new(0),
            state: Mutex::new(State { live: Some(live), notes: None }),
        })
    }

    #[inline]
    pub fn origin(&self) -> Option<&Origin> {
        if let Nature::Foreign(origin) = self.nature.as_deref()? { Some(origin) } else { None }
    }

    /// `bytes` as its tracker best takes them.
    #[inline]
    pub fn extent(&self, bytes: &Range<u64>) -> Range<u64> {
        let is_all = bytes.start == 0 && bytes.end >= self.bytes().max(1);
        if is_all { WHOLE } else { bytes.clone() }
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
            self.device.allocator.set_label(self.generation, live.place.as_ref(), &label);
            live.extras.get_or_insert_default().label = Some(label);
        }
    }

    /// Sets the size, and makes the allocator agree with it and with the place.
    pub fn resize(&self, live: &mut Live, bytes: u64) {
        let (generation, made_at) = (self.generation, self.made_at);
        let successor = Successor { generation, bytes, made_at, label: live.label() };
        let old_bytes = self.bytes.swap(bytes, Ordering::Relaxed);
        live.uncleared_from = live.uncleared_from.min(old_bytes).min(bytes);
        self.device.allocator.resize(live.place.as_ref(), old_bytes, successor);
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
