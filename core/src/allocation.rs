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
    allocator::{Grant, Order, Place, Tenant},
    buffer::Span,
    device::DeviceCore,
    hold::Hold,
    point::{Frontier, Point},
    pool::BlockId,
    queue::ReadBack,
    site::Caller,
    tracker::Tracker,
};

pub(crate) struct Allocation {
    pub device: Arc<DeviceCore>,
    pub generation: u64,
    /// Changes only by growth, under the lock.
    bytes: AtomicU64,
    pub kind: MemoryKind,
    made_at: Caller,
    has_readers: AtomicBool,
    /// The handles that are views of a part of it.
    pub views: AtomicU32,
    pub state: Mutex<State>,
}

pub(crate) struct State {
    /// Gone once the generation has ended and nothing holds the memory.
    live: Option<Live>,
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
    label: Option<Arc<str>>,
}

/// What a new buffer holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Contents {
    Zeros,
    Unspecified,
}

impl Allocation {
    pub fn new(device: &Arc<DeviceCore>, order: &Order, contents: Contents) -> Result<Arc<Self>> {
        Ok(Self::from_grant(device, order, device.allocate(order)?, contents))
    }

    pub fn from_grant(
        device: &Arc<DeviceCore>,
        order: &Order,
        grant: Grant,
        contents: Contents,
    ) -> Arc<Self> {
        let mut tracker = Tracker::default();
        if let Some(point) = grant.awaits {
            tracker.record(0..order.bytes, Access::Write, point, |_| false);
        }
        let known_zero = grant.fresh && device.rules.fresh_memory_is_zero;
        let owes_zeros = contents == Contents::Zeros && !known_zero;
        let uncleared_from = if owes_zeros { 0 } else { order.bytes };
        let live =
            Live { place: grant.place, tracker, uncleared_from, holds: Vec::new(), label: None };
        Arc::new(Self {
            device: device.clone(),
            generation: grant.generation,
            bytes: AtomicU64::new(order.bytes),
            kind: order.kind,
            made_at: order.caller,
            has_readers: AtomicBool::new(false),
            views: AtomicU32::new(0),
            state: Mutex::new(State {
                live: Some(live),
                ending: None,
                readers: Vec::new(),
                last_label: None,
            }),
        })
    }

    pub fn bytes(&self) -> u64 {
        self.bytes.load(Ordering::Relaxed)
    }

    /// The living part of `state`, which is this allocation's.
    #[inline]
    pub fn live<'a>(&self, state: &'a mut State) -> Result<&'a mut Live> {
        if let (Some(live), None) = (&mut state.live, state.ending) {
            return Ok(live);
        }
        let (ending, ended_at) = state.ending.unwrap_or((Ending::Freed, self.made_at));
        let (ended_at, made_at) = (ended_at.into(), self.made_at.into());
        Err(Error::Dead { label: state.last_label.clone(), ending, ended_at, made_at })
    }

    pub fn check(&self) -> Result<()> {
        self.device.health.check()?;
        self.live(&mut self.state.lock()).map(drop)
    }

    pub fn label(&self) -> Option<Arc<str>> {
        let state = self.state.lock();
        state.live.as_ref().map_or(&state.last_label, |live| &live.label).clone()
    }

    pub fn set_label(&self, label: Arc<str>) {
        if let Ok(live) = self.live(&mut self.state.lock()) {
            self.device.label_block(self.generation, live.block(), &label);
            live.label = Some(label);
        }
    }

    /// The work that an access to `bytes` would have to follow.
    pub fn hazards(&self, bytes: Range<u64>, access: Access) -> Result<Frontier> {
        self.device.health.check()?;
        Ok(self.live(&mut self.state.lock())?.tracker.hazards(bytes, access).collect())
    }

    /// Ends the generation, unless it has ended already.
    pub fn end(&self, ending: Ending, caller: Caller) {
        self.settle_readers(0..self.bytes(), caller);
        let mut state = self.state.lock();
        state.ending.get_or_insert((ending, caller));
        self.release_if_ended(state);
    }

    /// Ends a hold. The holder's work, if it had any on the device, ends at `work`.
    pub fn end_hold(&self, hold: &Hold, work: Option<Point>) {
        let mut state = self.state.lock();
        if let Some(live) = &mut state.live {
            if let Some(at) = live.holds.iter().position(|held| held == hold) {
                live.holds.swap_remove(at);
            }
            if let Some(point) = work {
                live.tracker.record(hold.bytes.clone(), hold.access, point, |at| {
                    self.device.has_reached(at)
                });
            }
        }
        self.release_if_ended(state);
    }

    fn release_if_ended(&self, mut state: MutexGuard<'_, State>) {
        let Some((_, ended_at)) = state.ending else { return };
        if let Some(live) = &state.live {
            state.last_label = live.label.clone();
        }
        if let Some(live) = state.live.take_if(|live| live.holds.is_empty()) {
            drop(state);
            self.release(live, Some(ended_at));
        }
    }

    fn release(&self, live: Live, freed_at: Option<Caller>) {
        let awaits = live.tracker.hazards(0..u64::MAX, Access::Write).collect();
        self.device.deallocate(self.generation, self.bytes(), live.place, awaits, freed_at);
    }

    /// Keeps the block from being freed, and from other growth, until the result is dropped.
    pub fn begin_growth(&self, through: &Span, caller: Caller) -> Result<Growth<'_>> {
        let mut state = self.state.lock();
        let live = self.live(&mut state)?;
        live.refuse_hold(|hold| hold.kind == HoldKind::Growth)?;
        let refuse = |reason| Err(Error::CannotGrow { label: live.label.clone(), reason });
        if through.bytes != self.bytes() {
            return refuse("this handle is a view of a part of it; grow the whole buffer");
        }
        if live.place.is_some() && live.block().is_none() {
            return refuse("its memory is adopted; copy it to a buffer of Tenure's own");
        }
        let hold = Hold {
            kind: HoldKind::Growth,
            bytes: 0..0,
            access: Access::Read,
            lane: None,
            taken_at: caller,
        };
        live.holds.push(hold.clone());
        Ok(Growth { allocation: self, hold, block: live.block() })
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

    /// Returns whether someone holds the buffer for writing.
    pub fn add_reader(&self, reader: &Arc<ReadBack>) -> bool {
        let mut state = self.state.lock();
        state.readers.push(Arc::downgrade(reader));
        self.has_readers.store(true, Ordering::Release);
        state.live.iter().flat_map(|live| &live.holds).any(|hold| hold.access == Access::Write)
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
    pub fn block(&self) -> Option<BlockId> {
        self.place.as_ref()?.block
    }

    /// Fails if `matters` is true of any hold.
    #[inline]
    pub fn refuse_hold(&self, matters: impl Fn(&Hold) -> bool) -> Result<()> {
        self.holds.iter().find(|hold| matters(hold)).map_or(Ok(()), |hold| {
            Err(Error::Held {
                label: self.label.clone(),
                by: hold.kind,
                taken_at: hold.taken_at.into(),
            })
        })
    }
}

/// The hold that a buffer is under while it grows.
pub(crate) struct Growth<'a> {
    allocation: &'a Allocation,
    hold: Hold,
    pub block: Option<BlockId>,
}

impl Drop for Growth<'_> {
    fn drop(&mut self) {
        self.allocation.end_hold(&self.hold, None);
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(live) = self.state.get_mut().live.take() {
            self.release(live, None);
        }
    }
}
