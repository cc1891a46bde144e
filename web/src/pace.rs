//! Guessing how long a batch will run. Windows and amdgpu reset a device whose submission takes 2 s.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use smallvec::SmallVec;
use web_time::Instant;

/// A batch ends once it is expected to take this long.
const FULL_SECONDS: f32 = 0.25;
/// For a kernel that has not run yet: an inner loop of a thousand turns, on a weak GPU,
const SECONDS_AN_INVOCATION: f32 = 64e-9;
/// and at least this for a launch, since its loops may be far longer.
const SECONDS_A_FIRST_LAUNCH: f32 = FULL_SECONDS / 8.0;
const SECONDS_A_BYTE: f32 = 0.25e-9;
/// One timing makes a kernel at most this many times faster. A batch that is seen late leaves less
/// time to the next.
const MOST_SPEED_UP: f32 = 4.0;
const AT_ONCE: Duration = Duration::from_millis(1);

/// How long one kernel takes.
pub(crate) struct Pace {
    /// The most that a workgroup took when it last ran, in seconds, as an `f32`'s bits.
    workgroup_seconds: AtomicU32,
    is_timed: AtomicBool,
}

impl Pace {
    pub fn new(workgroup_size: [u32; 3]) -> Arc<Self> {
        let seconds = product(workgroup_size) * SECONDS_AN_INVOCATION;
        Arc::new(Self { workgroup_seconds: seconds.to_bits().into(), is_timed: false.into() })
    }

    fn workgroup_seconds(&self) -> f32 {
        f32::from_bits(self.workgroup_seconds.load(Relaxed))
    }
}

/// The work of one batch.
#[derive(Default)]
pub(crate) struct Load {
    expected_seconds: f32,
    /// The part of that which has gone in earlier submissions.
    cut_at: f32,
    workgroups: SmallVec<[(Arc<Pace>, f32); 2]>,
}

impl Load {
    #[inline]
    pub fn add_launch(&mut self, pace: &Arc<Pace>, workgroups: [u32; 3]) {
        let count = product(workgroups);
        let least = if pace.is_timed.load(Relaxed) { 0.0 } else { SECONDS_A_FIRST_LAUNCH };
        self.expected_seconds += (count * pace.workgroup_seconds()).max(least);
        match self.workgroups.iter_mut().rfind(|(known, _)| Arc::ptr_eq(known, pace)) {
            Some((_, all)) => *all += count,
            None => self.workgroups.push((pace.clone(), count)),
        }
    }

    pub fn add_bytes(&mut self, bytes: u64) {
        self.expected_seconds += bytes as f32 * SECONDS_A_BYTE;
    }

    pub fn is_full(&self) -> bool {
        self.expected_seconds >= FULL_SECONDS
    }

    /// Like [`is_full`](Self::is_full), for the work since the last cut.
    pub fn is_overfull(&self) -> bool {
        self.expected_seconds - self.cut_at >= FULL_SECONDS
    }

    pub fn note_cut(&mut self) {
        self.cut_at = self.expected_seconds;
    }

    /// Nothing tells which kernel took the time, so each is held to have taken all of it.
    fn took(&self, time: Duration) {
        for (pace, workgroups) in &self.workgroups {
            let was_timed = pace.is_timed.swap(true, Relaxed);
            let least = if was_timed { pace.workgroup_seconds() / MOST_SPEED_UP } else { 0.0 };
            let seconds = (time.as_secs_f32() / workgroups).max(least);
            pace.workgroup_seconds.store(seconds.to_bits(), Relaxed);
        }
    }
}

/// Times the batches of one queue by when they are seen to end.
#[derive(Default)]
pub(crate) struct Stopwatch {
    last_end: Option<Instant>,
}

impl Stopwatch {
    /// A batch began when it was submitted, or when the one before it ended. If both are seen to end
    /// at once, that one has been given the time of the two.
    pub fn note_end(&mut self, load: &Load, submitted: Instant, now: Instant) {
        match self.last_end.replace(now).filter(|end| *end > submitted) {
            Some(end) if now.saturating_duration_since(end) < AT_ONCE => {}
            end => load.took(now.saturating_duration_since(end.unwrap_or(submitted))),
        }
    }
}

fn product(sides: [u32; 3]) -> f32 {
    sides.into_iter().map(|side| side as f32).product()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launches_to_a_batch(pace: &Arc<Pace>, workgroups: u32) -> (usize, Load) {
        let mut load = Load::default();
        let launches = (1..=1000).find(|_| {
            load.add_launch(pace, [workgroups, 1, 1]);
            load.is_full()
        });
        (launches.unwrap_or(usize::MAX), load)
    }

    #[test]
    fn a_kernel_goes_by_its_invocations_at_first_and_then_by_its_time() {
        let pace = Pace::new([16, 16, 1]);
        assert_eq!(launches_to_a_batch(&pace, 1).0, 8);
        let (launches, load) = launches_to_a_batch(&pace, 4096);
        assert_eq!(launches, 4);
        load.took(Duration::from_millis(600));
        assert_eq!(launches_to_a_batch(&pace, 4096).0, 2);
        load.took(Duration::from_micros(400));
        assert_eq!(launches_to_a_batch(&pace, 4096).0, 7);
        (0..5).for_each(|_| load.took(Duration::from_micros(400)));
        assert_eq!(launches_to_a_batch(&pace, 4096).0, usize::MAX);
    }

    #[test]
    fn batches_that_are_seen_to_end_at_once_do_not_seem_fast() {
        let (pace, submitted) = (Pace::new([64, 1, 1]), Instant::now());
        let (mut stopwatch, (_, load)) = (Stopwatch::default(), launches_to_a_batch(&pace, 1));
        for microseconds in 800_000..800_010 {
            stopwatch.note_end(&load, submitted, submitted + Duration::from_micros(microseconds));
        }
        assert_eq!(launches_to_a_batch(&pace, 1).0, 3);
    }
}
