//! Giving temporaries the same bytes where their lives do not meet.
//!
//! The largest goes first, each to the place that adds least, and among those to the tightest gap.

use std::{cmp::Reverse, ops::Range};

use iset::IntervalMap;

use crate::{backend::Spot, values::BLOCK_ALIGNMENT};

/// An item that lives beside more than this many of a slab's goes on top of it, unsearched.
const MOST_NEIGHBOURS: usize = 2048;
/// Only so many slabs are searched, and so many are opened by choice.
const MOST_SLABS: usize = 16;

#[derive(Clone, Default)]
pub(super) struct Item {
    pub bytes: u64,
    /// The commands from its first to its last. With none, it gets no place.
    pub life: Range<usize>,
    /// The items that it may not share a slab with.
    pub rivals: Vec<usize>,
}

pub(super) struct Packing {
    /// Of each slab, which is one allocation.
    pub sizes: Vec<u64>,
    /// Of each item.
    pub places: Vec<Spot>,
}

#[derive(Default)]
struct Slab {
    bytes: u64,
    /// The bytes that are taken, by when.
    taken: IntervalMap<usize, Range<u64>>,
}

/// Ordered from best to worst.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    growth: u64,
    slack: u64,
    offset: u64,
}

impl Slab {
    fn fit(&self, item: &Item) -> Fit {
        let mut taken = Vec::from_iter(self.taken.values(item.life.clone()).take(MOST_NEIGHBOURS));
        let everything = 0..self.bytes;
        if taken.len() == MOST_NEIGHBOURS {
            taken = vec![&everything];
        }
        taken.sort_unstable_by_key(|bytes| bytes.start);
        let (mut offset, mut gaps) = (0, Vec::new());
        for next in taken {
            let slack = next.start.checked_sub(offset + item.bytes);
            gaps.extend(slack.map(|slack| Fit { growth: 0, slack, offset }));
            offset = offset.max(next.end.next_multiple_of(BLOCK_ALIGNMENT));
        }
        let end = offset + item.bytes;
        let (growth, slack) = (end.saturating_sub(self.bytes), self.bytes.saturating_sub(end));
        gaps.into_iter().fold(Fit { growth, slack, offset }, Fit::min)
    }
}

/// No slab has more than `largest` bytes, which no item has.
pub(super) fn pack(items: &[Item], largest: u64) -> Packing {
    let mut order = Vec::from_iter((0..items.len()).filter(|at| !items[*at].life.is_empty()));
    order.sort_by_key(|at| (Reverse(items[*at].bytes), items[*at].life.start));
    let (mut slabs, mut places) = (Vec::<Slab>::new(), vec![None::<Spot>; items.len()]);
    for index in order {
        let item = &items[index];
        let mut barred = vec![false; slabs.len()];
        item.rivals
            .iter()
            .filter_map(|rival| places[*rival])
            .for_each(|at| barred[at.buffer] = true);
        let open = (0..slabs.len()).rev().filter(|slab| !barred[*slab]).take(MOST_SLABS);
        let fits = open.map(|slab| (slabs[slab].fit(item), slab));
        // At the same cost, a slab of its own bars no rival from what is there already.
        let stands_apart = !item.rivals.is_empty() && slabs.len() < MOST_SLABS;
        let best = fits.filter(|(fit, _)| fit.offset + item.bytes <= largest).min();
        let (buffer, offset) =
            match best.filter(|(fit, _)| !stands_apart || fit.growth < item.bytes) {
                Some((fit, slab)) => (slab, fit.offset),
                None => {
                    slabs.push(Slab::default());
                    (slabs.len() - 1, 0)
                }
            };
        let slab = &mut slabs[buffer];
        slab.bytes = slab.bytes.max(offset + item.bytes);
        slab.taken.force_insert(item.life.clone(), offset..offset + item.bytes);
        places[index] = Some(Spot { buffer, offset });
    }
    let places = places.into_iter().map(|place| place.unwrap_or(Spot { buffer: 0, offset: 0 }));
    Packing { sizes: slabs.iter().map(|slab| slab.bytes).collect(), places: places.collect() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::values::overlap;

    fn peak(items: &[Item]) -> u64 {
        let live_at =
            |now| items.iter().filter(|it| it.life.contains(&now)).map(|it| it.bytes).sum();
        items.iter().map(|item| live_at(item.life.start)).max().unwrap_or(0)
    }

    /// Each item is made from one or two recent ones.
    fn network(random: &mut fastrand::Rng, has_rivals: bool) -> Vec<Item> {
        let mut items: Vec<Item> = Vec::new();
        for now in 0..random.usize(2..200) {
            let bytes = 4096 << random.u32(..4);
            items.push(Item { bytes, life: now..now + 1, rivals: Vec::new() });
            for input in
                [1, random.usize(1..6)].into_iter().filter_map(|back| now.checked_sub(back))
            {
                items[input].life.end = now + 1;
                if has_rivals {
                    items[input].rivals.push(now);
                    items[now].rivals.push(input);
                }
            }
        }
        items
    }

    #[test]
    fn items_that_meet_share_no_byte_and_rivals_no_slab() {
        for seed in 0..100 {
            let items = network(&mut fastrand::Rng::with_seed(seed), seed % 2 == 0);
            let largest = if seed % 3 == 0 { 40_000 } else { u64::MAX };
            let Packing { sizes, places } = pack(&items, largest);
            let bytes = |at: usize| places[at].offset..places[at].offset + items[at].bytes;
            for (a, item) in items.iter().enumerate() {
                assert!(bytes(a).end <= sizes[places[a].buffer].min(largest), "seed {seed}");
                assert!(places[a].offset.is_multiple_of(BLOCK_ALIGNMENT));
                for b in (0..a).filter(|b| places[*b].buffer == places[a].buffer) {
                    let meet = item.life.start < items[b].life.end;
                    assert!(!(meet && overlap(&bytes(a), &bytes(b))), "seed {seed}");
                    assert!(!item.rivals.contains(&b), "seed {seed}");
                }
            }
        }
    }

    #[test]
    fn random_networks_take_little_more_than_their_peaks() {
        for (has_rivals, most) in [(false, 1.1), (true, 1.25)] {
            let ratios = (0..100).map(|seed| {
                let items = network(&mut fastrand::Rng::with_seed(seed), has_rivals);
                pack(&items, u64::MAX).sizes.iter().sum::<u64>() as f64 / peak(&items) as f64
            });
            let mean = ratios.sum::<f64>() / 100.0;
            assert!((1.0..most).contains(&mean), "{mean}");
        }
    }

    #[test]
    fn more_neighbours_than_are_searched_still_get_bytes_of_their_own() {
        let items = vec![Item { bytes: 256, life: 0..1, rivals: Vec::new() }; MOST_NEIGHBOURS + 50];
        assert_eq!(pack(&items, u64::MAX).sizes, [256 * items.len() as u64]);
    }
}
