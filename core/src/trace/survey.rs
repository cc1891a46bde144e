//! Telling a trace of the memory that is not Tenure's. No driver reports changes, so it is counted over and over.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use web_time::Instant;

use super::event::Event;
use crate::values::MIB;

/// After a count, so many times its own time pass before the next, which bounds the cost to 2%.
const REST: u32 = 50;
/// Between counts that no mark asks for.
const ROUTINE_GAP: Duration = Duration::from_millis(20);

/// Counts a device's memory, on any thread. It keeps none of Tenure's objects alive.
pub trait Census: Send {
    /// Adds what it knows.
    fn take(&self, count: &mut Count);
}

/// A device's memory, as others than the pool know it.
#[derive(Default)]
pub struct Count {
    /// The label and size of each allocation that the application has made itself.
    pub outside: Vec<(String, u64)>,
    /// All that wgpu's allocator holds.
    pub wgpu_bytes: Option<u64>,
    /// What the driver says is in use, and what it has.
    pub driver_bytes: Option<(u64, u64)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Occasion {
    /// A trace begins or ends.
    Edge,
    Mark,
    Routine,
}

#[derive(Default)]
pub(super) struct Surveyor {
    pub censuses: Vec<Box<dyn Census>>,
    /// The numbers of the allocations with each label and size. Like ones cannot be told apart.
    known: BTreeMap<(Arc<str>, u64), Vec<u64>>,
    numbered: u64,
    totals: [Option<u64>; 2],
    /// When the last count ended, and how long it took.
    last: Option<(Instant, Duration)>,
}

impl Surveyor {
    /// Counts, if it is time to, and returns what has changed.
    pub fn survey(&mut self, occasion: Occasion) -> Vec<Event> {
        let (began, mut count) = (Instant::now(), Count::default());
        let gap = if occasion == Occasion::Routine { ROUTINE_GAP } else { Duration::ZERO };
        let is_due = self.last.is_none_or(|(ended, took)| began - ended >= gap.max(REST * took));
        if self.censuses.is_empty() || !(is_due || occasion == Occasion::Edge) {
            return Vec::new();
        }
        self.censuses.iter().for_each(|census| census.take(&mut count));
        let mut events = self.changes(count.outside);
        let (driver_bytes, capacity) = count.driver_bytes.unzip();
        // Other processes change the driver's total a little all the time.
        let totals = [count.wgpu_bytes, driver_bytes.map(|bytes| bytes / MIB)];
        let have_changed = std::mem::replace(&mut self.totals, totals) != totals;
        if totals != [None; 2] && (have_changed || occasion == Occasion::Edge) {
            events.push(Event::Usage { wgpu_bytes: count.wgpu_bytes, driver_bytes, capacity });
        }
        self.last = Some((Instant::now(), began.elapsed()));
        events
    }

    fn changes(&mut self, outside: Vec<(String, u64)>) -> Vec<Event> {
        let (mut found, mut events) = (BTreeMap::<_, usize>::new(), Vec::new());
        for (label, bytes) in outside {
            *found.entry((Arc::from(label), bytes)).or_default() += 1;
        }
        self.known.retain(|kind, numbers| {
            let left = found.get(kind).map_or(0, |left| numbers.len().min(*left));
            events.extend(numbers.drain(left..).map(|number| Event::OutsideEnd { number }));
            left > 0
        });
        for ((label, bytes), count) in found {
            let numbers = self.known.entry((label.clone(), bytes)).or_default();
            for _ in numbers.len()..count {
                self.numbered += 1;
                numbers.push(self.numbered);
                events.push(Event::Outside { number: self.numbered, bytes, label: label.clone() });
            }
        }
        events
    }
}
