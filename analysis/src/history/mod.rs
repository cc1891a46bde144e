//! A trace, indexed: it grows at its end, and tells the state at any moment.
//!
//! It is plain data, with no thread, file or clock. Nothing that is fed to it makes it panic: what
//! contradicts the rest is counted and passed over.

mod buffer;
mod build;
mod chains;
mod clock;
mod extents;
mod forget;
mod graphics;
mod kernels;
mod levels;
mod pending;
mod queues;
mod records;
mod runs;
#[cfg(any(test, feature = "samples"))]
pub mod samples;
mod search;
mod snapshot;
mod spans;
#[cfg(test)]
mod tests;
mod text;

use std::sync::Arc;

pub use buffer::{Block, Buffer, Holds, Share, Touch};
pub use clock::{Clock, NEVER, Time};
pub use graphics::{Graphics, Lease};
pub(crate) use kernels::seconds;
pub use kernels::{KernelCost, Kernels};
pub use levels::{Level, Levels, Series};
pub use queues::{HostWait, Queue, QueueWait, Queues, Submission};
pub use runs::{Run, Runs, extent};
use rustc_hash::FxHashMap;
pub use search::partition_near;
pub(crate) use snapshot::Holder;
pub use snapshot::{Piece, Segment, Snapshot, total};
use tenure_core::{MemoryKind, SlowPath};
pub use text::{Text, printable};

use self::{chains::Chains, extents::Extents, pending::Pending, spans::Spans, text::Texts};

/// What a history is of.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// The device's name, or else the kind of file.
    pub device: String,
    /// Only a Tenure trace has one.
    pub backend: Option<String>,
    /// The most bytes that the pool may reserve.
    pub budget: Option<u64>,
    /// What its times count.
    pub clock: Clock,
}

/// All that is known of one run. Outside this module, its fields are only for reading.
#[derive(Default)]
pub struct History {
    /// What it is of.
    pub source: Source,
    /// The events that it was fed.
    pub events: u64,
    /// The first moment that is remembered.
    pub start: Time,
    /// The last moment.
    pub end: Time,
    /// Whether the trace ended in good order.
    pub(crate) complete: bool,
    /// The amounts of memory over time.
    pub levels: Levels,
    /// The first level with the most live bytes.
    pub peak: Level,
    pub(crate) peak_reserved: u64,
    /// By call site.
    pub sites: FxHashMap<Text, SiteLedger>,
    /// The live bytes of each label.
    pub labels: FxHashMap<Text, Series>,
    /// The work, the fences and the waits.
    pub queues: Queues,
    /// The launches of each kernel, and its time on the device.
    pub kernels: Kernels,
    /// Each `Device::mark`, with its label.
    pub marks: Vec<(Time, Text)>,
    pub(crate) tally: Tally,
    /// The last allocation that failed at each call site.
    pub failures: FxHashMap<Text, Failure>,
    /// By slow path and call site.
    pub detours: FxHashMap<(SlowPath, Text), Detours>,
    /// The other device that draws its buffers, if there is one.
    pub graphics: Option<Box<Graphics>>,
    /// When events were lost.
    pub gaps: Vec<Time>,
    /// When the device was lost, and why.
    pub lost: Option<(Time, Text)>,

    notes: Vec<String>,
    texts: Texts,
    /// The time of the last event.
    now: Time,
    buffers: Spans<Buffer>,
    /// The indices of the live buffers, by generation.
    live: FxHashMap<u64, usize>,
    /// The same for those that were live before a gap, and may be stated again.
    unconfirmed: FxHashMap<u64, usize>,
    /// The recorded time of the last statement of all that is live.
    stated_at: Option<Time>,
    /// Older generations may have been left out of it, as buffers with no block are.
    unstated_below: u64,
    live_bytes: u64,
    reserved: Extents<MemoryKind>,
    pending: Pending,
    touches: Chains<Touch>,
    holds: Chains<Holds>,
    /// The times of events at even steps, for deciding what to forget.
    milestones: Vec<Time>,
    /// The states at the failures that are before `start`.
    frozen: Vec<Arc<Snapshot>>,
}

/// Counts and times over the whole trace, with what is forgotten.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    pub marks: u32,
    pub allocations: u64,
    pub allocations_since_mark: u64,
    pub first_allocation: Time,
    pub last_allocation: Time,
    /// The last free or launch: a program that only loads data has none.
    pub last_use: Time,
    pub gaps: u64,
    /// Events that contradict those before them.
    pub contradictions: u64,
}

/// What the buffers of one call site did.
#[derive(Default)]
pub struct SiteLedger {
    /// Their live bytes.
    pub series: Series,
    /// The longest life of any that was freed.
    pub(crate) longest_life: Time,
    /// The most marks that any outlived, of those freed before the mark numbered `epoch`.
    outlived_before: u32,
    /// The same, of all that were freed.
    outlived: u32,
    epoch: u32,
}

impl SiteLedger {
    /// The most marks outlived by a buffer that was freed before the last of `marks`. What is freed
    /// later does not count, as programs drop even their leaks when they end.
    pub(crate) fn most_marks_outlived(&self, marks: u32) -> u32 {
        if self.epoch == marks { self.outlived_before } else { self.outlived }
    }
}

/// An allocation that failed.
#[derive(Clone, Copy, Debug)]
pub struct Failure {
    /// When it failed.
    pub time: Time,
    /// The bytes that were asked for.
    pub requested: u64,
    /// The most that the pool could have reserved, if that is known.
    pub(crate) capacity: Option<u64>,
    /// How many have failed at this call site.
    pub(crate) count: u64,
}

/// The times that one call site took one slow path.
#[derive(Clone, Debug, Default)]
pub struct Detours {
    pub(crate) count: u64,
    pub(crate) bytes: u64,
    pub(crate) last: Time,
    /// Those that are remembered, in order.
    pub times: Vec<Time>,
}

impl History {
    pub(crate) fn new(mut source: Source) -> Self {
        source.device = printable(&source.device);
        Self { source, ..Self::default() }
    }

    /// What a reader should know about the trace itself.
    pub fn notes(&self) -> Vec<String> {
        let Tally { gaps, contradictions, .. } = self.tally;
        let clock = self.source.clock;
        let mut notes = self.notes.clone();
        if let Some((time, cause)) = &self.lost {
            notes.push(format!("The device was lost at {}: {cause}", clock.moment(*time)));
        }
        if let Some((time, cause)) = self.graphics.as_ref().and_then(|it| it.history.lost.as_ref())
        {
            notes.push(format!(
                "The device that draws was lost at {}: {cause}",
                clock.moment(*time)
            ));
        }
        if gaps > 0 {
            let gaps = count(gaps, "gap");
            notes.push(format!("Events were lost in {gaps}, because the viewer fell behind."));
        }
        if contradictions > 0 {
            let events = count(contradictions, "event");
            notes.push(format!("The trace contradicts itself in {events}; totals may be off."));
        }
        notes
    }
}

/// Such as `1 buffer` or `3 buffers`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
