//! Moments, and how they are written.

use serde::Serialize;

/// A moment of a history. No two events share one: a tie moves the later event on by one.
pub type Time = u64;

/// The end of what has not ended.
pub const NEVER: Time = Time::MAX;

/// What a [`Time`] counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Clock {
    /// From the start of the trace.
    #[default]
    Nanoseconds,
    /// The source has an order and no times.
    Events,
}

impl Clock {
    /// Such as `t = 1.250 s` or `event 12`, which no one takes for a length.
    pub fn moment(self, time: Time) -> String {
        match self {
            Self::Nanoseconds => {
                format!("t = {}", self.tick(time, (time / 1000).clamp(1, 1_000_000)))
            }
            Self::Events => format!("event {time}"),
        }
    }

    /// Such as `1.3 s` or `12 events`.
    pub fn length(self, length: Time) -> String {
        match self {
            Self::Nanoseconds => self.tick(length, (length / 10).max(1)),
            Self::Events => super::count(length, "event"),
        }
    }

    /// `time` with just the digits that tell it from a time that is `step` away.
    pub fn tick(self, time: Time, step: Time) -> String {
        if self == Self::Events || time == 0 {
            return time.to_string();
        }
        let power = (time.ilog10() / 3).min(3);
        let decimals = (3 * power).saturating_sub(step.max(1).ilog10()) as usize;
        let unit = ["ns", "µs", "ms", "s"][power as usize];
        format!("{:.decimals$} {unit}", time as f64 / 1000f64.powi(power as i32))
    }
}
