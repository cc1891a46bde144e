//! A backend, with all that the layers above share of its device.

use std::sync::{Arc, OnceLock};

use super::{
    contract::Backend,
    fault::{Fault, Object},
    fence::Fence,
    health::Health,
    rules::Rules,
    signal::Signal,
    stamp::Clock,
    timeline::Timeline,
};
use crate::{
    trace::{Event, Recorder},
    values::{Caller, Counters, DeviceInfo, Error, MOST_STREAMS, Point, SlowPath, StreamId},
};

pub(crate) struct Driver {
    pub backend: Box<dyn Backend>,
    pub info: DeviceInfo,
    pub rules: Rules,
    pub health: Arc<Health>,
    /// The health's, one step nearer.
    pub recorder: Arc<Recorder>,
    pub counters: Arc<Counters>,
    pub clock: Arc<Clock>,
    /// Its traces are to have the times of its commands.
    has_timing: bool,
    timelines: [OnceLock<&'static Timeline>; MOST_STREAMS],
}

impl Driver {
    /// `name` tells the device from every other in messages.
    pub fn new(
        backend: Box<dyn Backend>,
        info: DeviceInfo,
        rules: Rules,
        name: String,
        timing: bool,
    ) -> Self {
        let (health, counters) = (Arc::new(Health::new(name.into())), Arc::default());
        let timelines = std::array::from_fn(|_| OnceLock::new());
        Self {
            clock: Clock::new(health.recorder.clone()),
            has_timing: timing && info.capabilities.timestamps,
            backend,
            info,
            rules,
            recorder: health.recorder.clone(),
            health,
            counters,
            timelines,
        }
    }

    /// Whether anyone would learn the times of commands.
    #[inline]
    pub fn is_timed(&self) -> bool {
        self.has_timing && self.recorder.is_on()
    }

    /// A stream has been opened with `signal`.
    pub fn add_stream(&self, signal: &Signal) {
        self.timelines[signal.stream().index()].get_or_init(|| signal.timeline());
    }

    #[inline]
    pub fn fence_at(&self, point: Point) -> Option<Fence> {
        let timeline = self.timelines.get(point.stream().index())?.get()?;
        Some(Fence { timeline, value: point.value() })
    }

    pub fn fences_at(&self, points: &[Point]) -> Vec<Fence> {
        points.iter().filter_map(|point| self.fence_at(*point)).collect()
    }

    /// `None` for a fence of another device.
    pub fn point_of(&self, fence: Fence) -> Option<Point> {
        let mut open = self.timelines.iter().map_while(|timeline| timeline.get());
        let index = open.position(|timeline| std::ptr::eq(*timeline, fence.timeline))?;
        Some(Point::new(StreamId(index as u8), fence.value))
    }

    #[inline]
    pub fn is_done(&self, point: Point) -> bool {
        self.fence_at(point).is_none_or(|fence| fence.timeline.is_done(fence.value))
    }

    /// Whether the work at `point` holds memory no longer: it is done, or never will be.
    #[inline]
    pub fn has_passed(&self, point: Point) -> bool {
        self.is_done(point) || self.health.is_lost()
    }

    /// Keeps `object` until the work up to `points` is done, and has that work started.
    pub fn keep_until(&self, points: &[Point], object: &Object) {
        if self.health.is_forked() {
            return;
        }
        for fence in self.fences_at(points) {
            fence.timeline.keep_until(fence.value, object.clone());
            // If that fails, the object stays until the next flush.
            drop(fence.start());
        }
    }

    pub fn note_slow_path(&self, path: SlowPath, bytes: u64, caller: Caller) {
        self.counters.slow_paths[path as usize].increment();
        self.recorder.emit(|| Event::SlowPath { path, bytes, site: caller.into(), stack: None });
    }

    /// The user's view of a backend's failure.
    pub fn explain(&self, fault: Fault) -> Error {
        self.health.explain(fault)
    }
}
