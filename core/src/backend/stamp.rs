//! The device's own times, and their place on the host's clock.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
    time::Duration,
};

use web_time::Instant;

use crate::{
    foreign::Mutex,
    trace::{Event, Recorder, Verb},
    values::Point,
};

/// Asks for the start and the end of some work. A backend reports them before it signals the work's
/// [`Mark`](super::Mark), or drops this if the driver will not tell.
pub struct Stamp {
    clock: Arc<Clock>,
    /// The work cannot have started before this.
    earliest: Instant,
    purpose: Purpose,
}

pub(crate) enum Purpose {
    Trace {
        fence: Point,
        verb: Verb,
        kernel: Option<Arc<str>>,
    },
    /// Takes the end, in nanoseconds on the device's clock.
    Timer(Arc<OnceLock<u64>>),
}

/// One device's clock, as the host knows it.
pub(crate) struct Clock {
    recorder: Arc<Recorder>,
    origin: Instant,
    alignment: Mutex<Alignment>,
}

/// What to add to the device's nanoseconds to get the host's, once that has been estimated.
#[derive(Default)]
struct Alignment(Option<i128>);

impl Alignment {
    /// Work that took `device` lies within `host`, which bounds the offset on both sides. The least
    /// that fits is kept: it only rises, unless the clocks drift, so successive work never overlaps.
    fn place(&mut self, device: Range<u64>, host: Range<u64>) -> Range<u64> {
        let least = i128::from(host.start) - i128::from(device.start);
        let most = i128::from(host.end) - i128::from(device.end);
        let offset = *self.0.insert(self.0.map_or(least, |known| known.min(most).max(least)));
        let [start, end] = [device.start, device.end].map(|at| (i128::from(at) + offset) as u64);
        start..end
    }
}

impl Clock {
    pub fn new(recorder: Arc<Recorder>) -> Arc<Self> {
        Arc::new(Self { recorder, origin: Instant::now(), alignment: Mutex::default() })
    }

    pub fn stamp(self: &Arc<Self>, purpose: Purpose) -> Stamp {
        Stamp { clock: self.clone(), earliest: Instant::now(), purpose }
    }

    fn until_now(&self, since: Instant) -> Range<u64> {
        nanoseconds(self.origin, since)..nanoseconds(self.origin, Instant::now())
    }
}

fn nanoseconds(from: Instant, to: Instant) -> u64 {
    to.saturating_duration_since(from).as_nanos() as u64
}

impl Stamp {
    /// The work has been held in a batch until now.
    pub fn postpone(&mut self) {
        self.earliest = Instant::now();
    }

    /// Takes nanoseconds from any origin that all of the device's streams share.
    pub fn report(self, start: u64, end: u64) {
        let (device, host) = (start..end.max(start), self.clock.until_now(self.earliest));
        let placed = self.clock.alignment.lock().place(device, host);
        self.deliver(placed, end);
    }

    /// For work that the host itself has done, from `start` until now.
    pub fn report_since(self, start: Instant) {
        let times = self.clock.until_now(start);
        self.deliver(times.clone(), times.end);
    }

    fn deliver(self, on_host: Range<u64>, end_on_device: u64) {
        let Clock { recorder, origin, .. } = &*self.clock;
        match self.purpose {
            Purpose::Timer(slot) => _ = slot.set(end_on_device),
            Purpose::Trace { fence, verb, kernel } => recorder.emit_since(|began| {
                let [start, end] = [on_host.start, on_host.end]
                    .map(|at| nanoseconds(began, *origin + Duration::from_nanos(at)));
                Event::Ran { fence, verb, kernel: kernel.clone(), start, end }
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_keeps_its_length_and_lies_between_its_submission_and_its_report() {
        for (epoch, parts_a_million) in [(0, 0), (1 << 62, 100), (7, -100)] {
            let (mut random, mut alignment) = (fastrand::Rng::with_seed(1), Alignment::default());
            let on_device = |host: u64| {
                (epoch + host).strict_add_signed(host as i64 * parts_a_million / 1_000_000)
            };
            let (mut now, mut last_end) = (0, 0);
            for _ in 0..10_000 {
                let submitted = now + random.u64(..1_000_000);
                let start = submitted + random.u64(5_000..200_000);
                let end = start + random.u64(..1_000_000);
                now = end + random.u64(5_000..1_000_000);
                let device = on_device(start)..on_device(end);
                let placed = alignment.place(device.clone(), submitted..now);
                assert_eq!(placed.end - placed.start, device.end - device.start);
                assert!(submitted.max(last_end) <= placed.start && placed.end <= now);
                last_end = placed.end;
            }
        }
    }
}
