//! The last write and the reads since, for each byte of a block.
//!
//! Accesses arrive in an order that respects every wait, so a new one races with an old one exactly
//! when its clock does not cover the old one.

use std::collections::BTreeMap;
use std::ops::Range;

use smallvec::SmallVec;

use crate::schedule::{Clock, Moment};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    Read,
    Write,
}

#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub moment: Moment,
    pub call: &'static str,
    pub touch: Touch,
}

#[derive(Clone)]
struct Run {
    end: usize,
    accesses: SmallVec<[Access; 2]>,
}

#[derive(Default)]
pub struct History {
    runs: BTreeMap<usize, Run>,
    len_when_pruned: usize,
}

impl History {
    /// Notes an access. Returns the first offset at which it races, and with what.
    pub fn record(
        &mut self,
        range: Range<usize>,
        access: Access,
        clock: &Clock,
    ) -> Option<(usize, Access)> {
        self.split_at(range.start);
        self.split_at(range.end);
        let race = self.runs.range(range.clone()).find_map(|(&start, run)| {
            let conflicts = |old: &&Access| {
                (old.touch == Touch::Write || access.touch == Touch::Write)
                    && !clock.covers(old.moment)
            };
            Some((start, *run.accesses.iter().find(conflicts)?))
        });
        let fresh = |end| Run { end, accesses: SmallVec::from_elem(access, 1) };
        if access.touch == Touch::Write {
            self.runs.extract_if(range.clone(), |_, _| true).for_each(drop);
            self.runs.insert(range.start, fresh(range.end));
            return race;
        }
        let mut gaps = SmallVec::<[Range<usize>; 2]>::new();
        let mut reached = range.start;
        for (&start, run) in self.runs.range_mut(range.clone()) {
            gaps.extend((reached < start).then_some(reached..start));
            // Whatever races with a read that precedes this one races with this one too.
            run.accesses.retain(|old| old.touch == Touch::Write || !clock.covers(old.moment));
            run.accesses.push(access);
            reached = run.end;
        }
        gaps.extend((reached < range.end).then_some(reached..range.end));
        self.runs.extend(gaps.into_iter().map(|gap| (gap.start, fresh(gap.end))));
        race
    }

    /// Whether it has doubled since it was pruned, which keeps pruning's cost constant per access.
    pub fn is_overgrown(&self) -> bool {
        self.runs.len() > 2 * self.len_when_pruned + 64
    }

    /// Forgets accesses that precede all work yet to run.
    pub fn prune(&mut self, horizon: &Clock) {
        self.runs.retain(|_, run| {
            run.accesses.retain(|access| !horizon.covers(access.moment));
            !run.accesses.is_empty()
        });
        self.len_when_pruned = self.runs.len();
    }

    fn split_at(&mut self, offset: usize) {
        if let Some((_, run)) = self.runs.range_mut(..offset).next_back()
            && run.end > offset
        {
            let tail = run.clone();
            run.end = offset;
            self.runs.insert(offset, tail);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_race_is_the_one_that_comparing_every_pair_finds() {
        let mut races = 0;
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut history = History::default();
            let mut clocks: [Clock; 3] = Default::default();
            let mut earlier: Vec<(Range<usize>, Access)> = Vec::new();
            for _ in 0..200 {
                let slot = rng.usize(..3);
                for other in clocks.clone().iter().filter(|_| rng.u8(..10) < 8) {
                    clocks[slot].join(other);
                }
                let moment = Moment { slot, tick: clocks[slot].get(slot) + 1 };
                clocks[slot].include(moment);
                let start = rng.usize(..200);
                let range = start..start + rng.usize(1..20);
                let touch = if rng.u8(..3) == 0 { Touch::Write } else { Touch::Read };
                let access = Access { moment, call: "", touch };
                let expected = earlier.iter().any(|(bytes, old)| {
                    bytes.start < range.end
                        && range.start < bytes.end
                        && (old.touch == Touch::Write || touch == Touch::Write)
                        && !clocks[slot].covers(old.moment)
                });
                let found = history.record(range.clone(), access, &clocks[slot]);
                assert_eq!(found.is_some(), expected, "seed {seed}");
                if expected {
                    races += 1;
                    break;
                }
                earlier.push((range, access));
                let mut horizon = clocks[0].clone();
                clocks.iter().for_each(|clock| horizon.meet(clock));
                history.prune(&horizon);
            }
        }
        assert!((50..480).contains(&races), "{races} of 500 runs raced: one outcome is untested");
    }
}
