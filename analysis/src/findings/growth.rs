//! Whether an amount that is measured at each step keeps growing.
//!
//! Only its floor counts: at each step, the least that it is from then on. So what is given back later is
//! no growth, however long it was kept, and nothing that comes and goes can hide what stays.

/// Rises at an even rate show growth sooner than others do.
pub(super) const LEAST_EVEN_RISES: usize = 5;
const LEAST_RISES: usize = 8;
/// The pace is judged from so many of the last rises.
const RECENT: usize = 16;

/// From this step on, until the next level, the amount is this.
pub(super) type Level = (u64, u64);

/// The steps in which the floor rose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Growth {
    /// The last before it did.
    pub from: u64,
    /// The last before it did so for the second time.
    pub resumed: u64,
    /// The last that is old enough to judge.
    pub to: u64,
    pub rises: usize,
}

#[derive(Clone, Copy)]
struct Rise {
    step: u64,
    amount: u64,
}

/// `levels` go from step 0 to `last`. Growth that has lasted under `least_steps` is none yet.
pub(super) fn find(levels: &[Level], last: u64, least_steps: u64) -> Option<Growth> {
    let mut floors = levels.to_vec();
    for index in (1..floors.len()).rev() {
        floors[index - 1].1 = floors[index - 1].1.min(floors[index].1);
    }
    // What is kept no longer than is usual may yet be given back.
    let to = last.saturating_sub(usual_hold(levels, &floors) * 3 / 2);
    let rises =
        floors.windows(2).map(|pair| Rise { step: pair[1].0, amount: pair[1].1 - pair[0].1 });
    let rises: Vec<_> = rises.filter(|rise| rise.amount > 0 && rise.step <= to).collect();
    let keeps_up = is_even(&rises, to, least_steps) || is_unabated(&rises, to, least_steps);
    (keeps_up && goes_on(&rises, to)).then(|| Growth {
        from: rises[0].step - 1,
        resumed: rises[1].step - 1,
        to,
        rises: rises.len(),
    })
}

/// For how many steps the amount stays above its floor. The longest time is left out: one reset is no habit.
fn usual_hold(levels: &[Level], floors: &[Level]) -> u64 {
    let (mut longest, mut since) = ([0; 2], None);
    for (&(step, amount), floor) in levels.iter().zip(floors) {
        if amount > floor.1 {
            since.get_or_insert(step);
        } else if let Some(hold) = since.take().map(|since| step - since) {
            longest = [longest[0].max(hold), longest[1].max(longest[0].min(hold))];
        }
    }
    longest[1]
}

/// Whether the last rises have come at one rate. Those of a buffer that doubles have.
fn is_even(rises: &[Rise], to: u64, least_steps: u64) -> bool {
    let rate = |pair: &[Rise]| pair[1].amount as f64 / (pair[1].step - pair[0].step) as f64;
    let Some(latest) = rises.windows(2).next_back().map(rate) else { return false };
    let is_alike = |pair: &&[Rise]| (0.8..=1.25).contains(&(rate(pair) / latest));
    let even = 1 + rises.windows(2).rev().take_while(is_alike).count();
    even >= LEAST_EVEN_RISES && to - rises[rises.len() - even].step + 1 >= least_steps
}

/// Whether the later half of the time has at least half the growth of the earlier, as a cache that is
/// levelling off has not.
fn is_unabated(rises: &[Rise], to: u64, least_steps: u64) -> bool {
    if rises.len() < LEAST_RISES {
        return false;
    }
    // The first are the setting up, and a single burst is not what goes on.
    let rises = &rises[rises.len() / 8..];
    let mut amounts: Vec<_> = rises.iter().map(|rise| rise.amount).collect();
    let most = amounts.select_nth_unstable(rises.len() / 2).1.saturating_mul(4);
    let sum = |rises: &[Rise]| rises.iter().map(|it| u128::from(it.amount.min(most))).sum::<u128>();
    let middle = rises[0].step.midpoint(to);
    let (earlier, later) = rises.split_at(rises.partition_point(|rise| rise.step <= middle));
    to - rises[0].step >= least_steps && later.len() >= 3 && 2 * sum(later) >= sum(earlier)
}

/// Whether the pause since the last rise is no longer than those between rises.
fn goes_on(rises: &[Rise], to: u64) -> bool {
    let gaps = rises.windows(2).rev().take(RECENT).map(|pair| pair[1].step - pair[0].step);
    let (first, last) = (rises[0].step, rises[rises.len() - 1].step);
    to - last <= (2 * gaps.max().unwrap_or(0)).max((last - first) / 16)
}
