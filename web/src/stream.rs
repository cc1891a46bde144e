//! Core's commands, turned into wgpu's.

use tenure_core::backend::{self, Command, Fault, Mark, Region, Signal, downcast};
use wgpu::MapMode;

use crate::{
    batch::Batch,
    bytes::ByteMover,
    completion::Completion,
    device::Gpu,
    memory::{Memory, Staging},
    upload::Filling,
    writes::Writes,
};

/// A pass takes up to three of Metal's command buffers, and wgpu loses a device that has 4,096 open.
const MOST_PASSES: u32 = 512;

pub(crate) struct Stream {
    // First, so that the work is done before anything that it uses is destroyed.
    completion: Completion,
    gpu: Gpu,
    batch: Batch,
    bytes: ByteMover,
    writes: Writes,
    /// The staging that the uploads of this batch use.
    uploads: Vec<Filling>,
    /// The staging that was used since the last flush, to be mapped when that work is done.
    staging: Vec<(wgpu::Buffer, MapMode)>,
}

impl Stream {
    pub fn new(gpu: Gpu, signal: Signal) -> Result<Self, Fault> {
        Ok(Self {
            completion: Completion::start(&gpu, signal)?,
            batch: Batch::new(gpu.clone()),
            bytes: ByteMover::new(gpu.clone()),
            writes: Writes::new(gpu.clone()),
            gpu,
            uploads: Vec::new(),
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
        let filling = match self.uploads.last_mut() {
            Some(open) if open.id == staging.id => open,
            _ => self.uploads.push_mut(Filling::begin(staging)?),
        };
        filling.put(at as usize, data);
        self.writes.add(&mut self.batch, staging, at, to);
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

    fn submit(&mut self) -> Result<(), Fault> {
        let submitted = self.gpu.checked(|_| {
            let to_map = self.uploads.drain(..).filter_map(|each| each.finish(&self.gpu.queue));
            self.staging.extend(to_map.map(|buffer| (buffer, MapMode::Write)));
            self.batch.submit();
        });
        submitted.map_err(fatal)
    }

    /// A lost device says that its work is done, but maps nothing. This gives the batch something
    /// to map.
    fn add_proof_of_life(&mut self) -> Result<(), Fault> {
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        let descriptor =
            wgpu::BufferDescriptor { label: None, size: 4, usage, mapped_at_creation: false };
        let proof = self.gpu.checked(|device| device.create_buffer(&descriptor))?;
        self.batch.encoder().clear_buffer(&proof, 0, None);
        self.staging.push((proof, MapMode::Read));
        Ok(())
    }
}

/// wgpu discards a whole batch for one bad command, so nothing after it could be trusted.
fn fatal(fault: Fault) -> Fault {
    match fault {
        // wgpu tells of a destroyed device only later, once its queue is empty.
        Fault::Refused(cause) => {
            Fault::Lost(format!("wgpu refused a call, as on a destroyed device: {cause}"))
        }
        _ => Fault::Lost("its driver had no memory to submit work".into()),
    }
}

impl backend::Stream for Stream {
    fn record(&mut self, command: Command<'_>) -> Result<(), Fault> {
        if !matches!(command, Command::Upload { .. }) {
            self.writes.record(&mut self.batch);
            // Staging that is being filled cannot be submitted until core flushes.
            if self.batch.passes >= MOST_PASSES && self.uploads.is_empty() {
                self.submit()?;
            }
        }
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

    fn write_unstaged(&mut self, data: &[u8], to: Region<'_>) -> Result<(), Fault> {
        self.writes.record(&mut self.batch);
        // The queue's own writes go before the next submission.
        if !self.batch.is_empty() {
            self.submit()?;
        }
        let buffer = &downcast::<Memory>(to.memory)?.buffer;
        let (words, rest) = data.split_at(data.len() / 4 * 4);
        let written = self.gpu.checked(|_| {
            self.gpu.queue.write_buffer(buffer, to.offset, words);
            if !rest.is_empty() {
                let mut word = [0; 4];
                word[..rest.len()].copy_from_slice(rest);
                self.gpu.queue.write_buffer(buffer, to.offset + words.len() as u64, &word);
            }
        });
        written.map_err(fatal)
    }

    fn flush(&mut self, mark: Mark) -> Result<(), Fault> {
        self.writes.record(&mut self.batch);
        if !self.completion.hears_of_loss() && self.staging.is_empty() && self.uploads.is_empty() {
            self.add_proof_of_life()?;
        }
        self.submit()?;
        let watched = self.gpu.watch(mark, self.staging.drain(..));
        self.completion.wake();
        watched
    }
}
