//! Timing several ways of doing the same work.

use std::{
    fmt::Debug,
    hint::black_box,
    ops::RangeInclusive,
    time::{Duration, Instant},
};

use crate::{
    Outcome,
    table::{Figure, Unit},
};

/// The most rounds are run that fit in [`PATIENCE`].
const ROUNDS: RangeInclusive<usize> = 5..=25;
const PATIENCE: Duration = Duration::from_secs(4);

/// One way of doing the work, with its name.
pub type Way<'a> = (String, Box<dyn FnMut() -> Outcome + 'a>);

pub fn way<'a>(name: impl Into<String>, work: impl FnMut() -> Outcome + 'a) -> Way<'a> {
    (name.into(), Box::new(work))
}

/// Times each side at each of its settings, and gives the fastest of each side. All take turns, so
/// that a change in the machine's speed hits all, and a first round warms up. One call does
/// `units` of the work.
pub fn race<const SIDES: usize>(
    units: u64,
    sides: [Vec<Way<'_>>; SIDES],
) -> Outcome<[(String, Figure); SIDES]> {
    let mut sides = sides.map(|ways| Vec::from_iter(ways.into_iter().map(|way| (way, Vec::new()))));
    let start = Instant::now();
    let goes_on = |round: &usize| round <= ROUNDS.start() || start.elapsed() < PATIENCE;
    for _ in (0..=*ROUNDS.end()).take_while(goes_on) {
        for ((_, work), seconds) in sides.iter_mut().flatten() {
            let began = Instant::now();
            work()?;
            seconds.push(began.elapsed().as_secs_f64() / units as f64);
        }
    }
    Ok(sides.map(|ways| {
        let figures = ways.into_iter().map(|((name, _), mut all)| (name, summarise(&mut all[1..])));
        figures.min_by(|(_, a), (_, b)| a.median.total_cmp(&b.median)).expect("a side has a way")
    }))
}

fn summarise(seconds: &mut [f64]) -> Figure {
    seconds.sort_by(f64::total_cmp);
    let [least, median, most] = [0, seconds.len() / 2, seconds.len() - 1].map(|at| seconds[at]);
    Figure { median, least, most, unit: Unit::Seconds }
}

/// Does `unit` so many times, and drops what it makes.
pub fn repeat<T>(times: u64, mut unit: impl FnMut() -> Outcome<T>) -> Outcome {
    (0..times).try_for_each(|_| unit().map(|made| drop(black_box(made))))
}

/// A side that gets the wrong result has no time.
pub fn expect<T: PartialEq + Debug>(found: T, expected: T) -> Outcome {
    if found == expected {
        return Ok(());
    }
    Err(format!("the result is {found:?}, and should be {expected:?}").into())
}
