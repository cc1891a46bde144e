//! Sets of lanes.

use std::ops::Range;

use super::code::{MAX_LANES, SUBGROUP_SIZE};

const LANE_BITS: [u32; SUBGROUP_SIZE] = {
    let (mut bits, mut lane) = ([0; SUBGROUP_SIZE], 0);
    while lane < SUBGROUP_SIZE {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

/// A bit for each lane, in a word for each subgroup.
#[derive(Clone, Default)]
pub(super) struct Mask {
    words: [u32; MAX_LANES / SUBGROUP_SIZE],
    /// From the first lane of the set to the last.
    span: Range<usize>,
    count: usize,
}

impl Mask {
    pub fn first(lanes: usize) -> Self {
        let word = |index: usize| {
            let beyond = ((index + 1) * SUBGROUP_SIZE).saturating_sub(lanes);
            u32::MAX.unbounded_shr(beyond as u32)
        };
        Self { words: std::array::from_fn(word), span: 0..lanes, count: lanes }
    }

    #[inline]
    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Whether every lane of the span is in the set.
    #[inline]
    pub fn is_dense(&self) -> bool {
        self.count == self.span.len()
    }

    pub fn contains(&self, lane: usize) -> bool {
        self.words[lane / SUBGROUP_SIZE] & LANE_BITS[lane % SUBGROUP_SIZE] != 0
    }

    /// Takes out the lanes whose condition equals `when`. `conditions` covers whole subgroups.
    pub fn split_off(&mut self, conditions: &[u32], when: bool) -> Self {
        let (subgroups, mut taken) = (self.subgroups(), Self::default());
        let (conditions, _) = conditions.as_chunks::<SUBGROUP_SIZE>();
        for index in subgroups.clone() {
            let bits = conditions[index].iter().zip(&LANE_BITS).map(|(all, bit)| all & bit);
            let set = bits.fold(0, |word, bit| word | bit);
            taken.words[index] = self.words[index] & if when { set } else { !set };
            self.words[index] ^= taken.words[index];
        }
        self.measure(subgroups.clone());
        taken.measure(subgroups);
        taken
    }

    /// Adds the lanes of `other`. Neither is empty, and they have no lane in common.
    pub fn join(&mut self, other: &Self) {
        for index in other.subgroups() {
            self.words[index] |= other.words[index];
        }
        self.span = self.span.start.min(other.span.start)..self.span.end.max(other.span.end);
        self.count += other.count;
    }

    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(usize)) {
        if self.is_dense() {
            return self.span().for_each(visit);
        }
        for index in self.subgroups() {
            self.lanes_of(index).for_each(&mut visit);
        }
    }

    /// The subgroups that the span touches.
    #[inline]
    pub fn subgroups(&self) -> Range<usize> {
        self.span.start / SUBGROUP_SIZE..self.span.end.div_ceil(SUBGROUP_SIZE)
    }

    #[inline]
    pub fn lanes_of(&self, subgroup: usize) -> impl Iterator<Item = usize> + use<> {
        let mut word = self.words[subgroup];
        std::iter::from_fn(move || {
            let lowest = (word != 0).then(|| word.trailing_zeros() as usize)?;
            word &= word - 1;
            Some(subgroup * SUBGROUP_SIZE + lowest)
        })
    }

    fn measure(&mut self, subgroups: Range<usize>) {
        (self.span, self.count) = (0..0, 0);
        for index in subgroups {
            let word = self.words[index];
            if word == 0 {
                continue;
            }
            if self.count == 0 {
                self.span.start = index * SUBGROUP_SIZE + word.trailing_zeros() as usize;
            }
            self.span.end = (index + 1) * SUBGROUP_SIZE - word.leading_zeros() as usize;
            self.count += word.count_ones() as usize;
        }
    }
}
