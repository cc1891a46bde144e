//! Consecutive writes to one buffer, in as few commands as they allow.
//!
//! A copy command costs far more than a small write's bytes. So adjacent writes become one copy,
//! and many scattered ones become one launch.

use std::sync::Arc;

use tenure_core::{
    Access,
    backend::{Argument, Fault, Object, Region, downcast},
};

use crate::{batch::Batch, device::Gpu, kernel::Program, memory::Memory};

/// These two match writes.wgsl.
const MOST_RUNS: usize = 256;
const WORKGROUP_SIZE: usize = 64;
/// Fewer runs than this, or longer ones, are quicker with a copy command each.
const FEWEST_SCATTERED: usize = 32;
const LONGEST_SCATTERED: u64 = 256;
const SCRATCH_BYTES: u64 = MOST_RUNS as u64 * LONGEST_SCATTERED;

/// Bytes that are adjacent both in the staging and in the destination.
#[derive(Clone, Copy)]
struct Run {
    from: u64,
    to: u64,
    bytes: u64,
}

/// What the runs go between.
struct Ends {
    staging: wgpu::Buffer,
    staging_id: u64,
    destination: Object,
}

pub(crate) struct Writes {
    gpu: Gpu,
    largest_binding: u64,
    ends: Option<Ends>,
    runs: Vec<Run>,
    /// The kernel, and memory for its source, since staging cannot be bound. Made when first needed.
    scatter: Option<(Program, Object)>,
}

impl Writes {
    pub fn new(gpu: Gpu) -> Self {
        let largest_binding = gpu.device.limits().max_storage_buffer_binding_size;
        Self { gpu, largest_binding, ends: None, runs: Vec::new(), scatter: None }
    }

    /// Holds back a copy from `staging`. [`record`](Self::record) must come before any other command.
    pub fn add(&mut self, batch: &mut Batch, staging: &Memory, from: u64, to: Region<'_>) {
        let continues = self.ends.as_ref().is_some_and(|ends| {
            ends.staging_id == staging.id && Arc::ptr_eq(&ends.destination, to.memory)
        });
        if !continues || self.runs.len() == MOST_RUNS {
            self.record(batch);
            let (staging_id, destination) = (staging.id, to.memory.clone());
            self.ends = Some(Ends { staging: staging.buffer.clone(), staging_id, destination });
        }
        match self.runs.last_mut() {
            Some(last) if (last.from + last.bytes, last.to + last.bytes) == (from, to.offset) => {
                last.bytes += to.bytes;
            }
            _ => self.runs.push(Run { from, to: to.offset, bytes: to.bytes }),
        }
    }

    /// Puts the writes that are held back into the batch.
    #[inline]
    pub fn record(&mut self, batch: &mut Batch) {
        if let Some(ends) = self.ends.take() {
            self.record_runs(batch, ends);
        }
    }

    fn record_runs(&mut self, batch: &mut Batch, ends: Ends) {
        if let Ok(Memory { buffer: to, .. }) = downcast(&ends.destination) {
            // If the kernel cannot be had, the copies do the same.
            let is_worthwhile = self.runs.len() >= FEWEST_SCATTERED;
            if !(is_worthwhile && matches!(self.scatter(batch, &ends, to.size()), Ok(true))) {
                let encoder = batch.encoder();
                for run in &self.runs {
                    encoder.copy_buffer_to_buffer(&ends.staging, run.from, to, run.to, run.bytes);
                }
            }
        }
        self.runs.clear();
    }

    /// Returns whether the runs are of a sort that one launch can do.
    fn scatter(&mut self, batch: &mut Batch, ends: &Ends, size: u64) -> Result<bool, Fault> {
        let [first, .., last] = self.runs[..] else { return Ok(false) };
        let staged_bytes = last.from + last.bytes - first.from;
        if size > self.largest_binding.min(u32::MAX.into())
            || staged_bytes > SCRATCH_BYTES
            || self.runs.iter().any(|run| run.bytes > LONGEST_SCATTERED)
        {
            return Ok(false);
        }
        let mut table = [[0u32; 4]; MOST_RUNS];
        let entries = &mut table[..self.runs.len()];
        for (entry, run) in entries.iter_mut().zip(&self.runs) {
            *entry = [run.from - first.from, run.to, run.bytes, 0].map(|bytes| (bytes / 4) as u32);
        }
        // Invocations have no order, so writes that overlap must stay commands.
        entries.sort_unstable_by_key(|[_, to, ..]| *to);
        if !entries.is_sorted_by(|[_, to, words, _], [_, next, ..]| to + words <= *next) {
            return Ok(false);
        }

        let (program, scratch) = match &mut self.scatter {
            Some(made) => made,
            none => none.insert((
                Program::built_in(&self.gpu, include_str!("writes.wgsl"), "scatter")?,
                Arc::new(Memory::new(&self.gpu, SCRATCH_BYTES)?),
            )),
        };
        let source = &downcast::<Memory>(scratch)?.buffer;
        batch.encoder().copy_buffer_to_buffer(&ends.staging, first.from, source, 0, staged_bytes);
        let all_of = |memory, bytes| Region { memory, offset: 0, bytes };
        let arguments = [
            Argument::Value(bytemuck::cast_slice(&table)),
            Argument::Buffer(all_of(&ends.destination, size), Access::Write),
            Argument::Buffer(all_of(scratch, SCRATCH_BYTES), Access::Read),
        ];
        let workgroups = self.runs.len().div_ceil(WORKGROUP_SIZE) as u32;
        batch.launch(program, &arguments, [workgroups, 1, 1]).map(|()| true)
    }
}
