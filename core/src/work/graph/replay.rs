//! A graph, and its submission.

use std::{ops::Range, sync::Arc};

use crate::{
    backend::{CommandList, Fence, Object, Workgroups},
    ordering::device::Anchor,
    values::{Caller, Result},
    work::{
        kernel::Compiled,
        queue::QueueCore,
        step::{Action, Fixed, Intent, Replay, Step, Use},
    },
};

pub(crate) struct GraphCore {
    pub label: Option<Arc<str>>,
    /// At most one, unless the host has to read the counts of a launch.
    pub(super) parts: Vec<Part>,
    /// Keeps other replays off the temporaries between two parts.
    pub(super) turn: crate::foreign::Turn,
    pub(super) buffers: Vec<Fixed>,
    /// All that it does to each of the buffers.
    pub(super) accesses: Vec<(usize, Range<u64>, Intent)>,
    pub temporary_bytes: u64,
    // Last, so that what the backend has made goes while its driver is open.
    pub(super) device: Anchor,
}

pub(super) struct Part {
    pub commands: CommandList,
    pub prepared: Option<Object>,
    pub launches: Vec<(Arc<str>, u64)>,
    /// The kernel, if it is one launch whose counts the host has to read.
    pub sized_on_host: Option<Arc<Compiled>>,
}

impl GraphCore {
    pub fn launches(&self) -> u64 {
        self.parts.iter().flat_map(|part| &part.launches).map(|(_, count)| count).sum()
    }

    pub(super) fn check_unmoved(&self) -> Result<()> {
        self.buffers.iter().try_for_each(|Fixed { whole, resizes }| {
            whole.allocation.check_unmoved(&whole.allocation.state.lock(), *resizes)
        })
    }

    fn replay_of<'a>(&'a self, part: &'a Part) -> Replay<'a> {
        let Part { commands, prepared, launches, .. } = part;
        let (label, prepared) = (self.label.as_ref(), prepared.as_ref());
        Replay { label, commands, prepared, launches, buffers: &self.buffers }
    }
}

impl QueueCore {
    pub fn replay(&self, graph: &GraphCore, caller: Caller) -> Result<Fence> {
        self.device.check_owner(&graph.device, || "the graph".into())?;
        let uses = graph.accesses.iter().cloned();
        let uses = &Vec::from_iter(uses.map(|(at, bytes, intent)| Use {
            raw: &graph.buffers[at].whole,
            bytes,
            intent,
        }));
        match &graph.parts[..] {
            [only @ Part { sized_on_host: None, .. }] => {
                let step = Step { action: &Action::Replay(&graph.replay_of(only)), uses };
                match self.is_capturing()? {
                    true => graph.check_unmoved().and_then(|()| self.capture_step(step, caller)),
                    false => self.submit_step(step, caller),
                }
            }
            _ => self.replay_in_parts(graph, uses, caller),
        }
    }

    #[cold]
    fn replay_in_parts(
        &self,
        graph: &GraphCore,
        uses: &[Use<'_>],
        caller: Caller,
    ) -> Result<Fence> {
        let _turn = graph.turn.lock();
        graph.check_unmoved().and_then(|()| self.check(uses))?;
        for part in &graph.parts {
            self.refuse_in_capture("a replay that reads counts back")?;
            let (mut replay, sized);
            replay = graph.replay_of(part);
            if let Some((kernel, at)) = part.sized_on_host.as_ref().zip(part.commands.counts()) {
                let counts = graph.buffers[at.buffer].whole.part(at.offset, Workgroups::BYTES);
                let Some(count) = self.read_counts(kernel, &counts, caller)? else { continue };
                sized = part.commands.clone().with_count(count);
                replay.commands = &sized;
            }
            self.submit_step(Step { action: &Action::Replay(&replay), uses }, caller)?;
        }
        Ok(self.fence())
    }
}
