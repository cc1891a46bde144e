//! A graph with all that wgpu lets one keep: its bind groups, and its values on the device.

use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;
use tenure_core::backend::{Command, Commands, Fault, Workgroups, downcast_arc, exit::Gated};

use crate::{batch::Batch, bindings::Bindings, device::Gpu, kernel::Program, memory::Memory};

pub(crate) struct Plan {
    /// One for each command. All but direct launches are recorded as ever.
    pub dispatches: Gated<Vec<Option<Dispatch>>>,
    _pages: Vec<Memory>,
    /// What those are to hold, until the first replay takes it along.
    pub unwritten: Mutex<Vec<(wgpu::Buffer, Vec<u8>)>>,
}

/// A bind group, with its number and its dynamic offsets.
type Group = (u32, wgpu::BindGroup, SmallVec<[u32; 2]>);

pub(crate) struct Dispatch {
    program: Arc<Program>,
    groups: SmallVec<[Group; 1]>,
    immediate: Option<Box<[u8]>>,
    workgroups: [u32; 3],
}

impl Plan {
    pub fn new(gpu: &Gpu, commands: Commands<'_>) -> Result<Self, Fault> {
        let (mut bindings, mut dispatches) =
            (Bindings::for_only(gpu.clone(), commands), Vec::new());
        commands.try_for_each(|command| {
            Dispatch::of(command, &mut bindings).map(|dispatch| dispatches.push(dispatch))
        })?;
        let unwritten = Mutex::new(bindings.take_values());
        Ok(Self { dispatches: dispatches.into(), _pages: bindings.pages, unwritten })
    }
}

impl Dispatch {
    fn of(command: Command<'_>, bindings: &mut Bindings) -> Result<Option<Self>, Fault> {
        let Command::Launch {
            program, arguments, workgroups: Workgroups::Count(workgroups), ..
        } = command
        else {
            return Ok(None);
        };
        let program: Arc<Program> = downcast_arc(program)?;
        let mut groups = SmallVec::new();
        let immediate = bindings.bind(&program, arguments, |index, group, offsets| {
            groups.push((index, group.clone(), offsets.into()));
        })?;
        Ok(Some(Self { program, groups, immediate: immediate.map(Into::into), workgroups }))
    }

    #[inline]
    pub fn record(&self, batch: &mut Batch) -> Result<(), Fault> {
        let ((pass, _), [x, y, z]) = (batch.pass_for(&self.program)?, self.workgroups);
        for (index, group, offsets) in &self.groups {
            pass.set_bind_group(*index, group, offsets);
        }
        self.immediate.iter().for_each(|bytes| pass.set_immediates(0, bytes));
        pass.dispatch_workgroups(x, y, z);
        batch.load.add_launch(&self.program.pace, self.workgroups);
        Ok(())
    }
}
