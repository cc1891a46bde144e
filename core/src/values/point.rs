//! A fence as the tracker, the pool and the trace hold it.

use std::{fmt, num::NonZeroU64};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// Queues beyond this many share streams, which costs overlap and nothing else.
pub(crate) const MOST_STREAMS: usize = 64;

/// One of a device's streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId(pub(crate) u8);

impl StreamId {
    /// That of the device's first queue.
    pub(crate) const FIRST: Self = Self(0);

    /// Its place among the device's streams, from 0.
    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// A fence within one device: which of its timelines, and how far along.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "(u8, u64)", into = "(u8, u64)")]
pub struct Point(NonZeroU64);

impl Point {
    /// Above the value is a bit that is always set, which makes an `Option` of it free, and above
    /// that the timeline.
    const SET: NonZeroU64 = NonZeroU64::new(1 << 55).unwrap();
    const TIMELINE_SHIFT: u32 = 56;

    #[inline]
    pub(crate) fn new(stream: StreamId, value: u64) -> Self {
        Self(Self::SET | (stream.0 as u64) << Self::TIMELINE_SHIFT | value & (Self::SET.get() - 1))
    }

    #[inline]
    pub(crate) fn stream(self) -> StreamId {
        StreamId((self.0.get() >> Self::TIMELINE_SHIFT) as u8)
    }

    /// The timeline's number. The device's first queue is on timeline 0.
    pub fn timeline(self) -> usize {
        self.stream().index()
    }

    /// The place on that timeline. Each submission takes the next value, and a replay one for each command.
    pub fn value(self) -> u64 {
        self.0.get() & (Self::SET.get() - 1)
    }

    /// The later of two points on one timeline.
    pub(crate) fn later(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }
}

impl fmt::Debug for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Point").field(&self.timeline()).field(&self.value()).finish()
    }
}

#[doc(hidden)]
impl From<(u8, u64)> for Point {
    fn from((timeline, value): (u8, u64)) -> Self {
        Self::new(StreamId(timeline), value)
    }
}

#[doc(hidden)]
impl From<Point> for (u8, u64) {
    fn from(point: Point) -> Self {
        (point.stream().0, point.value())
    }
}

/// The latest point of each of several streams.
#[derive(Clone, Debug, Default)]
pub(crate) struct Frontier(SmallVec<[Point; 2]>);

impl Frontier {
    #[inline]
    pub fn include(&mut self, point: Point) {
        match self.0.iter_mut().find(|known| known.stream() == point.stream()) {
            Some(known) => *known = known.later(point),
            None => self.0.push(point),
        }
    }

    pub fn covers(&self, point: Point) -> bool {
        self.0.iter().any(|known| known.stream() == point.stream() && known.0 >= point.0)
    }
}

impl std::ops::Deref for Frontier {
    type Target = [Point];

    #[inline]
    fn deref(&self) -> &[Point] {
        &self.0
    }
}

impl Extend<Point> for Frontier {
    fn extend<I: IntoIterator<Item = Point>>(&mut self, points: I) {
        points.into_iter().for_each(|point| self.include(point));
    }
}

impl FromIterator<Point> for Frontier {
    fn from_iter<I: IntoIterator<Item = Point>>(points: I) -> Self {
        let mut frontier = Self::default();
        frontier.extend(points);
        frontier
    }
}
