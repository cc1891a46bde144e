//! Indirect launches.
//!
//! On a device of Tenure's own, wgpu holds the counts to the limit. An application may have turned that
//! off on its device, as Bevy does, or lent a buffer without `INDIRECT` usage. A kernel does it then.

use std::sync::Arc;

use tenure_core::{
    Access,
    backend::{Argument, Fault, Object, Region, downcast},
};

use crate::{batch::Batch, bytes::window, device::Gpu, kernel::Program, memory::Memory};

const CHECKED_BYTES: u64 = 16;

pub(crate) struct Indirect {
    gpu: Gpu,
    storage_alignment: u64,
    /// The kernel, and the memory for its result. Made when first needed.
    check: Option<(Program, Object)>,
}

impl Indirect {
    pub fn new(gpu: Gpu) -> Self {
        let storage_alignment = gpu.device.limits().min_storage_buffer_offset_alignment.into();
        Self { gpu, storage_alignment, check: None }
    }

    pub fn launch(
        &mut self,
        batch: &mut Batch,
        (program, arguments): (&Program, &[Argument<'_>]),
        counts: Region<'_>,
        limit: [u32; 3],
    ) -> Result<(), Fault> {
        let usage = downcast::<Memory>(counts.memory)?.buffer.usage();
        let is_checked = !self.gpu.adopted && usage.contains(wgpu::BufferUsages::INDIRECT);
        let counts = if is_checked { counts } else { self.check(batch, counts, limit)? };
        let buffer = &downcast::<Memory>(counts.memory)?.buffer;
        batch.bind(program, arguments)?.dispatch_workgroups_indirect(buffer, counts.offset);
        batch.load.add_launch(&program.indirect_pace, [1; 3]);
        Ok(())
    }

    fn check(
        &mut self,
        batch: &mut Batch,
        counts: Region<'_>,
        [x, y, z]: [u32; 3],
    ) -> Result<Region<'_>, Fault> {
        let (program, memory) = match &mut self.check {
            Some(made) => made,
            none => none.insert((
                Program::built_in(&self.gpu, include_str!("indirect.wgsl"), "check")?,
                Arc::new(Memory::new(&self.gpu, CHECKED_BYTES)?),
            )),
        };
        let (source, lead) = window(counts, self.storage_alignment);
        let (job, checked) =
            ([x, y, z, lead / 4], Region { memory, offset: 0, bytes: CHECKED_BYTES });
        let arguments = [
            Argument::Value(bytemuck::bytes_of(&job)),
            Argument::Buffer(checked, Access::Write),
            Argument::Buffer(source, Access::Read),
        ];
        batch.launch(program, &arguments, [1; 3]).map(|()| checked)
    }
}
