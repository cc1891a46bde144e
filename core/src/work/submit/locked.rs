//! The allocations that a step touches, locked.

use smallvec::SmallVec;

use crate::{
    backend::Region,
    foreign::MutexGuard,
    ordering::{
        allocation::{Allocation, Live, State},
        device::DeviceCore,
    },
    values::Result,
    work::step::Use,
};

/// The allocations of one submission, each locked once.
#[derive(Default)]
pub(super) struct Locked<'a>(SmallVec<[(&'a Allocation, MutexGuard<'a, State>); 8]>);

impl<'a> Locked<'a> {
    #[inline]
    pub fn lock(&mut self, uses: &[Use<'a>]) {
        // One order for everyone, so that two streams cannot deadlock.
        let mut all = SmallVec::<[&Allocation; 8]>::new();
        uses.iter().for_each(|each| all.push(each.allocation()));
        all.sort_unstable_by_key(|allocation| allocation.generation);
        for each in &all {
            if self.0.last().is_none_or(|(last, _)| last.generation != each.generation) {
                self.0.push((each, each.state.lock()));
            }
        }
    }

    #[inline]
    pub fn unlock(&mut self) {
        self.0.clear();
    }

    #[inline]
    fn position(&self, of: &Use<'_>) -> usize {
        let generation = of.allocation().generation;
        self.0.partition_point(|(known, _)| known.generation < generation)
    }

    #[inline]
    pub fn state(&mut self, of: &Use<'_>) -> &mut State {
        let position = self.position(of);
        &mut self.0[position].1
    }

    #[inline]
    pub fn live(&mut self, of: &Use<'_>) -> Result<&mut Live> {
        of.raw.live(self.state(of))
    }

    /// For uses of two different allocations.
    pub fn both(&mut self, of: &[Use<'_>]) -> Result<[&mut Live; 2]> {
        let (first, second) = match self.position(&of[0]) {
            0 => self.0.split_at_mut(1),
            _ => {
                let (second, first) = self.0.split_at_mut(1);
                (first, second)
            }
        };
        Ok([of[0].raw.live(&mut first[0].1)?, of[1].raw.live(&mut second[0].1)?])
    }

    #[inline]
    pub fn region<'s>(&'s self, of: &Use<'_>, device: &'s DeviceCore) -> Region<'s> {
        match self.0[self.position(of)].1.place() {
            Some(place) => place.region(&of.bytes),
            None => Region { memory: &device.no_memory, offset: 0, bytes: 0 },
        }
    }
}
