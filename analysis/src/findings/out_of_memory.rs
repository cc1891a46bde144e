//! Why an allocation failed.

use std::cmp::Reverse;

use serde::Serialize;
use tenure_core::ByteSize;

use super::{Account, MOST_OF_A_KIND};
use crate::history::{
    Failure, Frame, History, Holder, Reservation, Segment, Snapshot, Text, Time, Tool, Usage,
    count, total,
};

const HOLDERS_SHOWN: usize = 3;
/// The largest request that PyTorch serves from its small segments.
const MOST_SMALL: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Verdict {
    /// The live buffers and the request are more than there is.
    Full,
    /// There is enough, but in holes and in the rounding of blocks.
    Fragmented,
    /// There will be enough when the work in flight is done.
    HeldByFences,
    /// There is enough, but idle in pools that only their owners may use.
    PrivatePools,
    /// There is enough, but cached for other streams.
    OtherStreams,
    /// A hole is large enough, or the device had that much free.
    Refused,
}

/// The state at a call site's last failure.
#[derive(Clone, Debug, Serialize)]
pub struct OutOfMemory {
    pub(super) site: Text,
    /// When it failed.
    pub time: Time,
    pub(super) verdict: Verdict,
    pub(super) failures: u64,
    pub(super) requested_bytes: u64,
    /// The budget, or else all that the driver had given.
    pub(super) capacity_bytes: u64,
    pub(super) live_bytes: u64,
    pub(super) pending_bytes: u64,
    pub(super) cached_bytes: u64,
    pub(super) rounding_bytes: u64,
    pub(super) holes: u64,
    pub(super) largest_free_block: u64,
    /// The parts of `cached_bytes` that this request could not have.
    pub(super) private_pool_bytes: u64,
    pub(super) other_stream_bytes: u64,
    pub(super) holders: Vec<Holder>,
    /// What the application had made itself.
    pub(super) outside_bytes: u64,
    pub(super) usage: Usage,
    pub(super) stack: Vec<Frame>,
    #[serde(skip)]
    has_expandable_segments: bool,
}

pub(super) fn find(history: &History) -> Vec<OutOfMemory> {
    let mut failures = Vec::from_iter(&history.failures);
    failures.sort_by_key(|(_, failure)| Reverse(failure.time));
    let latest = failures.into_iter().take(MOST_OF_A_KIND);
    latest.map(|(site, failure)| explain(history, site, failure)).collect()
}

fn explain(history: &History, site: &Text, failure: &Failure) -> OutOfMemory {
    let state = history.at(failure.time);
    let (level, requested) = (state.level, failure.requested);
    let capacity = failure.capacity.unwrap_or(level.reserved);
    let (cached, largest) = (total(state.holes()), state.holes().max().unwrap_or(0));
    let is_private = |segment: Reservation| segment.is_private;
    let is_elsewhere = |segment: Reservation| {
        !segment.is_private && segment.stream.zip(failure.stream).is_some_and(|(a, b)| a != b)
    };
    let [private, elsewhere] = [&is_private as &dyn Fn(_) -> _, &is_elsewhere]
        .map(|is_wanted| total(holes_where(history, &state, is_wanted)));
    let is_usable = |segment: Reservation| {
        !is_private(segment)
            && !is_elsewhere(segment)
            && (!segment.is_small || requested <= MOST_SMALL)
    };
    let usable = holes_where(history, &state, &is_usable).max().unwrap_or(0);
    let unreserved = capacity.saturating_sub(level.reserved);
    let room = usable.max(unreserved);
    // Withheld memory is the cause if it would have been enough: in one hole, or as segments to give back.
    let is_withheld = |segment| is_private(segment) || is_elsewhere(segment);
    let is_idle = |segment: &&Segment| {
        let reservation = history.reservations.get(&segment.number).copied().unwrap_or_default();
        is_withheld(reservation) && segment.pieces.iter().all(|piece| piece.buffer.is_none())
    };
    let idle = total(state.segments.iter().filter(is_idle).map(Segment::bytes));
    let would_do = holes_where(history, &state, &is_withheld).any(|hole| hole >= requested)
        || (idle > 0 && idle.saturating_add(unreserved) >= requested)
        || (private > cached / 2 && total([level.live, private, requested]) > capacity);
    let verdict = if level.live.saturating_add(requested) > capacity {
        Verdict::Full
    } else if level.pending > 0 && level.pending.saturating_add(room) >= requested {
        Verdict::HeldByFences
    } else if usable >= requested {
        Verdict::Refused
    } else if would_do {
        if private >= elsewhere { Verdict::PrivatePools } else { Verdict::OtherStreams }
    } else if largest >= requested
        || (history.source.tool == Tool::PyTorch && unreserved >= requested)
    {
        Verdict::Refused
    } else {
        Verdict::Fragmented
    };
    OutOfMemory {
        site: site.clone(),
        time: failure.time,
        verdict,
        failures: failure.count,
        requested_bytes: requested,
        capacity_bytes: capacity,
        live_bytes: level.live,
        pending_bytes: level.pending,
        cached_bytes: cached,
        rounding_bytes: level.spare().saturating_sub(cached),
        holes: state.holes().count() as u64,
        largest_free_block: largest,
        private_pool_bytes: private,
        other_stream_bytes: elsewhere,
        holders: state.holders(HOLDERS_SHOWN),
        outside_bytes: history.outside_bytes(failure.time),
        usage: history.usage_at(failure.time),
        stack: history.stacks.list(failure.stack),
        has_expandable_segments: history.reservations.values().any(|it| it.is_expandable),
    }
}

fn holes_where<'a>(
    history: &'a History,
    state: &'a Snapshot,
    is_wanted: &'a dyn Fn(Reservation) -> bool,
) -> impl Iterator<Item = u64> {
    let reservation = |number| history.reservations.get(number).copied().unwrap_or_default();
    let segments = state.segments.iter().filter(move |it| is_wanted(reservation(&it.number)));
    let pieces = segments.flat_map(|segment| &segment.pieces);
    pieces.filter(|piece| piece.buffer.is_none()).map(|piece| piece.block.bytes)
}

impl OutOfMemory {
    pub(super) fn account(&self, tool: Tool) -> Account {
        let [asked, capacity, live, pending, cached, rounding, largest] = [
            self.requested_bytes,
            self.capacity_bytes,
            self.live_bytes,
            self.pending_bytes,
            self.cached_bytes,
            self.rounding_bytes,
            self.largest_free_block,
        ]
        .map(ByteSize);
        let [private, elsewhere] = [self.private_pool_bytes, self.other_stream_bytes].map(ByteSize);
        let headline = match self.verdict {
            Verdict::Full => {
                format!("Truly full: {asked} was asked for, with {live} of {capacity} live.")
            }
            Verdict::Fragmented => {
                format!("Fragmented: {asked} did not fit, with only {live} of {capacity} live.")
            }
            Verdict::HeldByFences => {
                format!("Held by fences: {asked} did not fit while work still used {pending}.")
            }
            Verdict::PrivatePools => format!(
                "Idle in a private pool: {asked} did not fit, while CUDA graphs or memory pools kept {private} to themselves."
            ),
            Verdict::OtherStreams => format!(
                "Cached for another stream: {asked} did not fit, while {elsewhere} lay idle there."
            ),
            Verdict::Refused if self.largest_free_block >= self.requested_bytes => {
                format!("Refused: {asked} was not put in a hole of {largest}.")
            }
            Verdict::Refused => {
                format!("Refused: {asked} was not given, although the device had that much free.")
            }
        };
        let holes = match self.holes {
            0 => "No holes".to_owned(),
            holes => format!("{cached} free in {} (largest {largest})", count(holes, "hole")),
        };
        let mut evidence =
            vec![format!("{holes}, {rounding} lost to rounding, {pending} awaiting fences.")];
        evidence.extend(self.holders.iter().map(|holder| format!("Held: {holder}.")));
        if self.outside_bytes > 0 {
            evidence.push(format!(
                "The application's own textures and buffers had {}.",
                ByteSize(self.outside_bytes)
            ));
        }
        evidence.extend(self.usage.describe().map(|usage| format!("In all, {usage}.")));
        if self.failures > 1 {
            evidence.push(format!("This is the last of {} failures here.", self.failures));
        }
        Account { headline, evidence, remedy: self.remedy(tool) }
    }

    fn remedy(&self, tool: Tool) -> &'static str {
        let is_torch = tool == Tool::PyTorch;
        match self.verdict {
            _ if tool == Tool::Vulkan => {
                "free the largest holders sooner or ask for less, and see what other programs hold"
            }
            Verdict::Full if is_torch => {
                "use a smaller batch or activation checkpointing, or free the largest holders sooner"
            }
            Verdict::Full => "free the largest holders sooner, ask for less, or raise the budget",
            Verdict::Fragmented if is_torch && !self.has_expandable_segments => {
                "set `PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True`"
            }
            Verdict::Fragmented if self.cached_bytes >= self.rounding_bytes => {
                "make the buffers that last before those that do not, so that they lie together"
            }
            Verdict::Fragmented => "use fewer and larger buffers, or sizes that are powers of two",
            Verdict::HeldByFences if is_torch => {
                "synchronise the streams that `record_stream` was given before allocating"
            }
            Verdict::HeldByFences => "submit less work ahead, or wait for it before allocating",
            Verdict::PrivatePools => {
                "let graphs share one pool with `torch.cuda.graph(pool=…)`, or delete those that are not needed"
            }
            Verdict::OtherStreams => "allocate on one stream, and hand tensors to the others",
            Verdict::Refused if is_torch => {
                "a hole serves only small requests or only large ones; check `max_split_size_mb`, \
                 `set_per_process_memory_fraction`, and whether a graph was being captured"
            }
            Verdict::Refused => {
                "a hole serves only its own kind of memory, and a block is larger than its buffer: make room \
                 in the kind that was asked for, or raise the budget"
            }
        }
    }
}
