//! What the user is looking at. Every part reads and changes the same one.

use std::ops::Range;

use tenure_analysis::{
    findings::Finding,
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
    /// The title and call site of the finding whose evidence is shown.
    pub finding: Option<(&'static str, Text)>,
    /// A call site that goes at the bottom of the stack, where its growth shows.
    pub pinned: Option<Text>,
    pub filter: String,
    pub tab: Tab,
    /// The table is of kernels, and not of buffers.
    pub lists_kernels: bool,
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
        self.finding.as_ref().is_some_and(|on| (on.0, &on.1) == (finding.title(), finding.site()))
    }

    pub fn leave_finding(&mut self) {
        if self.pinned.take().is_some_and(|site| self.filter == *site) {
            self.filter.clear();
        }
        self.finding = None;
    }

    /// Turns every part to what shows `finding`.
    pub fn show_evidence(&mut self, history: &History, finding: &Finding) {
        self.leave_finding();
        self.finding = Some((finding.title(), finding.site().clone()));
        (self.selected, self.tab, self.lists_kernels) = (None, Tab::Timeline, false);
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
            Finding::Leak(leak) => {
                surround(leak.since, leak.time - leak.since);
                (self.stack, self.pinned) = (Stack::Site, Some(leak.site.clone()));
                self.filter = leak.site.to_string();
                self.selected = history.buffer(leak.since).map(|it| (it.generation, it.born));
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
