//! A history's totals and findings, as text and as JSON.

use std::{collections::BTreeMap, fmt};

use serde::Serialize;
use tenure_core::ByteSize;

use crate::{
    findings::{self, Finding, Verdicts, Wait},
    history::{
        Clock, History, Holder, KernelCost, Snapshot, Time, Tool, Usage, count, seconds, total,
    },
};

const HOLDERS_SHOWN: usize = 5;
const KERNELS_SHOWN: usize = 8;
const FRAMES_SHOWN: usize = 8;
const WAITS_SHOWN: usize = 3;

/// It displays as text, and serialises as JSON. The amounts are those at the end, but for the peaks.
#[derive(Serialize)]
pub struct Report<'a> {
    pub(crate) device: &'a str,
    pub(crate) backend: Option<&'a str>,
    pub(crate) budget: Option<u64>,
    pub(crate) events: u64,
    /// What `duration` and each `time` count.
    pub(crate) clock: Clock,
    pub(crate) duration: u64,
    pub(crate) marks: u64,
    pub(crate) complete: bool,
    pub(crate) notes: Vec<String>,
    /// How many are not freed.
    pub live_buffers: u64,
    /// Their sizes, summed.
    pub live_bytes: u64,
    /// The blocks of the live buffers: `live_bytes` with its rounding.
    pub(crate) allocated_bytes: u64,
    pub(crate) pending_bytes: u64,
    pub(crate) cached_bytes: u64,
    /// All that the pool holds from the driver.
    pub reserved_bytes: u64,
    pub(crate) segments: u64,
    /// The most that `live_bytes` has been.
    pub peak_live_bytes: u64,
    /// The most that `reserved_bytes` has been.
    pub peak_reserved_bytes: u64,
    pub(crate) holders_at_peak: Vec<Holder>,
    pub(crate) longest_waits: Vec<Wait>,
    pub(crate) shares: Vec<Shared>,
    pub(crate) kernels: Vec<KernelCost>,
    /// From its first timed command to its last, the device was either of these.
    #[serde(rename = "device_busy_seconds", serialize_with = "seconds")]
    pub(crate) busy: Option<Time>,
    #[serde(rename = "device_idle_seconds", serialize_with = "seconds")]
    pub(crate) idle: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) graphics: Option<Box<Drawn<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) outside: Option<Outside>,
    /// At the end, and at the most.
    pub(crate) usage: Usage,
    pub(crate) peak_usage: Usage,
    /// What the findings could not tell.
    pub caveats: Vec<&'static str>,
    /// The gravest first.
    pub findings: Vec<Finding>,
    #[serde(skip)]
    history: &'a History,
}

/// The buffers that are lent to one process at the end, or have been received from it.
#[derive(Serialize)]
pub(crate) struct Shared {
    pub peer: String,
    pub received: bool,
    pub buffers: u64,
    pub bytes: u64,
}

/// What the application has made itself, on the same wgpu device.
#[derive(Serialize)]
pub(crate) struct Outside {
    live_bytes: u64,
    peak_live_bytes: u64,
    holders_at_peak: Vec<Holder>,
}

/// The other device that draws.
#[derive(Serialize)]
pub(crate) struct Drawn<'a> {
    account: &'a str,
    hand_overs: u64,
    copied_hand_overs: u64,
    #[serde(flatten)]
    report: Report<'a>,
}

fn shares(history: &History, end: &Snapshot) -> Vec<Shared> {
    let mut by_peer = BTreeMap::<_, BTreeMap<_, _>>::new();
    for buffer in end.live() {
        for share in history.shares(buffer, end.time) {
            by_peer
                .entry((&*share.peer, share.received))
                .or_default()
                .insert(buffer.born, buffer.bytes);
        }
    }
    let totals = by_peer.into_iter().map(|((peer, received), sizes)| Shared {
        peer: peer.into(),
        received,
        buffers: sizes.len() as u64,
        bytes: total(sizes.into_values()),
    });
    totals.collect()
}

impl<'a> Report<'a> {
    /// Sums `history` up, and searches it for findings.
    pub fn new(history: &'a History) -> Self {
        let end = history.at(history.end);
        let peak = (history.peak.time >= history.start).then(|| history.at(history.peak.time));
        let idle: Time = history.queues.idle().map(|gap| gap.end - gap.start).sum();
        let busy = history.queues.timed().map(|all| all.end - all.start - idle);
        let Verdicts { findings, caveat } = findings::find(history);
        Self {
            device: &history.source.device,
            backend: history.source.backend.as_deref(),
            budget: history.source.budget,
            events: history.events,
            clock: history.source.clock,
            duration: history.end,
            marks: history.tally.marks.into(),
            complete: history.complete,
            notes: history.notes(),
            live_buffers: end.live().count() as u64,
            live_bytes: end.level.live,
            allocated_bytes: total(end.live().map(|buffer| buffer.block.bytes)),
            pending_bytes: end.level.pending,
            cached_bytes: total(end.holes()),
            reserved_bytes: end.level.reserved,
            segments: end.segments.len() as u64,
            peak_live_bytes: history.peak.live,
            peak_reserved_bytes: history.peak_reserved,
            holders_at_peak: peak.map(|peak| peak.holders(HOLDERS_SHOWN)).unwrap_or_default(),
            longest_waits: findings::longest_waits(history, WAITS_SHOWN),
            shares: shares(history, &end),
            kernels: history.kernels.costs(),
            busy,
            idle: busy.and(Some(idle)),
            graphics: history.graphics.as_ref().map(|it| {
                let (account, report) = (&it.account, Self::new(&it.history));
                Box::new(Drawn {
                    account,
                    hand_overs: it.count,
                    copied_hand_overs: it.copied,
                    report,
                })
            }),
            outside: history.outside.as_ref().map(|outside| Outside {
                live_bytes: history.outside_bytes(Time::MAX),
                peak_live_bytes: outside.peak.live,
                holders_at_peak: outside
                    .at(outside.peak.time.max(outside.start))
                    .holders(HOLDERS_SHOWN),
            }),
            usage: history.usage_at(history.end),
            peak_usage: (history.usage.iter().map(|count| count.1))
                .max_by_key(|usage| (usage.driver_bytes, usage.wgpu_bytes))
                .unwrap_or_default(),
            caveats: caveat.into_iter().collect(),
            findings,
            history,
        }
    }

    fn write_totals(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.device)?;
        if let Some(backend) = self.backend {
            write!(f, " ({backend})")?;
        }
        let length = (self.clock == Clock::Nanoseconds).then(|| self.clock.length(self.duration));
        match (self.history.source.tool, length) {
            // Most of a snapshot's events here only state what it began with.
            (Tool::PyTorch, None) => {}
            (Tool::PyTorch, Some(length)) => write!(f, ": a history of {length}")?,
            (_, None) => write!(f, ": {}", count(self.events, "event"))?,
            (_, Some(length)) => write!(f, ": {} in {length}", count(self.events, "event"))?,
        }
        if let Some(budget) = self.budget {
            write!(f, ", budget {}", ByteSize(budget))?;
        }
        writeln!(f)?;
        self.notes.iter().try_for_each(|note| writeln!(f, "{note}"))?;

        let [live, pending, cached, reserved] =
            [self.live_bytes, self.pending_bytes, self.cached_bytes, self.reserved_bytes]
                .map(ByteSize);
        let (buffers, segments) =
            (count(self.live_buffers, "buffer"), count(self.segments, "segment"));
        writeln!(f, "\nAt the end   {live} live in {buffers}, {reserved} reserved in {segments}")?;
        writeln!(f, "             {cached} cached, {pending} awaiting fences")?;
        for Shared { peer, received, buffers, bytes } in &self.shares {
            let (size, buffers) = (ByteSize(*bytes), count(*buffers, "buffer"));
            let direction = if *received { "received from" } else { "lent to" };
            writeln!(f, "             {size} in {buffers} {direction} {peer}")?;
        }
        let [live, reserved] = [self.peak_live_bytes, self.peak_reserved_bytes].map(ByteSize);
        writeln!(f, "At the peak  {live} live, {reserved} reserved")?;
        self.holders_at_peak.iter().try_for_each(|holder| writeln!(f, "             {holder}"))?;
        if let Some(Outside { live_bytes, peak_live_bytes, holders_at_peak }) = &self.outside {
            let [live, peak] = [*live_bytes, *peak_live_bytes].map(ByteSize);
            writeln!(
                f,
                "Not Tenure's {live} at the end and {peak} at the peak, in the application's own textures and buffers"
            )?;
            for Holder { label, bytes, buffers, .. } in holders_at_peak {
                let label = label.as_ref().map(|label| format!(" {label:?}")).unwrap_or_default();
                writeln!(
                    f,
                    "             {} in {}{label}",
                    ByteSize(*bytes),
                    count(*buffers, "allocation")
                )?;
            }
        }
        self.peak_usage
            .describe()
            .iter()
            .try_for_each(|usage| writeln!(f, "At the most  {usage}"))?;
        if let Some(Drawn { account, hand_overs, copied_hand_overs, report }) =
            self.graphics.as_deref()
        {
            let (hand_overs, peak) =
                (count(*hand_overs, "hand-over"), ByteSize(report.peak_reserved_bytes));
            writeln!(f, "Drawing      {account}")?;
            writeln!(
                f,
                "             {hand_overs}, {copied_hand_overs} copied; Tenure's own peak there is {peak}"
            )?;
        }
        if self.history.source.tool == Tool::Vulkan {
            writeln!(f, "Presented    {}", count(self.marks, "frame"))?;
        }
        for (index, wait) in self.longest_waits.iter().enumerate() {
            let heading = if index == 0 { "Longest wait" } else { "" };
            let length = self.clock.length(wait.duration);
            writeln!(f, "{heading:12} {length} for {} at {}", wait.object, wait.site)?;
        }
        Ok(())
    }

    fn write_device_times(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((busy, idle)) = self.busy.zip(self.idle) else { return Ok(()) };
        let length = |time| self.clock.length(time);
        writeln!(f, "The device   {} busy, {} idle", length(busy), length(idle))?;
        if !self.kernels.is_empty() {
            writeln!(f, "\nLaunches     Total    Median     Worst  Kernel")?;
        }
        for KernelCost { name, launches, total, median, worst } in
            self.kernels.iter().take(KERNELS_SHOWN)
        {
            let [total, median, worst] =
                [total, median, worst].map(|it| it.map(length).unwrap_or_default());
            writeln!(f, "{launches:8} {total:>9} {median:>9} {worst:>9}  {name}")?;
        }
        match self.kernels.len().saturating_sub(KERNELS_SHOWN) {
            0 => Ok(()),
            rest => writeln!(f, "and {}; --json has all", count(rest as u64, "other kernel")),
        }
    }
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_totals(f)?;
        self.write_device_times(f)?;
        self.caveats.iter().try_for_each(|caveat| writeln!(f, "\n{caveat}"))?;
        if self.findings.is_empty() {
            let leak = if self.caveats.is_empty() { "leak, " } else { "" };
            return writeln!(f, "\nNo findings: no {leak}failed allocation, stall or slow path.");
        }
        for finding in &self.findings {
            let (account, moment) = (finding.account(self.history), finding.time());
            let moment = self.clock.moment(moment);
            writeln!(f, "\n{} at {} ({moment})", finding.title(), finding.site())?;
            writeln!(f, "  {}", account.headline)?;
            account.evidence.iter().try_for_each(|line| writeln!(f, "  {line}"))?;
            let has_own = finding.stack().iter().any(|frame| frame.own);
            let frames = finding.stack().iter().filter(|frame| frame.own || !has_own);
            frames.take(FRAMES_SHOWN).try_for_each(|frame| writeln!(f, "    in {frame}"))?;
            writeln!(f, "  To avoid it: {}.", account.remedy)?;
        }
        Ok(())
    }
}
