//! The commands that go to the GPU in one submission.

use tenure_core::backend::{Argument, Fault, Stamp};

use crate::{
    bindings::Bindings,
    device::Gpu,
    handles::Recorded,
    kernel::Program,
    pace::Load,
    queries::{Queries, Times},
};

/// A pass takes up to three of Metal's command buffers, and wgpu loses a device that has 4,096 open.
const MOST_PASSES: u32 = 512;

pub(crate) struct Batch {
    /// Consecutive launches share one pass. It must end before its encoder is used.
    pass: Option<Pass>,
    encoding: Encoding,
    /// The queue writes their values after the last batch's work and before this one's.
    bindings: Bindings,
    /// Likewise these pages, which are not its own.
    pub other_values: Vec<(wgpu::Buffer, Vec<u8>)>,
    /// The work since the last flush, which may be several submissions.
    pub load: Load,
}

struct Encoding {
    gpu: Gpu,
    encoder: Option<wgpu::CommandEncoder>,
    passes: u32,
    /// Made when first needed.
    queries: Option<Queries>,
}

struct Pass {
    commands: wgpu::ComputePass<'static>,
    /// The id of the program whose pipeline is set.
    program: u64,
}

impl Encoding {
    fn encoder(&mut self) -> (&mut wgpu::CommandEncoder, Option<&mut Queries>) {
        let create = || self.gpu.device.create_command_encoder(&Default::default());
        (self.encoder.get_or_insert_with(create), self.queries.as_mut())
    }

    #[cold]
    fn open_pass(&mut self) -> Pass {
        self.passes += 1;
        let (encoder, queries) = self.encoder();
        let timestamp_writes = queries.and_then(Queries::for_pass);
        let descriptor = wgpu::ComputePassDescriptor { label: None, timestamp_writes };
        Pass { commands: encoder.begin_compute_pass(&descriptor).forget_lifetime(), program: 0 }
    }
}

impl Batch {
    pub fn new(gpu: Gpu) -> Self {
        let (bindings, load) = (Bindings::new(gpu.clone()), Load::default());
        let encoding = Encoding { gpu, encoder: None, passes: 0, queries: None };
        Self { pass: None, encoding, bindings, other_values: Vec::new(), load }
    }

    /// The encoder, for a command outside any pass.
    pub fn encoder(&mut self) -> &mut wgpu::CommandEncoder {
        self.pass = None;
        if self.encoding.queries.as_ref().is_some_and(Queries::needs_start) {
            self.encoding.open_pass();
        }
        self.encoding.encoder().0
    }

    /// The pass, with the pipeline of `program` set, and the bindings for it.
    #[inline]
    pub fn pass_for(
        &mut self,
        program: &Program,
    ) -> Result<(&mut wgpu::ComputePass<'static>, &mut Bindings), Fault> {
        program.verdict.admit()?;
        let pass = self.pass.get_or_insert_with(|| self.encoding.open_pass());
        if std::mem::replace(&mut pass.program, program.id) != program.id {
            pass.commands.set_pipeline(&program.pipeline);
        }
        Ok((&mut pass.commands, &mut self.bindings))
    }

    /// The pass, ready for a dispatch.
    #[inline]
    pub fn bind(
        &mut self,
        program: &Program,
        arguments: &[Argument<'_>],
    ) -> Result<&mut wgpu::ComputePass<'static>, Fault> {
        let (pass, bindings) = self.pass_for(program)?;
        let set = |index, group: &wgpu::BindGroup, offsets: &[u32]| {
            pass.set_bind_group(index, group, offsets)
        };
        if let Some(bytes) = bindings.bind(program, arguments, set)? {
            pass.set_immediates(0, bytes);
        }
        Ok(pass)
    }

    #[inline]
    pub fn launch(
        &mut self,
        program: &Program,
        arguments: &[Argument<'_>],
        [x, y, z]: [u32; 3],
    ) -> Result<(), Fault> {
        self.bind(program, arguments)?.dispatch_workgroups(x, y, z);
        self.load.add_launch(&program.pace, [x, y, z]);
        Ok(())
    }

    /// WebGPU has times only at the edges of a pass. So a launch that is timed gets a pass of its own,
    /// and any other command an empty one on each side.
    pub fn begin_timing(&mut self) -> Result<(), Fault> {
        self.pass = None;
        let Encoding { gpu, queries, .. } = &mut self.encoding;
        match queries {
            Some(queries) => queries.begin_span(gpu),
            none => none.insert(Queries::new(gpu, MOST_PASSES)?).begin_span(gpu),
        }
    }

    pub fn end_timing(&mut self, stamp: Stamp) {
        if self.pass.take().is_none() {
            self.encoding.open_pass();
        }
        if let Some(queries) = &mut self.encoding.queries {
            queries.end_span(stamp);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.encoding.encoder.is_none()
    }

    /// Whether it should end here, even in the middle of one of core's submissions.
    #[inline]
    pub fn is_overfull(&self) -> bool {
        (self.encoding.passes >= MOST_PASSES || self.load.is_overfull())
            && !self.encoding.queries.as_ref().is_some_and(Queries::is_in_span)
    }

    /// Ends the batch, and begins the next.
    pub fn finish(&mut self) -> (Recorded, Option<Times>) {
        (self.pass, self.encoding.passes) = (None, 0);
        self.load.note_cut();
        let mut encoder = self.encoding.encoder.take();
        let times = self.encoding.queries.as_mut().zip(encoder.as_mut());
        let times = times.and_then(|(queries, encoder)| queries.resolve(encoder));
        let mut values = self.bindings.take_values();
        values.append(&mut self.other_values);
        (Recorded { encoder, values }, times)
    }
}
