//! A graph with all that wgpu lets one keep: its bind groups, and its values on the device.

use std::sync::Arc;

use smallvec::SmallVec;
use tenure_core::backend::{Command, Commands, Fault, Workgroups, downcast_arc, exit::Gated};

use crate::{batch::Batch, bindings::Bindings, device::Gpu, kernel::Program, memory::Memory};

pub(crate) struct Plan {
    /// One for each command. All but direct launches are recorded as ever.
    pub dispatches: Gated<Vec<Option<Dispatch>>>,
    _values: Vec<Memory>,
}

pub(crate) struct Dispatch {
    program: Arc<Program>,
    /// Each with its number and its dynamic offsets.
    groups: SmallVec<[(u32, wgpu::BindGroup, SmallVec<[u32; 2]>); 1]>,
    immediate: Option<Box<[u8]>>,
    workgroups: [u32; 3],
}

impl Plan {
    pub fn new(gpu: &Gpu, commands: Commands<'_>) -> Result<Self, Fault> {
        let (mut bindings, mut dispatches) = (Bindings::new(gpu.clone()), Vec::new());
        commands.try_for_each(|command| {
            Dispatch::of(command, &mut bindings).map(|dispatch| dispatches.push(dispatch))
        })?;
        let values = bindings.take_values();
        gpu.checked(|_| {
            values.iter().for_each(|(page, bytes)| gpu.queue.write_buffer(page, 0, bytes))
        })?;
        Ok(Self { dispatches: dispatches.into(), _values: bindings.pages })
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
