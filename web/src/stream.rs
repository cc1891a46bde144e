//! Core's commands, turned into wgpu's.

use std::{collections::VecDeque, mem::take};

use tenure_core::backend::{
    self, Command, Commands, Fault, Mark, Object, Region, Signal, Stamp, Start, Workgroups,
    downcast, exit,
};
use wgpu::MapMode;

use crate::{
    batch::Batch,
    bytes::ByteMover,
    completion::{Completion, Watch},
    device::Gpu,
    handles::{Recorded, fatal},
    indirect::Indirect,
    memory::{Memory, Staging},
    plan::Plan,
    queries::Times,
    upload::{self, Filling},
    writes::Writes,
};

pub(crate) struct Stream {
    // First, so that the work is done before anything that it uses is destroyed.
    completion: Completion,
    gpu: Gpu,
    batch: Batch,
    bytes: ByteMover,
    writes: Writes,
    indirect: Indirect,
    /// Batches that have ended, and wait for staging that is still being filled.
    held_back: Vec<Recorded>,
    /// The timestamps of the batches since the last flush.
    times: Vec<Times>,
    /// The plans that those batches use, whose values must stay until they are submitted.
    plans: Vec<Object>,
    /// The staging that the uploads of this batch use.
    uploads: Vec<Filling>,
    /// The staging that was used since the last flush, to be mapped when that work is done.
    staging: Vec<(wgpu::Buffer, MapMode)>,
    /// Proofs of life, oldest first, each with the number of the question about its last batch.
    proofs: VecDeque<(wgpu::Buffer, u64)>,
    /// Keeps a block open for the staging that wgpu makes for every batch's values. A block with
    /// nothing else in it would be allocated and freed each time.
    _foothold: Option<Memory>,
    /// Last, so that it lasts until the rest is gone.
    closing: Option<exit::Inside>,
}

impl Stream {
    pub fn new(gpu: Gpu, signal: Signal) -> Result<Self, Fault> {
        let foothold = gpu.packing.as_ref().map(|_| Memory::with_usage(&gpu, 4, upload::USAGE));
        Ok(Self {
            _foothold: foothold.transpose()?,
            completion: Completion::start(&gpu, signal)?,
            batch: Batch::new(gpu.clone()),
            bytes: ByteMover::new(gpu.clone()),
            writes: Writes::new(gpu.clone()),
            indirect: Indirect::new(gpu.clone()),
            gpu,
            held_back: Vec::new(),
            times: Vec::new(),
            plans: Vec::new(),
            uploads: Vec::new(),
            staging: Vec::new(),
            proofs: VecDeque::new(),
            closing: None,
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

    /// Queues the batch. With a `mark`, returns the number of the question about it.
    fn end_batch(&mut self, mark: Option<Mark>) -> Result<Option<u64>, Fault> {
        let filled = self.gpu.checked(|_| {
            let to_map = self.uploads.drain(..).filter_map(|each| each.finish(&self.gpu.queue));
            self.staging.extend(to_map.map(|buffer| (buffer, MapMode::Write)));
        });
        filled.map_err(fatal)?;
        let last = self.cut();
        let watch = mark.map(|mark| {
            let (load, staging) = (take(&mut self.batch.load), take(&mut self.staging));
            Watch::new(
                &self.gpu.answers,
                mark,
                load,
                staging,
                take(&mut self.times),
                take(&mut self.plans),
            )
        });
        let number = watch.as_ref().map(|watch| watch.number);
        for (batch, watch) in self.held_back.drain(..).map(|it| (it, None)).chain([(last, watch)]) {
            self.gpu.submitter.push(batch, watch);
            // A browser neither waits nor calls back there.
            if cfg!(target_family = "wasm") {
                self.gpu.submitter.submit_next();
            }
        }
        Ok(number)
    }

    fn cut(&mut self) -> Recorded {
        let (recorded, mut times) = self.batch.finish();
        if let Some(times) = &mut times {
            times.postpone();
            self.staging.push((times.staging.clone(), MapMode::Read));
        }
        self.times.extend(times);
        recorded
    }

    /// Comes before any command but an upload, and before a span that is timed.
    #[inline]
    fn make_room(&mut self) -> Result<(), Fault> {
        self.writes.record(&mut self.batch);
        if self.batch.is_overfull() { self.end_overfull_batch() } else { Ok(()) }
    }

    #[cold]
    fn end_overfull_batch(&mut self) -> Result<(), Fault> {
        if self.uploads.is_empty() {
            return self.end_batch(None).map(drop);
        }
        // Staging that is being filled cannot be submitted until core flushes.
        let batch = self.cut();
        self.held_back.push(batch);
        Ok(())
    }

    /// A lost device says that its work is done, but maps nothing. This gives the batch something
    /// to map.
    fn add_proof_of_life(&mut self) -> Result<wgpu::Buffer, Fault> {
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        let descriptor = wgpu::BufferDescriptor {
            label: Some(crate::census::OWN),
            size: 4,
            usage,
            mapped_at_creation: false,
        };
        let proof = match self.proofs.pop_front_if(|(_, last)| self.gpu.answers.is_settled(*last)) {
            Some((proof, _)) => {
                self.gpu.checked(|_| proof.unmap()).map(|()| proof).map_err(fatal)?
            }
            None => self.gpu.checked(|device| device.create_buffer(&descriptor))?,
        };
        self.batch.encoder().clear_buffer(&proof, 0, None);
        self.staging.push((proof.clone(), MapMode::Read));
        Ok(proof)
    }
}

impl backend::Stream for Stream {
    fn record(&mut self, command: Command<'_>) -> Result<(), Fault> {
        let _inside = exit::enter();
        if !matches!(command, Command::Upload { .. }) {
            self.make_room()?;
        }
        match command {
            Command::Wait { .. } => Err(Fault::Unsupported("a second stream".into())),
            Command::Upload { data, staging, at, to } => {
                self.upload(data, &downcast::<Staging>(staging)?.memory, at, to)
            }
            Command::Download { from, staging } => self.download(from, downcast(staging)?),
            Command::Copy { from, to, width, height } => {
                self.batch.load.add_bytes(width * height);
                self.bytes.copy(&mut self.batch, from, to, width, height)
            }
            Command::Fill { to, pattern } => {
                self.batch.load.add_bytes(to.bytes);
                self.bytes.fill(&mut self.batch, to, pattern)
            }
            Command::Launch { program, arguments, workgroups, .. } => match workgroups {
                Workgroups::Count(count) => self.batch.launch(downcast(program)?, arguments, count),
                Workgroups::From { counts, limit } => self.indirect.launch(
                    &mut self.batch,
                    (downcast(program)?, arguments),
                    counts,
                    limit,
                ),
            },
        }
    }

    fn replay(&mut self, prepared: &Object, commands: Commands<'_>) -> Result<(), Fault> {
        let _inside = exit::enter();
        self.plans.push(prepared.clone());
        let plan = downcast::<Plan>(prepared)?;
        self.batch.other_values.append(&mut plan.unwritten.lock());
        for (index, dispatch) in plan.dispatches.iter().enumerate() {
            match dispatch {
                Some(dispatch) => self.make_room().and_then(|()| dispatch.record(&mut self.batch)),
                None => commands.with(index, |command| self.record(command)),
            }?;
        }
        Ok(())
    }

    fn begin_timing(&mut self) -> Result<(), Fault> {
        let _inside = exit::enter();
        self.make_room().and_then(|()| self.batch.begin_timing())
    }

    fn end_timing(&mut self, stamp: Stamp) -> Result<(), Fault> {
        let _inside = exit::enter();
        self.writes.record(&mut self.batch);
        self.batch.end_timing(stamp);
        Ok(())
    }

    fn write_unstaged(&mut self, data: &[u8], to: Region<'_>) -> Result<(), Fault> {
        self.writes.record(&mut self.batch);
        // The queue's own writes go before the next submission.
        if !self.batch.is_empty() || !self.held_back.is_empty() {
            self.end_batch(None)?;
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

    fn is_full(&self) -> bool {
        self.batch.load.is_full()
    }

    fn flush(&mut self, mark: Mark) -> Result<(), Fault> {
        let _inside = exit::enter();
        self.writes.record(&mut self.batch);
        let needs_proof =
            !self.completion.hears_of_loss() && self.staging.is_empty() && self.uploads.is_empty();
        let proof = needs_proof.then(|| self.add_proof_of_life()).transpose()?;
        let number = self.end_batch(Some(mark))?;
        self.proofs.extend(proof.zip(number));
        if mark.start() == Start::InBackground {
            self.gpu.answers.wake_poller();
        }
        Ok(())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.closing = Some(exit::enter());
    }
}
