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
mod outside;
mod parts;
mod pending;
mod polls;
mod queues;
mod records;
mod runs;
#[cfg(any(test, feature = "samples"))]
pub mod samples;
mod search;
mod snapshot;
mod spans;
mod stacks;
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
pub use outside::Usage;
pub use polls::Polls;
pub use queues::{HostWait, Queue, QueueWait, Queues, Submission};
pub use runs::{Run, Runs, extent};
use rustc_hash::FxHashMap;
pub use search::partition_near;
pub(crate) use snapshot::Holder;
pub use snapshot::{Piece, Portion, Segment, Snapshot, total};
pub use stacks::{Frame, Stack, Stacks};
pub(crate) use stacks::{FrameNumber, is_library, is_python};
use tenure_core::{MemoryKind, SlowPath};
pub use text::{Text, printable};

use self::{
    chains::Chains, extents::Extents, parts::Parts, pending::Pending, spans::Spans, text::Texts,
};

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
    /// What made it.
    pub tool: Tool,
}

/// What a history comes from, and so whose words advice is in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tool {
    /// A trace.
    #[default]
    Tenure,
    /// A snapshot.
    PyTorch,
    /// A trace of `tenure watch`.
    Vulkan,
    /// The counts of what an application has made itself.
    Wgpu,
    /// A CSV file.
    Table,
}

/// All that is known of one run. Outside this module, its fields are only for reading.
#[derive(Default)]
pub struct History {
    /// What it is of.
    pub source: Source,
    /// The events that it was fed.
    pub events: u64,
    /// The first moment that is known and remembered.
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
    /// The live bytes of each call site.
    pub sites: FxHashMap<Text, Series>,
    /// The live bytes of each label.
    pub labels: FxHashMap<Text, Series>,
    /// The work, the fences and the waits.
    pub queues: Queues,
    /// The launches of each kernel, and its time on the device.
    pub kernels: Kernels,
    /// The call stacks of its buffers, waits, failures and slow paths.
    pub stacks: Stacks,
    /// Who may use each segment, where that is not everyone.
    pub(crate) reservations: FxHashMap<u32, Reservation>,
    /// Each `Device::mark`, with its label.
    pub marks: Vec<(Time, Text)>,
    pub(crate) tally: Tally,
    /// The last allocation that failed at each call site.
    pub failures: FxHashMap<Text, Failure>,
    /// By slow path and call site.
    pub detours: FxHashMap<(SlowPath, Text), Detours>,
    /// The other device that draws its buffers, if there is one.
    pub graphics: Option<Box<Graphics>>,
    /// What the application has made itself on the same wgpu device, if anything.
    pub outside: Option<Box<Self>>,
    /// In order.
    pub usage: Vec<(Time, Usage)>,
    /// Of a watched program: its memory objects, each as a buffer whose generation is its segment.
    pub(crate) memories: Vec<Buffer>,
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
    parts: Parts,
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
    pub gaps: u64,
    /// Events that contradict those before them.
    pub contradictions: u64,
}

/// PyTorch keeps each segment for one pool and one stream.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reservation {
    pub is_private: bool,
    /// It is only for requests of up to 1 MiB.
    pub is_small: bool,
    pub is_expandable: bool,
    pub stream: Option<u64>,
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
    pub(crate) stack: Option<Stack>,
    /// The stream that asked, in PyTorch.
    pub(crate) stream: Option<u64>,
}

/// The times that one call site took one slow path.
#[derive(Clone, Debug, Default)]
pub struct Detours {
    pub(crate) count: u64,
    pub(crate) bytes: u64,
    pub(crate) last: Time,
    /// That of the last.
    pub(crate) stack: Option<Stack>,
    /// Those that are remembered, in order.
    pub times: Vec<Time>,
}

impl History {
    pub(crate) fn new(mut source: Source) -> Self {
        source.device = printable(&source.device);
        Self { source, ..Self::default() }
    }

    /// Whether its file ended in good order.
    pub fn is_complete(&self) -> bool {
        self.complete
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
        if self.stacks.are_cut {
            notes.push("There are too many frames, so some stacks lack their innermost.".into());
        }
        notes
    }
}

/// Such as `1 buffer` or `3 buffers`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
