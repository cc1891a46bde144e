//! Files read as a sequence of allocations and frees: Tenure traces, and two forms of CSV.

mod csv;
mod error;
mod ledger;
mod source;
mod trace;
mod utf16;

use std::sync::Arc;

pub(crate) use error::{FileError, Problem, of_trace, printable};
pub(crate) use source::{Content, Source};
use tenure::MemoryKind;

/// One thing that a file asks for, and the line that asks.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Step {
    pub line: u64,
    pub action: Action,
}

/// A `buffer` is numbered from 0 in the order of allocation, and is live when it is named.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Action {
    Allocate { buffer: u64, bytes: u64, kind: MemoryKind, label: Option<Arc<str>> },
    Free { buffer: u64 },
    Label { buffer: u64, label: Arc<str> },
    Mark { label: Arc<str> },
}

/// A file's steps, checked as they are read.
pub(crate) trait Workload {
    /// The next step, or `None` at the end.
    fn next_step(&mut self) -> Result<Option<Step>, FileError>;

    /// How far along it is, from 0 to 1, if the share of the file that was read does not tell.
    fn progress(&self) -> Option<f64> {
        None
    }

    /// After the last step or an error: whether the file stops short of its end.
    fn is_cut_off(&self) -> bool {
        false
    }

    /// After the last step: what the user should know about how the file was read.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Reads the header of whichever form `source` holds.
pub(crate) fn open<'a>(source: Source<'a>) -> Result<Box<dyn Workload + 'a>, FileError> {
    match source.content {
        Content::Trace => Ok(Box::new(trace::Allocations::new(source.input)?)),
        Content::Table => csv::open(source.input),
        Content::Pickle => Err(Problem::NotReplayable.into()),
    }
}

#[cfg(test)]
mod tests;
