//! The device that draws another's buffers, and the leases that hand those over.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tenure_core::{Access, Drawing, trace::Point};

#[cfg(doc)]
use super::NEVER;
use super::{History, Queues, Source, Text, Time, printable};

/// The second device of a trace.
pub struct Graphics {
    /// How it gets buffers, and why, as a sentence.
    pub account: String,
    /// What Tenure does there: the copies of leases, and the rows of textures.
    pub history: History,
    /// Oldest first.
    pub leases: Vec<Lease>,
    /// Over the whole trace.
    pub(crate) count: u64,
    pub(crate) copied: u64,
    /// When each that goes on began, by its number.
    open: FxHashMap<u64, Time>,
}

/// One buffer's time on the device that draws.
#[derive(Clone, Debug)]
pub struct Lease {
    /// When that device got it.
    pub began: Time,
    /// The buffer's label, or else its generation.
    pub buffer: Text,
    /// How much of it.
    pub bytes: u64,
    /// What that device may do.
    pub access: Access,
    /// Whether it got a copy.
    pub is_copied: bool,
    /// Where it was leased.
    pub site: Text,
    pub(super) ended: Time,
    pub(super) fence: Option<Point>,
}

impl Lease {
    /// Until the host learned that the drawing was done, which may be [`NEVER`].
    pub fn times(&self, queues: &Queues) -> Range<Time> {
        self.began..self.ended.max(self.fence.map_or(0, |fence| queues.reached(fence)))
    }
}

impl Graphics {
    pub(super) fn new(drawing: &Drawing) -> Self {
        let source = Source {
            device: drawing.device.clone(),
            backend: Some("wgpu".into()),
            ..Source::default()
        };
        let (leases, count, copied, open) = Default::default();
        Self {
            account: printable(&drawing.to_string()),
            history: History::new(source),
            leases,
            count,
            copied,
            open,
        }
    }

    pub(super) fn begin(&mut self, number: u64, lease: Lease) {
        self.end(lease.began, number, None);
        (self.count, self.copied) = (self.count + 1, self.copied + u64::from(lease.is_copied));
        self.open.insert(number, lease.began);
        self.leases.push(lease);
    }

    pub(super) fn end(&mut self, now: Time, number: u64, fence: Option<Point>) {
        if let Some(began) = self.open.remove(&number)
            && let Ok(index) = self.leases.binary_search_by_key(&began, |lease| lease.began)
        {
            (self.leases[index].ended, self.leases[index].fence) = (now, fence);
        }
    }

    pub(super) fn end_all(&mut self, now: Time) {
        Vec::from_iter(self.open.keys().copied())
            .into_iter()
            .for_each(|it| self.end(now, it, None));
    }

    pub(super) fn forget_before(&mut self, time: Time) {
        self.leases.retain(|lease| lease.ended >= time);
    }
}
