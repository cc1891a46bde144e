//! The answers to "why?": plain functions from a history to data.

#[cfg(test)]
mod corpus;
mod growth;
mod kin;
mod leak;
mod loops;
mod out_of_memory;
mod rhythm;
mod slow_path;
mod stall;
mod steps;
#[cfg(test)]
mod tests;
mod turn;
mod wait;

pub use leak::Leak;
pub use out_of_memory::OutOfMemory;
use serde::Serialize;
pub use slow_path::SlowPath;
pub use stall::Stall;
pub(crate) use wait::longest_waits;
pub use wait::{Wait, Work};

use self::steps::Steps;
use crate::history::{Frame, History, Text, Time, Tool};

/// Of each kind, only the worst so many are told.
const MOST_OF_A_KIND: usize = 20;

/// Something that is wrong with a program.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Finding {
    /// An allocation failed.
    OutOfMemory(OutOfMemory),
    /// Memory grows from step to step.
    Leak(Leak),
    /// A wait broke the rhythm of the run.
    Stall(Stall),
    /// A call worked by a detour.
    SlowPath(SlowPath),
}

/// A finding in words.
pub struct Account {
    /// What happened, in one sentence.
    pub headline: String,
    /// The sentences that bear it out.
    pub evidence: Vec<String>,
    /// To follow "To avoid it:".
    pub remedy: &'static str,
}

/// What was found, and what could not be told.
#[derive(Default)]
pub struct Verdicts {
    /// The gravest first.
    pub findings: Vec<Finding>,
    /// Why no leak could have been found.
    pub caveat: Option<&'static str>,
}

/// Searches all of `history`.
pub fn find(history: &History) -> Verdicts {
    fn worst<T>(found: Vec<T>, kind: fn(T) -> Finding) -> impl Iterator<Item = Finding> {
        found.into_iter().take(MOST_OF_A_KIND).map(kind)
    }
    let (phases, mut leaks) = (Steps::of(history), Vec::<Leak>::new());
    for steps in &phases {
        let histories = [history].into_iter().chain(history.outside.as_deref());
        let mut found: Vec<_> = histories.flat_map(|history| leak::find(history, steps)).collect();
        found.retain(|new| {
            !leaks.iter().any(|known| (&known.site, &known.stack) == (&new.site, &new.stack))
        });
        leaks.extend(found);
    }
    leaks.sort_by_key(|leak| (std::cmp::Reverse(leak.bytes), leak.since));
    let findings = worst(out_of_memory::find(history), Finding::OutOfMemory)
        .chain(worst(leaks, Finding::Leak))
        .chain(worst(stall::find(history), Finding::Stall))
        .chain(worst(slow_path::find(history), Finding::SlowPath));
    let caveat = match history.source.tool {
        _ if !phases.is_empty() => None,
        Tool::Tenure => Some(
            "The run is too short to tell whether it leaks. That takes six steps, with a `Device::mark` in each.",
        ),
        Tool::PyTorch => Some(
            "The history is too short to tell whether it leaks. Record six steps or more, with \
             `torch.cuda.memory._record_memory_history`.",
        ),
        Tool::Vulkan => Some(
            "The run is too short to tell whether it leaks. That takes six frames, or turns of a loop.",
        ),
        Tool::Table | Tool::Wgpu => None,
    };
    Verdicts { findings: findings.collect(), caveat }
}

impl Finding {
    /// The name of its kind.
    pub fn title(&self) -> &'static str {
        match self {
            Self::OutOfMemory(_) => "Out of memory",
            Self::Leak(_) => "Leak",
            Self::Stall(_) => "Stall",
            Self::SlowPath(_) => "Slow path",
        }
    }

    /// Whether it may be only a small cache that is filling, which a running program will soon show.
    pub fn is_premature(&self) -> bool {
        const LEAST_STEPS: u64 = 16;
        matches!(self, Self::Leak(leak) if leak.steps < LEAST_STEPS)
    }

    /// The call to blame.
    pub fn site(&self) -> &Text {
        match self {
            Self::OutOfMemory(found) => &found.site,
            Self::Leak(found) => &found.site,
            Self::Stall(found) => &found.longest.site,
            Self::SlowPath(found) => &found.site,
        }
    }

    /// The calls that led there, the innermost first. Empty if they were not recorded.
    pub fn stack(&self) -> &[Frame] {
        match self {
            Self::OutOfMemory(found) => &found.stack,
            Self::Leak(found) => &found.stack,
            Self::Stall(found) => &found.longest.stack,
            Self::SlowPath(found) => &found.stack,
        }
    }

    /// The moment that shows it best.
    pub fn time(&self) -> Time {
        match self {
            Self::OutOfMemory(found) => found.time,
            Self::Leak(found) => found.time,
            Self::Stall(found) => found.longest.time,
            Self::SlowPath(found) => found.time,
        }
    }

    /// Puts it in words. `history` is the one that it was found in.
    pub fn account(&self, history: &History) -> Account {
        match self {
            Self::OutOfMemory(found) => found.account(history.source.tool),
            Self::Leak(found) => found.account(history),
            Self::Stall(found) => found.account(history.source.clock),
            Self::SlowPath(found) => found.account(),
        }
    }
}
