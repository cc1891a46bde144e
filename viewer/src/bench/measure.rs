//! Timing two ways of doing the same work.

use std::{fmt, fs, hint::black_box, time::Instant};

use serde::Serialize;

use super::Outcome;

const ROUNDS: usize = 9;

/// Seconds for one unit of work, over the rounds.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Timing {
    median_seconds: f64,
    fastest_seconds: f64,
    slowest_seconds: f64,
}

#[derive(Serialize)]
pub(crate) struct Row {
    pub work: &'static str,
    pub peer: &'static str,
    pub tenure_time: Timing,
    pub peer_time: Timing,
    /// The peer's median time over Tenure's.
    pub speed_ratio: f64,
    /// The least ratio that is aimed for, if any is.
    pub target_ratio: Option<f64>,
    pub met: Option<bool>,
    /// How far the work raised the process's memory, where that is measured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extra_host_bytes: Option<u64>,
}

/// Runs both sides in turn, so that a change in the machine's speed hits both. The first round of
/// each warms up. Each call does `units` of the work.
pub(super) fn compare(
    [work, peer]: [&'static str; 2],
    units: u32,
    mut ours: impl FnMut() -> Outcome<()>,
    mut theirs: impl FnMut() -> Outcome<()>,
) -> Outcome<Row> {
    let mut seconds = [Vec::new(), Vec::new()];
    for _ in 0..=ROUNDS {
        let sides: [&mut dyn FnMut() -> Outcome<()>; 2] = [&mut ours, &mut theirs];
        for (side, seconds) in sides.into_iter().zip(&mut seconds) {
            let began = Instant::now();
            side()?;
            seconds.push(began.elapsed().as_secs_f64() / f64::from(units));
        }
    }
    let [tenure_time, peer_time] = seconds.map(|mut all| Timing::of(&mut all[1..]));
    let speed_ratio = peer_time.median_seconds / tenure_time.median_seconds;
    Ok(Row {
        work,
        peer,
        tenure_time,
        peer_time,
        speed_ratio,
        target_ratio: None,
        met: None,
        extra_host_bytes: None,
    })
}

/// `unit`, `times` times over, dropping what it makes.
pub(super) fn repeat<T>(
    times: u32,
    mut unit: impl FnMut() -> Outcome<T>,
) -> impl FnMut() -> Outcome<()> {
    move || (0..times).try_for_each(|_| unit().map(|made| drop(black_box(made))))
}

/// How far `work` raises the peak of the process's resident memory. Only Linux tells.
pub(super) fn extra_host_bytes(work: impl FnOnce() -> Outcome<()>) -> Outcome<Option<u64>> {
    let peak = || {
        let status = fs::read_to_string("/proc/self/status").ok()?;
        let kib =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
        Some(kib.trim().parse::<u64>().ok()? << 10)
    };
    const RESET_PEAK: &str = "5";
    let before = fs::write("/proc/self/clear_refs", RESET_PEAK).ok().and_then(|()| peak());
    work()?;
    Ok(before.zip(peak()).map(|(before, after)| after.saturating_sub(before)))
}

impl Row {
    pub(super) fn aiming_for(self, ratio: f64) -> Self {
        Self { target_ratio: Some(ratio), met: Some(self.speed_ratio >= ratio), ..self }
    }
}

impl Timing {
    fn of(seconds: &mut [f64]) -> Self {
        seconds.sort_by(f64::total_cmp);
        let [fastest_seconds, median_seconds, slowest_seconds] =
            [0, seconds.len() / 2, seconds.len() - 1].map(|at| seconds[at]);
        Self { median_seconds, fastest_seconds, slowest_seconds }
    }
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")].into_iter();
        let (unit, name) =
            units.find(|(unit, _)| self.median_seconds >= *unit).unwrap_or((1e-9, "ns"));
        let [median, fastest, slowest] =
            [self.median_seconds, self.fastest_seconds, self.slowest_seconds]
                .map(|time| time / unit);
        let digits = usize::from(median < 100.0);
        write!(f, "{median:.digits$} {name} ({fastest:.digits$} to {slowest:.digits$})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timing_is_the_median_with_its_spread_and_a_miss_is_a_miss() {
        let time = Timing::of(&mut [9e-6, 1.5e-6, 2e-6]);
        assert_eq!(time.to_string(), "2.0 µs (1.5 to 9.0)");
        let row = || {
            compare(["work", "peer"], 1, || Ok(()), || Ok(()))
                .map(|row| Row { speed_ratio: 4.9, ..row })
        };
        assert_eq!(
            [4.9, 5.0].map(|target| row().unwrap().aiming_for(target).met),
            [Some(true), Some(false)]
        );
    }
}
