//! What all handles to one buffer share: its memory, its generation and its history of accesses.

use std::{
    ops::Range,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
};

use parking_lot::Mutex;

use crate::{
    Access, Ending, Error, MemoryKind, Result,
    allocator::{Order, Place},
    device::DeviceCore,
    point::Frontier,
    queue::ReadBack,
    site::Caller,
    tracker::Tracker,
};

pub(crate) struct Allocation {
    pub device: Arc<DeviceCore>,
    pub generation: u64,
    pub bytes: u64,
    pub kind: MemoryKind,
    made_at: Caller,
    has_readers: AtomicBool,
    pub state: Mutex<State>,
}

pub(crate) struct State {
    label: Option<Arc<str>>,
    life: Life,
    /// Read-backs that have not staged all their bytes yet, and must before those change.
    readers: Vec<Weak<ReadBack>>,
}

enum Life {
    Live(Live),
    Ended(Ending, Caller),
}

pub(crate) struct Live {
    pub place: Option<Place>,
    pub tracker: Tracker,
    /// The bytes from here on are to read as zeros, but have not been cleared. Clearing waits for
    /// the first access, because that often overwrites them.
    pub uncleared_from: u64,
}

/// What a new buffer holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Contents {
    Zeros,
    Unspecified,
}

impl Allocation {
    pub fn new(device: &Arc<DeviceCore>, order: &Order, contents: Contents) -> Result<Arc<Self>> {
        let grant = device.allocate(order)?;
        let mut tracker = Tracker::default();
        if let Some(point) = grant.awaits {
            tracker.record(0..order.bytes, Access::Write, point, |_| false);
        }
        let known_zero = grant.fresh && device.rules.fresh_memory_is_zero;
        let owes_zeros = contents == Contents::Zeros && !known_zero;
        let uncleared_from = if owes_zeros { 0 } else { order.bytes };
        let life = Life::Live(Live { place: grant.place, tracker, uncleared_from });
        Ok(Arc::new(Self {
            device: device.clone(),
            generation: grant.generation,
            bytes: order.bytes,
            kind: order.kind,
            made_at: order.caller,
            has_readers: AtomicBool::new(false),
            state: Mutex::new(State { label: None, life, readers: Vec::new() }),
        }))
    }

    /// The living part of `state`, which is this allocation's.
    pub fn live<'a>(&self, state: &'a mut State) -> Result<&'a mut Live> {
        match &mut state.life {
            Life::Live(live) => Ok(live),
            Life::Ended(ending, ended_at) => Err(Error::Dead {
                label: state.label.clone(),
                ending: *ending,
                ended_at: (*ended_at).into(),
                made_at: self.made_at.into(),
            }),
        }
    }

    pub fn check(&self) -> Result<()> {
        self.device.health.check()?;
        self.live(&mut self.state.lock()).map(drop)
    }

    pub fn label(&self) -> Option<Arc<str>> {
        self.state.lock().label.clone()
    }

    pub fn set_label(&self, label: Arc<str>) {
        let mut state = self.state.lock();
        if let Life::Live(live) = &state.life {
            let block = live.place.as_ref().map(|place| place.block);
            self.device.label_block(self.generation, block, &label);
        }
        state.label = Some(label);
    }

    /// The work that an access to `bytes` would have to follow.
    pub fn hazards(&self, bytes: Range<u64>, access: Access) -> Result<Frontier> {
        self.device.health.check()?;
        Ok(self.live(&mut self.state.lock())?.tracker.hazards(bytes, access).collect())
    }

    /// Ends the generation, unless it has ended already.
    pub fn end(&self, ending: Ending, caller: Caller) {
        self.settle_readers(0..self.bytes, caller);
        let mut state = self.state.lock();
        if matches!(state.life, Life::Live(_)) {
            let life = std::mem::replace(&mut state.life, Life::Ended(ending, caller));
            drop(state);
            self.release(life, Some(caller));
        }
    }

    fn release(&self, life: Life, freed_at: Option<Caller>) {
        if let Life::Live(Live { place, tracker, .. }) = life {
            let awaits = tracker.hazards(0..self.bytes, Access::Write).collect();
            self.device.deallocate(self.generation, self.bytes, place, awaits, freed_at);
        }
    }

    pub fn add_reader(&self, reader: &Arc<ReadBack>) {
        let mut state = self.state.lock();
        state.readers.push(Arc::downgrade(reader));
        self.has_readers.store(true, Ordering::Release);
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
        match &self.life {
            Life::Live(live) => live.place.as_ref(),
            Life::Ended(..) => None,
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let ended = Life::Ended(Ending::Freed, self.made_at);
        let life = std::mem::replace(&mut self.state.get_mut().life, ended);
        self.release(life, None);
    }
}
