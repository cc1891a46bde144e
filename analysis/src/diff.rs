//! What has changed between two moments, of one run or of two.

use std::{cmp::Reverse, collections::BTreeMap, fmt, str::FromStr};

use serde::Serialize;
use tenure_core::ByteSize;

use crate::{
    groups::{By, Group},
    history::{Clock, History, Snapshot, Time, Tool, count},
};

const CHANGES_SHOWN: usize = 20;

/// A way to name a moment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    /// `start`
    Start,
    /// `peak`: the first with the most live bytes.
    Peak,
    /// `end`
    End,
    /// `mark:N`, from 1.
    Mark(usize),
    /// `1.5s` or `250ms`.
    Seconds(f64),
    /// `event:N`, in a file that has no times.
    Event(u64),
}

/// One of the two moments, with no more of its history.
#[derive(Clone, Debug, Serialize)]
pub struct Side {
    /// Which it is, in words.
    pub title: String,
    time: Time,
    /// The sizes of its live buffers, summed.
    pub live_bytes: u64,
    live_buffers: u64,
    reserved_bytes: u64,
    /// In the order of [`By::ALL`].
    #[serde(skip)]
    groups: [Vec<Group>; 3],
}

/// It displays as text, and serialises as JSON.
#[derive(Serialize)]
pub struct Diff<'a> {
    before: &'a Side,
    after: &'a Side,
    by: By,
    /// Of the live bytes.
    pub growth_bytes: i128,
    /// The groups that differ, by how much they have grown.
    pub changes: Vec<Change>,
}

/// How one group differs.
#[derive(Clone, Debug, Default, Serialize)]
#[allow(missing_docs, reason = "they are as in `Group`, before and after")]
pub struct Change {
    pub name: String,
    #[serde(skip)]
    pub is_place: bool,
    pub growth_bytes: i128,
    pub before_bytes: u64,
    pub after_bytes: u64,
    pub before_buffers: u64,
    pub after_buffers: u64,
}

impl Moment {
    /// A snapshot is taken at the moment of interest, but a program that has ended has freed all.
    pub fn suiting(history: &History) -> Self {
        if history.source.tool == Tool::PyTorch { Self::End } else { Self::Peak }
    }

    /// # Errors
    /// Why `history` has no such moment.
    pub fn time_in(self, history: &History) -> Result<Time, String> {
        let clock = history.source.clock;
        let time = match (self, clock) {
            (Self::Start, _) => history.start,
            (Self::Peak, _) => history.peak.time.max(history.start),
            (Self::End, _) => history.end,
            (Self::Mark(number), _) => {
                let mark = number.checked_sub(1).and_then(|index| history.marks.get(index));
                let marks = count(history.marks.len() as u64, "mark");
                mark.ok_or_else(|| format!("it has {marks}, so no mark {number}"))?.0
            }
            (Self::Seconds(seconds), Clock::Nanoseconds) => (seconds * 1e9) as Time,
            (Self::Event(number), Clock::Events) => number,
            (Self::Seconds(_), _) => return Err("it has no times; write `event:N`".into()),
            (Self::Event(_), _) => {
                return Err("its moments are times; write one such as `1.5s`".into());
            }
        };
        if time > history.end {
            return Err(format!("it ends at {}", clock.moment(history.end)));
        }
        Ok(time.max(history.start))
    }
}

impl FromStr for Moment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let seconds = |(unit, each): (&str, f64)| {
            let number = text.strip_suffix(unit)?.trim().parse::<f64>().ok()?;
            (number >= 0.0).then_some(Self::Seconds(number * each))
        };
        let moment = match text.split_once(':').unwrap_or((text, "")) {
            ("start", "") => Some(Self::Start),
            ("peak", "") => Some(Self::Peak),
            ("end", "") => Some(Self::End),
            ("mark", number) => number.parse().ok().map(Self::Mark),
            ("event", number) => number.parse().ok().map(Self::Event),
            _ => [("ms", 1e-3), ("s", 1.0)].into_iter().find_map(seconds),
        };
        moment.ok_or("write start, peak, end, mark:N, event:N, or a time such as 1.5s or 250ms")
    }
}

impl Side {
    /// `run` names the history in the title, unless it is empty.
    pub fn new(run: &str, history: &History, snapshot: &Snapshot) -> Self {
        let moment = match snapshot.time {
            time if time == history.end && history.complete => "its end".into(),
            time if time == history.peak.time => {
                format!("its peak ({})", history.source.clock.moment(time))
            }
            time => history.source.clock.moment(time),
        };
        Self {
            title: format!("{} at {moment}", if run.is_empty() { "this run" } else { run }),
            time: snapshot.time,
            live_bytes: snapshot.level.live,
            live_buffers: snapshot.live().count() as u64,
            reserved_bytes: snapshot.level.reserved,
            groups: By::ALL.map(|(by, _)| by.group(history, snapshot.portions())),
        }
    }
}

impl<'a> Diff<'a> {
    /// Matches groups by their names.
    pub fn new(before: &'a Side, after: &'a Side, by: By) -> Self {
        let mut changes = BTreeMap::<&str, Change>::new();
        for (side, is_after) in [(before, false), (after, true)] {
            for group in &side.groups[by as usize] {
                let change = changes.entry(&group.name).or_default();
                let (bytes, buffers) = match is_after {
                    false => (&mut change.before_bytes, &mut change.before_buffers),
                    true => (&mut change.after_bytes, &mut change.after_buffers),
                };
                (*bytes, *buffers) = (bytes.saturating_add(group.bytes), *buffers + group.buffers);
                change.is_place = group.is_place;
            }
        }
        let changes = changes.into_iter().map(|(name, change)| Change {
            name: name.into(),
            growth_bytes: i128::from(change.after_bytes) - i128::from(change.before_bytes),
            ..change
        });
        let differs = |it: &Change| it.growth_bytes != 0 || it.before_buffers != it.after_buffers;
        let mut changes: Vec<_> = changes.filter(differs).collect();
        changes.sort_by_key(|change| Reverse(change.growth_bytes));
        let growth_bytes = i128::from(after.live_bytes) - i128::from(before.live_bytes);
        Self { before, after, by, growth_bytes, changes }
    }
}

/// Such as `+4 KiB` or `-1 MiB`.
pub fn signed(bytes: i128) -> String {
    let sign = ["-", "", "+"][(bytes.signum() + 1) as usize];
    format!("{sign}{}", ByteSize(bytes.unsigned_abs().try_into().unwrap_or(u64::MAX)))
}

impl fmt::Display for Diff<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (heading, side) in [("Before", self.before), ("After", self.after)] {
            let [live, reserved] = [side.live_bytes, side.reserved_bytes].map(ByteSize);
            let buffers = count(side.live_buffers, "buffer");
            writeln!(
                f,
                "{heading:7} {}: {live} live in {buffers}, {reserved} reserved",
                side.title
            )?;
        }
        writeln!(f, "Growth  {}\n", signed(self.growth_bytes))?;
        if self.changes.is_empty() {
            return writeln!(f, "Nothing differs.");
        }
        let mut largest: Vec<_> = self.changes.iter().collect();
        largest.sort_by_key(|change| Reverse(change.growth_bytes.abs()));
        largest.truncate(CHANGES_SHOWN);
        largest.sort_by_key(|change| Reverse(change.growth_bytes));
        writeln!(
            f,
            "     Growth      Before       After  Buffers  By {}",
            By::ALL[self.by as usize].1
        )?;
        for change in largest {
            let [before, after] =
                [change.before_bytes, change.after_bytes].map(|it| ByteSize(it).to_string());
            let buffers = i128::from(change.after_buffers) - i128::from(change.before_buffers);
            let growth = signed(change.growth_bytes);
            writeln!(f, "{growth:>11} {before:>11} {after:>11} {buffers:>+8}  {}", change.name)?;
        }
        match self.changes.len().saturating_sub(CHANGES_SHOWN) {
            0 => Ok(()),
            rest => writeln!(f, "and {}; --json has all", count(rest as u64, "smaller change")),
        }
    }
}
