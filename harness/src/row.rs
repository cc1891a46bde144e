//! Tenure's figure beside a peer's, and what it aims for.

use serde::{Deserialize, Serialize};

use crate::{Figure, Unit};

/// What Tenure's figure should be.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Target {
    /// At least this many times the peer's speed.
    Speed(f64),
    /// At most this many times the peer's figure.
    Within(f64),
    /// Less than the peer's figure.
    Below,
    /// No more than this, in the figure's unit.
    AtMost(f64),
    /// No less than this, in the figure's unit.
    AtLeast(f64),
}

/// One line of results.
#[derive(Clone, Serialize, Deserialize)]
pub struct Row {
    pub(crate) work: String,
    pub(crate) ours: Figure,
    pub(crate) peer: Option<(String, Figure)>,
    /// Tenure's figure over the peer's, if the row sums up several processes.
    pub(crate) costs: Option<Figure>,
    pub(crate) target: Option<Target>,
    pub(crate) bytes: Option<u64>,
    pub(crate) extra_host_bytes: Option<u64>,
}

impl Row {
    /// With no peer and no target.
    pub fn new(work: impl Into<String>, ours: Figure) -> Self {
        Self {
            work: work.into(),
            ours,
            peer: None,
            costs: None,
            target: None,
            bytes: None,
            extra_host_bytes: None,
        }
    }

    /// One row for the same work in several processes. Each figure is the median of theirs, with their
    /// range, and the peer has the name that it has in the process with the median ratio.
    pub fn across(mut rows: Vec<Self>) -> Option<Self> {
        rows.sort_by(|a, b| a.cost().unwrap_or(0.0).total_cmp(&b.cost().unwrap_or(0.0)));
        let middle = rows.get(rows.len() / 2)?.clone();
        let spread = |value: fn(&Self) -> Option<f64>, unit| {
            Some(Figure::of(&mut rows.iter().map(value).collect::<Option<Vec<_>>>()?, unit))
        };
        let theirs = spread(|row| Some(row.peer.as_ref()?.1.median), middle.ours.unit);
        Some(Self {
            ours: spread(|row| Some(row.ours.median), middle.ours.unit)?,
            peer: middle.peer.map(|(name, _)| name).zip(theirs),
            costs: spread(Self::cost, Unit::Ratio),
            ..middle
        })
    }

    /// Adds the peer.
    pub fn beside(self, peer: impl Into<String>, theirs: Figure) -> Self {
        Self { peer: Some((peer.into(), theirs)), ..self }
    }

    /// Adds the target.
    pub fn aiming_for(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }

    /// States the bytes that one unit of a transfer moves.
    pub fn moving(self, bytes: u64) -> Self {
        Self { bytes: Some(bytes), ..self }
    }

    /// States how far the work raised the process's memory, if that is known.
    pub fn raising_host_memory(self, extra_host_bytes: Option<u64>) -> Self {
        Self { extra_host_bytes, ..self }
    }

    /// The peer's figure over Tenure's.
    pub(crate) fn speed(&self) -> Option<f64> {
        let (_, theirs) = self.peer.as_ref()?;
        Some(self.costs.map_or(theirs.median / self.ours.median, |costs| 1.0 / costs.median))
    }

    /// Tenure's figure over the peer's.
    pub(crate) fn cost(&self) -> Option<f64> {
        let (_, theirs) = self.peer.as_ref()?;
        (theirs.median > 0.0)
            .then(|| self.costs.map_or(self.ours.median / theirs.median, |it| it.median))
    }

    pub(crate) fn is_met(&self) -> Option<bool> {
        Some(match self.target? {
            Target::Speed(times) => self.speed()? >= times,
            Target::Within(times) => self.cost()? <= times,
            Target::Below => self.cost()? < 1.0,
            Target::AtMost(most) => self.ours.median <= most,
            Target::AtLeast(least) => self.ours.median >= least,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ratios_are_taken_within_each_process() {
        let rows = [(10, 5), (1, 2), (4, 1)].map(|(ours, theirs)| {
            Row::new("work", Figure::count(ours)).beside(ours.to_string(), Figure::count(theirs))
        });
        let row = Row::across(rows.into()).unwrap();
        assert_eq!(
            [row.ours, row.costs.unwrap()].map(|it| it.to_string()),
            ["4 (1–10)", "2.000 (0.500–4.000)"]
        );
        assert_eq!((row.speed(), &*row.peer.unwrap().0), (Some(0.5), "10"));
    }

    #[test]
    fn a_target_is_met_at_its_bound_and_missed_beyond_it() {
        let is_met = |target| {
            let row = Row::new("work", Figure::count(2)).beside("peer", Figure::count(8));
            row.aiming_for(target).is_met().unwrap()
        };
        for [bound, beyond] in [
            [4.0, 4.1].map(Target::Speed),
            [0.25, 0.24].map(Target::Within),
            [2.0, 1.9].map(Target::AtMost),
            [2.0, 2.1].map(Target::AtLeast),
        ] {
            assert_eq!([is_met(bound), is_met(beyond)], [true, false]);
        }
    }
}
