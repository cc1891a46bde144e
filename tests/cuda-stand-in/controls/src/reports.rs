//! What the stand-in tells a test.

use std::collections::BTreeMap;

/// Numbers by name. Zeros are left out, so two are equal when they count the same things.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts(BTreeMap<String, u64>);

impl Counts {
    pub(crate) fn parse(report: &str) -> Self {
        let pairs = report.lines().map(|line| {
            let (name, count) = line.split_once(' ').expect("a name and a count");
            (name.to_owned(), count.parse().expect("a count"))
        });
        Self(pairs.filter(|&(_, count)| count > 0).collect())
    }

    /// The count of one name.
    pub fn of(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    /// The sum over all names.
    pub fn total(&self) -> u64 {
        self.0.values().sum()
    }

    /// Each name with its count, in alphabetical order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().map(|(name, &count)| (name.as_str(), count))
    }

    /// By how much each count has risen.
    pub fn since(&self, earlier: &Self) -> Self {
        let rises =
            self.iter().map(|(name, count)| (name.into(), count.saturating_sub(earlier.of(name))));
        Self(rises.filter(|&(_, rise)| rise > 0).collect())
    }
}

/// A broken rule.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Objection {
    /// Which kind of rule.
    pub offence: Offence,
    /// The calls, streams and memory involved.
    pub message: String,
}

/// The kinds of rule that the stand-in enforces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Offence {
    /// Two accesses to the same bytes, one a write, with nothing to order them.
    Race,
    /// Memory or a module was released before the work that uses it was waited for.
    InFlight,
    /// The host changed pinned bytes that a copy was using.
    HostWrite,
    /// An address that is freed, out of bounds, misaligned or of the wrong kind.
    BadAddress,
    /// A handle that was destroyed or never existed.
    BadHandle,
    /// A stream, event, function or memory was used from a context that has no right to it.
    WrongContext,
    /// Something outlived its context or the process.
    Leak,
    /// Anything else whose effect is undefined.
    Misuse,
    /// Something that a real driver offers and the stand-in does not.
    Unsupported,
}

impl Objection {
    pub(crate) fn parse(line: &str) -> Self {
        use Offence::*;
        let (name, message) = line.split_once(' ').expect("an offence and a message");
        let all = [
            Race,
            InFlight,
            HostWrite,
            BadAddress,
            BadHandle,
            WrongContext,
            Leak,
            Misuse,
            Unsupported,
        ];
        let offence = all.into_iter().find(|offence| format!("{offence:?}") == name);
        Self { offence: offence.expect("a known offence"), message: message.into() }
    }
}
