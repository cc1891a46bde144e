//! The queues of work, and the seeded choice of which one moves next.

use std::collections::VecDeque;
use std::fmt;
use std::ops::{Index, IndexMut};
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::{Clock, Moment, Slot, Work};
use crate::abi::{CUstream, CUstream_flags};
use crate::context::Owner;

pub struct Operation {
    pub work: Work,
    pub moment: Moment,
    /// All that must finish first.
    pub after: Clock,
    pub owner: Owner,
    pub call: &'static str,
    pub serial: u64,
}

pub struct Stream {
    pub handle: CUstream,
    pub owner: Owner,
    pub flags: u32,
    pub priority: i32,
    /// All that was queued here or waited for.
    pub clock: Clock,
    queue: VecDeque<Operation>,
    destroyed: bool,
    held: bool,
    /// The runnable stream with the most goes next, so one stream can get far ahead of another.
    favour: u32,
}

impl Stream {
    pub fn is_legacy(&self) -> bool {
        self.handle == CUstream::LEGACY
    }

    /// Whether it synchronises with its context's legacy stream.
    pub fn is_blocking(&self) -> bool {
        self.flags & CUstream_flags::NON_BLOCKING.0 == 0
    }
}

impl fmt::Display for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.handle {
            CUstream::LEGACY => write!(f, "the legacy stream")?,
            CUstream::PER_THREAD => write!(f, "a per-thread stream")?,
            handle => write!(f, "stream {:#x}", handle.0)?,
        }
        write!(f, " of device {}", self.owner.device)
    }
}

#[derive(Default)]
pub struct Streams {
    slots: Vec<Stream>,
    /// The streams that callers created.
    by_handle: FxHashMap<CUstream, Slot>,
    /// What has run. Callers may not rely on it until they have asked.
    pub done: Clock,
    /// What some thread has been told is done. The threads' own synchronisation cannot be seen, so
    /// they are taken to share all that they know.
    pub host: Clock,
    queued: usize,
    all_held: bool,
    rng: fastrand::Rng,
}

impl Streams {
    pub fn reseed(&mut self, seed: u64) {
        self.rng.seed(seed);
    }

    pub fn create(&mut self, handle: CUstream, owner: Owner, flags: u32, priority: i32) -> Slot {
        // A slot's ticks carry on, which is sound only if its old work precedes all new work.
        let reusable = |stream: &Stream| stream.destroyed && stream.clock.is_within(&self.host);
        let slot = self.slots.iter().position(reusable).unwrap_or(self.slots.len());
        let stream = Stream {
            handle,
            owner,
            flags,
            priority,
            clock: self.host.clone(),
            queue: VecDeque::new(),
            destroyed: false,
            held: false,
            favour: self.rng.u32(..),
        };
        match self.slots.get_mut(slot) {
            Some(old) => *old = stream,
            None => self.slots.push(stream),
        }
        if !matches!(handle, CUstream::LEGACY | CUstream::PER_THREAD) {
            self.by_handle.insert(handle, slot);
        }
        slot
    }

    pub fn find(&self, handle: CUstream) -> Option<Slot> {
        self.by_handle.get(&handle).copied()
    }

    /// Its work still runs.
    pub fn destroy(&mut self, slot: Slot) {
        let stream = &mut self.slots[slot];
        (stream.destroyed, stream.held) = (true, false);
        self.by_handle.remove(&stream.handle);
    }

    pub fn destroy_context(&mut self, owner: Owner) {
        for slot in 0..self.slots.len() {
            if self[slot].owner == owner {
                self.destroy(slot);
            }
        }
    }

    /// The owner of each stream that a caller created.
    pub fn owners(&self) -> impl Iterator<Item = Owner> {
        self.by_handle.values().map(|&slot| self[slot].owner)
    }

    pub fn hold(&mut self, handle: CUstream, held: bool) -> bool {
        if handle == CUstream::default() {
            self.all_held = held;
            self.slots.iter_mut().for_each(|stream| stream.held &= held);
            return true;
        }
        let named = self.slots.iter_mut().filter(|s| s.handle == handle && !s.destroyed);
        named.map(|stream| stream.held = held).count() > 0
    }

    pub fn release_context(&mut self, owner: Owner) {
        self.slots.iter_mut().for_each(|stream| stream.held &= stream.owner != owner);
    }

    pub fn work_of(&self, owner: Owner) -> Clock {
        self.work_where(|stream| stream.owner == owner)
    }

    pub fn all_work(&self) -> Clock {
        self.work_where(|_| true)
    }

    fn work_where(&self, chosen: impl Fn(&Stream) -> bool) -> Clock {
        let mut work = Clock::default();
        self.slots.iter().filter(|stream| chosen(stream)).for_each(|s| work.join(&s.clock));
        work
    }

    /// All that the next operation on a stream would follow.
    pub fn frontier(&self, slot: Slot) -> Clock {
        let this = &self[slot];
        let mut frontier = match this.is_blocking() {
            true => self.work_where(|other| {
                let implicit = other.is_legacy() || this.is_legacy() && other.is_blocking();
                implicit && other.owner == this.owner
            }),
            false => Clock::default(),
        };
        frontier.join(&this.clock);
        frontier.join(&self.host);
        frontier
    }

    pub fn push(&mut self, slot: Slot, work: Work, call: &'static str, serial: u64) -> Moment {
        let after = self.frontier(slot);
        let moment = Moment { slot, tick: after.get(slot) + 1 };
        let stream = &mut self.slots[slot];
        stream.clock.join(&after);
        stream.clock.include(moment);
        stream.queue.push_back(Operation {
            work,
            moment,
            after,
            owner: stream.owner,
            call,
            serial,
        });
        self.queued += 1;
        moment
    }

    pub fn has_queued_work(&self) -> bool {
        self.queued > 0
    }

    /// Takes a host function, or a piece of device work, that is free to run.
    pub fn pop(&mut self, on_host: bool) -> Option<Operation> {
        if self.all_held {
            return None;
        }
        let ready = |next: &Operation| {
            matches!(next.work, Work::Host(_)) == on_host && next.after.is_within(&self.done)
        };
        let runnable =
            self.slots.iter_mut().filter(|s| !s.held && s.queue.front().is_some_and(ready));
        let stream = runnable.max_by_key(|stream| stream.favour)?;
        if self.rng.u8(..4) == 0 {
            stream.favour = self.rng.u32(..);
        }
        self.queued -= 1;
        stream.queue.pop_front()
    }

    /// How long to leave new work alone, so that a caller who does not wait finds it undone.
    pub fn dawdle(&mut self) -> Duration {
        Duration::from_micros(self.rng.u64(100..2000))
    }

    /// What precedes all queued and all future work.
    pub fn horizon(&self) -> Clock {
        let mut horizon = self.host.clone();
        self.slots
            .iter()
            .filter_map(|s| s.queue.front())
            .for_each(|next| horizon.meet(&next.after));
        horizon
    }
}

impl Index<Slot> for Streams {
    type Output = Stream;

    fn index(&self, slot: Slot) -> &Stream {
        &self.slots[slot]
    }
}

impl IndexMut<Slot> for Streams {
    fn index_mut(&mut self, slot: Slot) -> &mut Stream {
        &mut self.slots[slot]
    }
}
