//! The loops of a program that sets no marks, from the calls that it repeats.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use tenure_core::trace::Verb;

use super::kin::Families;
use crate::history::{History, Time};

/// A call shows a loop once it has come this often.
const LEAST_CALLS: usize = 5;

/// The moments of one call, which comes at even intervals among the others of its kind.
pub(super) type Loop = Vec<Time>;

/// The outermost first.
pub(super) fn of_allocations(history: &History) -> Vec<Loop> {
    let mut families = Families::default();
    let made = history.buffers().iter().filter(|it| it.is_dated && it.born >= history.start);
    repeated(made.map(|buffer| (families.kin(history, buffer), buffer.born)))
}

/// Those that submit work or wait for its result, the outermost first. Loading does neither.
pub(super) fn of_work(history: &History) -> Vec<Loop> {
    let queues = history.queues.all.iter();
    let of_queues = queues.flat_map(|queue| {
        repeated(
            queue
                .work
                .iter()
                .filter(|work| work.verb != Verb::Write)
                .map(|work| ((&work.site, work.verb), work.time)),
        )
    });
    let rows = history.queues.host_waits.iter();
    let of_waits = rows.flat_map(|row| {
        repeated(
            row.iter()
                .filter(|wait| wait.is_for_result())
                .map(|it| ((&it.site, it.reason), it.began)),
        )
    });
    let mut loops: Vec<_> = of_queues.chain(of_waits).collect();
    loops.sort_by_key(|times| (times.len(), times[0]));
    loops
}

fn repeated<K: Hash + Eq>(calls: impl Iterator<Item = (K, Time)>) -> Vec<Loop> {
    let mut by_call = FxHashMap::<K, Vec<(usize, Time)>>::default();
    for (order, (call, time)) in calls.enumerate() {
        by_call.entry(call).or_default().push((order, time));
    }
    let is_even = |calls: &Vec<(usize, Time)>| {
        let mut gaps: Vec<_> = calls.windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
        let (number, sum) = (gaps.len(), gaps.iter().sum::<usize>());
        calls.len() >= LEAST_CALLS && 2 * number * *gaps.select_nth_unstable(number / 2).1 >= sum
    };
    let even = by_call.into_values().filter(is_even);
    let mut loops: Vec<Loop> =
        even.map(|calls| calls.into_iter().map(|it| it.1).collect()).collect();
    loops.sort_by_key(|times| (times.len(), times[0]));
    loops
}
