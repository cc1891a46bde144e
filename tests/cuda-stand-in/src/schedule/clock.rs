//! Vector clocks over streams.

use smallvec::SmallVec;

/// A stream's place in every clock.
pub type Slot = usize;

/// The `tick`th operation of a stream, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    pub slot: Slot,
    pub tick: u64,
}

/// A set of operations: for each stream, all of them up to some tick.
#[derive(Clone, Debug, Default)]
pub struct Clock(SmallVec<[u64; 8]>);

impl Clock {
    pub fn get(&self, slot: Slot) -> u64 {
        self.0.get(slot).copied().unwrap_or(0)
    }

    pub fn covers(&self, moment: Moment) -> bool {
        moment.tick <= self.get(moment.slot)
    }

    /// A stream on which this clock is ahead of `other`.
    pub fn first_beyond(&self, other: &Clock) -> Option<Slot> {
        (0..self.0.len()).find(|&slot| self.0[slot] > other.get(slot))
    }

    pub fn is_within(&self, other: &Clock) -> bool {
        self.first_beyond(other).is_none()
    }

    pub fn include(&mut self, Moment { slot, tick }: Moment) {
        if self.0.len() <= slot {
            self.0.resize(slot + 1, 0);
        }
        self.0[slot] = self.0[slot].max(tick);
    }

    /// Becomes the union.
    pub fn join(&mut self, other: &Clock) {
        if self.0.len() < other.0.len() {
            self.0.resize(other.0.len(), 0);
        }
        self.0.iter_mut().zip(&other.0).for_each(|(tick, &other)| *tick = other.max(*tick));
    }

    /// Becomes the intersection.
    pub fn meet(&mut self, other: &Clock) {
        self.0.iter_mut().enumerate().for_each(|(slot, tick)| *tick = other.get(slot).min(*tick));
    }
}
