//! PyTorch's CUDA memory snapshots: the allocator's state at one moment, and the events before it.

mod frames;
mod layout;
mod lives;
mod space;
mod story;

use super::data::Data;
use crate::{
    history::{History, Source, Tool},
    workload::Problem,
};

pub(super) fn read(data: Data, device: Option<u64>) -> Result<History, Problem> {
    let mut history = History::new(Source { tool: Tool::PyTorch, ..Source::default() });
    let snapshot = layout::extract(&data, device, &mut history)?;
    drop(data);
    Ok(story::tell(&snapshot, history))
}
