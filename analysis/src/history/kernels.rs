//! What each kernel has cost, over the whole trace.

use std::{cmp::Reverse, collections::BTreeMap};

use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

use super::{Text, Time};

/// A length counts towards the median with so many leading bits, so a long run takes no more memory.
const PRECISION: u32 = 10;

/// By name.
#[derive(Default)]
pub struct Kernels(FxHashMap<Text, Ledger>);

#[derive(Default)]
struct Ledger {
    launches: u64,
    total: Time,
    worst: Time,
    /// How often each length was measured.
    lengths: BTreeMap<Time, u64>,
}

/// One kernel's launches. It has times only if the device has timed some.
#[derive(Clone, Debug, Serialize)]
pub struct KernelCost {
    /// Its label, or else its entry point and where it was compiled.
    pub name: Text,
    /// With those of replays.
    pub launches: u64,
    /// Of all launches.
    #[serde(rename = "device_seconds", serialize_with = "seconds")]
    pub total: Option<Time>,
    /// To 0.2%.
    #[serde(rename = "median_seconds", serialize_with = "seconds")]
    pub median: Option<Time>,
    /// The longest launch.
    #[serde(rename = "worst_seconds", serialize_with = "seconds")]
    pub worst: Option<Time>,
}

pub(crate) fn seconds<S: Serializer>(
    time: &Option<Time>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    time.map(|nanoseconds| nanoseconds as f64 / 1e9).serialize(serializer)
}

impl Kernels {
    pub(super) fn launch(&mut self, name: Text, times: u64) {
        let ledger = self.0.entry(name).or_default();
        ledger.launches = ledger.launches.saturating_add(times);
    }

    pub(super) fn run(&mut self, name: Text, length: Time) {
        let ledger = self.0.entry(name).or_default();
        (ledger.total, ledger.worst) =
            (ledger.total.saturating_add(length), ledger.worst.max(length));
        let dropped = (Time::BITS - length.leading_zeros()).saturating_sub(PRECISION);
        *ledger.lengths.entry(length >> dropped << dropped).or_default() += 1;
    }

    /// Those that took most time first, and then those that were launched most.
    pub fn costs(&self) -> Vec<KernelCost> {
        let mut costs =
            Vec::from_iter(self.0.iter().map(|(name, ledger)| ledger.cost(name.clone())));
        costs.sort_unstable_by(|a, b| {
            let rank = |cost: &KernelCost| Reverse((cost.total, cost.launches));
            (rank(a), &*a.name).cmp(&(rank(b), &*b.name))
        });
        costs
    }
}

impl Ledger {
    fn cost(&self, name: Text) -> KernelCost {
        let (timed, mut seen) = (self.lengths.values().sum::<u64>(), 0);
        let median = self.lengths.iter().find_map(|(length, count)| {
            seen += count;
            (2 * seen >= timed).then_some(*length)
        });
        let [total, worst] = [self.total, self.worst].map(|time| median.and(Some(time)));
        // A late viewer is not told of the submissions that were in flight.
        KernelCost { name, launches: self.launches.max(timed), total, median, worst }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::text::Texts, *};

    #[test]
    fn a_kernel_has_its_total_median_and_worst_and_an_untimed_one_has_none() {
        let (mut kernels, mut texts) = (Kernels::default(), Texts::default());
        kernels.launch(texts.intern("untimed"), 9);
        for length in [700, 5_000_000, 100, 1_000_003, 1_000_001] {
            kernels.launch(texts.intern("timed"), 1);
            kernels.run(texts.intern("timed"), length);
        }
        let [timed, untimed] = &kernels.costs()[..] else { panic!() };
        assert_eq!(
            (timed.launches, timed.total, timed.worst),
            (5, Some(7_000_804), Some(5_000_000))
        );
        assert!((998_000..=1_000_001).contains(&timed.median.unwrap()));
        assert_eq!((untimed.launches, untimed.total, untimed.median), (9, None, None));
    }
}
