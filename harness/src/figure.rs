//! What is measured or counted.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a figure counts.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Unit {
    /// For one unit of work.
    Seconds,
    /// Of memory.
    Bytes,
    /// Of calls, allocations or failures.
    Count,
    /// Of a whole.
    Percent,
    /// Of two like figures.
    Ratio,
}

/// A median and its spread. What is counted has no spread.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Figure {
    pub(crate) median: f64,
    pub(crate) least: f64,
    pub(crate) most: f64,
    pub(crate) unit: Unit,
}

impl Figure {
    /// With no spread.
    pub fn exactly(value: f64, unit: Unit) -> Self {
        Self { median: value, least: value, most: value, unit }
    }

    /// For a round that did `divisor` times the units that it was timed for.
    pub fn divided_by(self, divisor: f64) -> Self {
        let [median, least, most] = [self.median, self.least, self.most].map(|it| it / divisor);
        Self { median, least, most, ..self }
    }

    /// An exact size.
    pub fn bytes(bytes: u64) -> Self {
        Self::exactly(bytes as f64, Unit::Bytes)
    }

    /// An exact number.
    pub fn count(count: u64) -> Self {
        Self::exactly(count as f64, Unit::Count)
    }

    pub(crate) fn of_rounds(seconds: &mut [f64]) -> Self {
        Self::of(seconds, Unit::Seconds)
    }

    /// There is at least one value.
    pub(crate) fn of(values: &mut [f64], unit: Unit) -> Self {
        values.sort_by(f64::total_cmp);
        let [least, median, most] = [0, values.len() / 2, values.len() - 1].map(|at| values[at]);
        Self { median, least, most, unit }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (step, name) = match (self.unit, self.median) {
            (Unit::Seconds, 1e-3..) => (1e-3, " ms"),
            (Unit::Seconds, 1e-6..) => (1e-6, " µs"),
            (Unit::Seconds, _) => (1e-9, " ns"),
            (Unit::Bytes, 1_048_576.0..) => (1_048_576.0, " MiB"),
            (Unit::Bytes, _) => (1.0, " B"),
            (Unit::Percent, _) => (1.0, "%"),
            (Unit::Count | Unit::Ratio, _) => (1.0, ""),
        };
        let [median, least, most] = [self.median, self.least, self.most].map(|value| value / step);
        let digits = match self.unit {
            Unit::Ratio => 3,
            _ if median >= 100.0 || median.fract() == 0.0 => 0,
            _ => 1 + usize::from(median < 10.0),
        };
        write!(f, "{median:.digits$}{name}")?;
        if least < most { write!(f, " ({least:.digits$}–{most:.digits$})") } else { Ok(()) }
    }
}
