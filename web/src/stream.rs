//! Core's commands, turned into wgpu's.

use tenure_core::backend::{self, Command, Fault, Mark, Region, Signal, downcast};
use wgpu::MapMode;

use crate::{
    batch::Batch,
    bytes::ByteMover,
    completion::Completion,
    device::Gpu,
    memory::{Memory, Staging, unmapped},
};

pub(crate) struct Stream {
    // First, so that the work is done before anything that it uses is destroyed.
    completion: Completion,
    batch: Batch,
    bytes: ByteMover,
    /// The staging that uploads are filling, by its id.
    open_upload: Option<(u64, wgpu::BufferViewMut)>,
    /// The staging that this batch uses, to be mapped when it is done.
    staging: Vec<(wgpu::Buffer, MapMode)>,
}

impl Stream {
    pub fn new(gpu: Gpu, signal: Signal) -> Result<Self, Fault> {
        Ok(Self {
            completion: Completion::start(gpu.clone(), signal)?,
            batch: Batch::new(gpu.clone()),
            bytes: ByteMover::new(gpu),
            open_upload: None,
            staging: Vec::new(),
        })
    }

    fn upload(
        &mut self,
        data: &[u8],
        staging: &Memory,
        at: u64,
        to: Region<'_>,
    ) -> Result<(), Fault> {
        let (_, mapped) = match &mut self.open_upload {
            Some(open) if open.0 == staging.id => open,
            other => {
                *other = None;
                let mapped = staging.buffer.get_mapped_range_mut(..).map_err(unmapped)?;
                self.staging.push((staging.buffer.clone(), MapMode::Write));
                other.insert((staging.id, mapped))
            }
        };
        mapped.slice(at as usize..at as usize + data.len()).copy_from_slice(data);
        let destination = &downcast::<Memory>(to.memory)?.buffer;
        self.batch.encoder().copy_buffer_to_buffer(
            &staging.buffer,
            at,
            destination,
            to.offset,
            to.bytes,
        );
        Ok(())
    }

    fn download(&mut self, from: Region<'_>, staging: &Staging) -> Result<(), Fault> {
        let (source, destination) =
            (&downcast::<Memory>(from.memory)?.buffer, &staging.memory.buffer);
        staging.begin_download();
        self.staging.push((destination.clone(), MapMode::Read));
        self.batch.encoder().copy_buffer_to_buffer(source, from.offset, destination, 0, from.bytes);
        Ok(())
    }
}

impl backend::Stream for Stream {
    fn record(&mut self, command: Command<'_>) -> Result<(), Fault> {
        match command {
            Command::Wait { .. } => Err(Fault::Unsupported("a second stream".into())),
            Command::Upload { data, staging, at, to } => {
                self.upload(data, &downcast::<Staging>(staging)?.memory, at, to)
            }
            Command::Download { from, staging } => self.download(from, downcast(staging)?),
            Command::Copy { from, to, width, height } => {
                self.bytes.copy(&mut self.batch, from, to, width, height)
            }
            Command::Fill { to, pattern } => self.bytes.fill(&mut self.batch, to, pattern),
            Command::Launch { program, arguments, workgroups } => {
                self.batch.launch(downcast(program)?, arguments, workgroups)
            }
        }
    }

    fn flush(&mut self, mark: Mark) -> Result<(), Fault> {
        self.open_upload = None;
        for (buffer, _) in self.staging.iter().filter(|(_, mode)| *mode == MapMode::Write) {
            buffer.unmap();
        }
        self.batch.submit();
        self.completion.watch(mark, self.staging.drain(..));
        Ok(())
    }
}
