//! Files read as a sequence of allocations and frees: Tenure traces, and two forms of CSV.

mod csv;
mod error;
mod ledger;
mod source;
mod trace;
mod utf16;
mod wrapping;

use std::{io::Read, sync::Arc};

pub use error::{FileError, printable_path};
pub(crate) use error::{Problem, of_trace};
pub(crate) use source::{Content, Source};
use tenure_core::MemoryKind;

/// One thing that a file asks for, and the line that asks.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// From 1.
    pub line: u64,
    /// What it asks for.
    pub action: Action,
}

/// A `buffer` is numbered from 0 in the order of allocation, and is live when it is named.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Make a buffer.
    Allocate {
        /// The next number.
        buffer: u64,
        /// Its size.
        bytes: u64,
        /// The memory that it is in.
        kind: MemoryKind,
        /// Its name, if the file gives one at once.
        label: Option<Arc<str>>,
    },
    /// Free a buffer.
    Free {
        /// Its number.
        buffer: u64,
    },
    /// Name a buffer.
    Label {
        /// Its number.
        buffer: u64,
        /// Its new name.
        label: Arc<str>,
    },
    /// Mark a step of the program.
    Mark {
        /// The step's name.
        label: Arc<str>,
    },
}

/// A file's steps, checked as they are read.
pub trait Workload {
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

/// Reads the header of whichever form `input` holds.
pub fn open<'a>(input: impl Read + 'a) -> Result<Box<dyn Workload + 'a>, FileError> {
    Source::new(input).and_then(of_source)
}

pub(crate) fn of_source<'a>(source: Source<'a>) -> Result<Box<dyn Workload + 'a>, FileError> {
    match source.content {
        Content::Trace => Ok(Box::new(trace::Allocations::new(source.input)?)),
        Content::Table => csv::open(source.input),
        Content::Pickle | Content::Json => Err(Problem::NotReplayable.into()),
    }
}

#[cfg(test)]
mod tests;
