//! A CSV file, run through the real pool over no memory. Ids become labels, and lines call sites.

use rustc_hash::FxHashMap;
use tenure_core::{Buffer, ByteSize, MemoryKind, Queue};

use super::null::{self, Call, Calls};
use crate::{
    history::{Block, Clock, History, Source, Tool, count, total},
    workload::{Action, FileError, Problem, Step, Workload},
};

struct Simulation {
    history: History,
    queue: Queue,
    calls: Calls,
    live: FxHashMap<u64, Buffer<u8>>,
}

pub(super) fn run(workload: &mut dyn Workload) -> Result<History, FileError> {
    let calls = Calls::default();
    let queue = null::open(&calls).map_err(Problem::Pool)?.queue();
    let device = "CSV file on a simulated pool".into();
    let history = History::new(Source {
        device,
        clock: Clock::Events,
        tool: Tool::Table,
        ..Source::default()
    });
    let mut simulation = Simulation { history, queue, calls, live: FxHashMap::default() };
    let cut = loop {
        match workload.next_step() {
            Ok(Some(step)) => simulation.take(step)?,
            Ok(None) => break None,
            Err(error) if workload.is_cut_off() && simulation.history.events > 0 => {
                break Some(error);
            }
            Err(error) => return Err(error),
        }
    };
    let Simulation { mut history, live, .. } = simulation;
    if let Some(error) = cut {
        history.note(format!("The file seems cut off, and its last row is left out ({error})."));
        return Ok(history);
    }
    workload.notes().iter().for_each(|note| history.note(format!("Note: {note}.")));
    if !live.is_empty() {
        let bytes = ByteSize(total(live.values().map(Buffer::len)));
        history.note(format!(
            "The file never frees {bytes} in {}.",
            count(live.len() as u64, "buffer")
        ));
    }
    history.finish();
    Ok(history)
}

impl Simulation {
    fn take(&mut self, Step { line, action }: Step) -> Result<(), FileError> {
        match action {
            Action::Allocate { buffer, bytes, kind, label } => {
                let block = self.place(buffer, bytes).map_err(|why| Problem::Pool(why).at(line))?;
                self.history.allocate(0, buffer, bytes, kind, block, format_args!("line {line}"));
                label.into_iter().for_each(|label| self.history.label(0, buffer, label));
            }
            Action::Free { buffer } => {
                self.live.remove(&buffer);
                self.history.free(0, buffer, &[], Some(&format!("line {line}")));
                self.follow_pool();
            }
            Action::Label { buffer, label } => self.history.label(0, buffer, label),
            Action::Mark { label } => self.history.mark(0, label),
        }
        Ok(())
    }

    fn place(&mut self, number: u64, bytes: u64) -> tenure_core::Result<Option<Block>> {
        let buffer = self.queue.unspecified::<u8>(bytes)?;
        self.queue.fill(&buffer, 0)?;
        self.live.insert(number, buffer);
        Ok(self.follow_pool())
    }

    /// Enters what the pool has done since the last time, and returns the block that was touched.
    fn follow_pool(&mut self) -> Option<Block> {
        let mut touched = None;
        for call in self.calls.lock().drain(..) {
            match call {
                Call::Reserve(memory) => self.history.reserve(0, memory, MemoryKind::Device),
                Call::Release(memory) => self.history.release(0, memory),
                Call::Touch(block) => touched = Some(block),
            }
        }
        touched
    }
}
