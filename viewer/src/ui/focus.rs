//! What the user is looking at. Every part reads and changes the same one.

use std::{ops::Range, sync::Arc};

use tenure_analysis::{
    findings::Finding,
    groups::By,
    history::{Buffer, Clock, History, Text, Time},
};

/// How much of a running program is shown at first.
const LIVE_LENGTH: Time = 12_000_000_000;
const SHORTEST: Time = 10;

#[derive(Clone, Default, PartialEq)]
pub struct Focus {
    /// The moment that is shown; `None` follows the end.
    pub cursor: Option<Time>,
    /// The end of the times in sight; `None` follows the end.
    right: Option<Time>,
    /// Their length; `None` shows all.
    length: Option<Time>,
    pub stack: Stack,
    /// A buffer's generation, and when it was made.
    pub selected: Option<(u64, Time)>,
    /// The finding whose evidence is shown.
    finding: Option<Identity>,
    /// The moment of a leak's evidence, and when each of its buffers was made.
    pub leaked: Option<(Time, Arc<[Time]>)>,
    /// A call site that goes at the bottom of the stack, where its growth shows.
    pub pinned: Option<Text>,
    pub filter: String,
    pub tab: Tab,
    pub listing: Listing,
    /// What the rows of the table sum up, unless they are single buffers.
    pub grouping: Option<By>,
}

/// A finding's title and call site, and for a leak when it began, since one site may have several.
type Identity = (&'static str, Text, Option<Time>);

fn identity(finding: &Finding) -> Identity {
    let since = if let Finding::Leak(leak) = finding { Some(leak.since) } else { None };
    (finding.title(), finding.site().clone(), since)
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Listing {
    #[default]
    Buffers,
    Flame,
    Comparison,
    Kernels,
    Outside,
}

/// What divides the live bytes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Stack {
    #[default]
    Label,
    Site,
    Nothing,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Tab {
    #[default]
    Timeline,
    Map,
    Buffers,
    Findings,
}

impl Focus {
    /// A running program opens at its present, and a file at its peak.
    pub fn opening(history: &History, is_live: bool) -> Self {
        let peaks_early = !is_live && history.levels.at(history.end).live < history.peak.live;
        let by_label = is_live || !history.labels.is_empty();
        Self {
            cursor: peaks_early.then_some(history.peak.time),
            length: is_live.then_some(LIVE_LENGTH),
            stack: if by_label { Stack::Label } else { Stack::Site },
            ..Self::default()
        }
    }

    /// The times in sight. Never empty.
    pub fn times(&self, history: &History) -> Range<Time> {
        let all = (history.end - history.start).max(1);
        let length = self.length.map_or(all, |length| length.min(all));
        let right = self.right.map_or(history.end, |right| right.min(history.end));
        let left = right.saturating_sub(length).max(history.start);
        left..left + length
    }

    /// Stops following, and shows the moment `time`.
    pub fn scrub(&mut self, history: &History, time: Time) {
        let (times, time) = (self.times(history), time.clamp(history.start, history.end));
        self.cursor = Some(time);
        let length = times.end - times.start;
        let in_sight = (times.start..=times.end).contains(&time);
        self.look(if in_sight { times.start } else { time.saturating_sub(length / 2) }, length);
    }

    pub fn follow(&mut self) {
        (self.cursor, self.right) = (None, None);
        self.length = self.length.map(|length| length.max(LIVE_LENGTH));
        self.leave_finding();
    }

    pub fn fit(&mut self) {
        (self.right, self.length) = (None, None);
    }

    /// Magnifies by `factor` around `anchor`, or around the present while following it.
    pub fn zoom(&mut self, history: &History, is_live: bool, anchor: Time, factor: f64) {
        let times = self.times(history);
        let length = (((times.end - times.start) as f64 / factor).round() as Time).max(SHORTEST);
        if is_live && self.cursor.is_none() {
            return self.length = Some(length);
        }
        let anchor = anchor.clamp(times.start, times.end);
        let before = ((anchor - times.start) as f64 / factor) as Time;
        self.look(anchor.saturating_sub(before), length);
    }

    /// Moves by a share of what is in sight.
    pub fn pan(&mut self, history: &History, share: f64) {
        let times = self.times(history);
        let length = times.end - times.start;
        self.cursor.get_or_insert(history.end);
        self.look(times.start.saturating_add_signed((length as f64 * share) as i64), length);
    }

    pub fn select(&mut self, buffer: &Buffer) {
        self.selected = Some((buffer.generation, buffer.born));
    }

    pub fn is_on(&self, finding: &Finding) -> bool {
        self.finding == Some(identity(finding))
    }

    pub fn leave_finding(&mut self) {
        if self.pinned.take().is_some_and(|site| self.filter == *site) {
            self.filter.clear();
        }
        (self.finding, self.leaked) = (None, None);
    }

    /// Turns every part to what shows `finding`.
    pub fn show_evidence(&mut self, history: &History, finding: &Finding) {
        self.leave_finding();
        self.finding = Some(identity(finding));
        (self.selected, self.tab, self.listing) = (None, Tab::Timeline, Listing::Buffers);
        self.filter.clear();
        let time = finding.time();
        self.cursor = Some(time);
        let mut surround = |start: Time, length: Time| {
            self.look(start.saturating_sub(length / 2), length.saturating_mul(2).max(SHORTEST));
        };
        // Enough to see a few steps on each side.
        let nearby = match history.source.clock {
            Clock::Nanoseconds => (history.end / 8).min(LIVE_LENGTH / 8),
            Clock::Events => history.end / 8,
        };
        match finding {
            Finding::Leak(leak) if leak.outside => {
                surround(leak.since, leak.time - leak.since);
                self.listing = Listing::Outside;
            }
            Finding::Leak(leak) => {
                surround(leak.since, leak.time - leak.since);
                (self.stack, self.pinned) = (Stack::Site, Some(leak.site.clone()));
                self.filter = leak.site.to_string();
                self.leaked = Some((leak.time, leak.members.as_slice().into()));
                let oldest = leak.members.first().and_then(|born| history.buffer(*born));
                self.selected = oldest.map(|it| (it.generation, it.born));
            }
            Finding::OutOfMemory(_) => {
                surround(time.saturating_sub(nearby / 2), nearby);
                self.tab = Tab::Map;
            }
            Finding::Stall(stall) => surround(time, stall.longest.duration),
            Finding::SlowPath(_) => {
                surround(time.saturating_sub(nearby / 2), nearby);
                // The detour is noted just before the work that takes it.
                let queues = history.queues.all.iter();
                let next = queues.flat_map(|queue| {
                    queue.work[queue.work.partition_point(|work| work.time < time)..].first()
                });
                let next = next.filter(|work| work.site == *finding.site()).map(|work| work.time);
                if let Some(submitted) = next.min() {
                    self.select_touched(history, submitted);
                }
            }
        }
    }

    /// Selects the last buffer that the work submitted at `time` uses, which is usually its output.
    pub fn select_touched(&mut self, history: &History, time: Time) {
        let touched = history.touched_at(time).last();
        if let Some(buffer) = touched.and_then(|touch| history.buffer(touch.buffer)) {
            self.select(buffer);
        }
    }

    fn look(&mut self, left: Time, length: Time) {
        (self.right, self.length) = (Some(left.saturating_add(length)), Some(length));
    }
}
