//! Any file that Tenure reads, opened as a [`History`]. Nothing here needs a thread.

mod data;
mod null;
mod table;
mod torch;

use std::{fs::File, io::Read, path::Path};

pub(crate) use data::DataFault;

use self::data::{Data, MAX_FILE_BYTES};

use crate::{
    history::History,
    workload::{self, Content, FileError, Problem, Source},
};

/// What was made of a file.
pub struct Imported {
    /// The run that it records.
    pub history: History,
    /// Whether the file holds the whole of a run, so that what is live at its end is never freed.
    pub is_whole_run: bool,
}

/// Opens a Tenure trace, a CSV file or a PyTorch snapshot, whatever it is called. Of a snapshot
/// it takes `device`, or else the one with the most memory.
pub fn open(path: &Path, device: Option<u64>) -> Result<Imported, FileError> {
    let file = File::open(path).map_err(|error| FileError::from(error).in_file(path))?;
    let bytes = file.metadata().map_or(0, |metadata| metadata.len());
    read_sized(file, bytes, device).map_err(|error| error.in_file(path))
}

/// Like [`open`], for bytes from anywhere. `name` is for messages.
pub fn read(name: &Path, input: impl Read, device: Option<u64>) -> Result<Imported, FileError> {
    read_sized(input, 0, device).map_err(|error| error.in_file(name))
}

/// `input` is known to have at least `bytes`.
fn read_sized(input: impl Read, bytes: u64, device: Option<u64>) -> Result<Imported, FileError> {
    let source = Source::new(input)?;
    let content = source.content;
    let history = match content {
        Content::Trace | Content::Table if device.is_some() => {
            return Err(Problem::OneDevice.into());
        }
        Content::Trace => History::read(source.input).map_err(workload::of_trace)?,
        Content::Table => table::run(&mut *workload::of_source(source)?)?,
        _ if bytes > MAX_FILE_BYTES => return Err(Problem::from(DataFault::TooLarge).into()),
        Content::Pickle => torch::read(Data::of_pickle(source.input)?, device)?,
        Content::Json => torch::read(Data::of_json(source.input)?, device)?,
    };
    Ok(Imported { is_whole_run: content == Content::Table && history.complete, history })
}

#[cfg(test)]
mod tests;
