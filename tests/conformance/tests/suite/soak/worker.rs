//! One thread of the soak: random calls, each mirrored in a model.

use std::{ops::Range, sync::atomic::Ordering::Relaxed};

use fastrand::Rng;
use tenure::{Buffer, Error, Pending, Queue, Result};

use super::{SLOTS, Shared};

pub const ADD: &str = "
@group(0) @binding(0) var<storage, read_write> x: array<u32>;
@group(0) @binding(1) var<uniform> amount: u32;
@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) first: u32) {
    for (var at = first; at < arrayLength(&x); at += 8) { x[at] += amount; }
}";

pub struct Twin {
    buffer: Buffer<u32>,
    words: Vec<u32>,
}

pub struct Worker<'a> {
    shared: &'a Shared,
    number: usize,
    random: Rng,
    /// Reads that are not collected yet, each with what it must give.
    reads: Vec<(Pending<Vec<u32>>, Vec<u32>)>,
}

impl Twin {
    fn part(&mut self, Range { start, end }: Range<usize>) -> Result<(Buffer<u32>, &mut [u32])> {
        Ok((self.buffer.view(start as u64..end as u64)?, &mut self.words[start..end]))
    }
}

impl<'a> Worker<'a> {
    pub fn new(shared: &'a Shared, number: usize) -> Self {
        Self { shared, number, random: Rng::with_seed(number as u64), reads: Vec::new() }
    }

    pub fn run(mut self) -> Result<()> {
        let shared = self.shared;
        while !shared.stop.load(Relaxed) {
            let queue = &shared.queues[self.random.usize(..shared.queues.len())];
            let mut slot = shared.slots[self.random.usize(..SLOTS)].lock();
            let outcome = self.act(queue, &mut slot);
            // A call that the driver refused may be half done. One that had no memory did nothing.
            if matches!(outcome, Err(Error::Driver { .. })) {
                *slot = None;
            }
            drop(slot);
            self.tolerate(outcome)?;
            if self.reads.len() > self.random.usize(..4) {
                let (read, expected) =
                    self.reads.swap_remove(self.random.usize(..self.reads.len()));
                self.tolerate(read.wait().map(|found| self.check(&found, &expected)))?;
            }
            shared.steps[self.number].fetch_add(1, Relaxed);
        }
        Ok(())
    }

    fn tolerate(&self, outcome: Result<()>) -> Result<()> {
        if let Err(Error::Driver { .. } | Error::OutOfMemory(_)) = outcome {
            self.shared.refusals.fetch_add(1, Relaxed);
            return Ok(());
        }
        outcome
    }

    fn check(&self, found: &[u32], expected: &[u32]) {
        assert!(found == expected, "thread {} read a wrong byte", self.number);
        self.shared.checked_words.fetch_add(found.len() as u64, Relaxed);
    }

    fn act(&mut self, queue: &Queue, slot: &mut Option<Twin>) -> Result<()> {
        let Some(twin) = slot else {
            let magnitude = self.random.u32(2..22);
            let len = self.random.usize(..1 << magnitude);
            *slot = Some(Twin { buffer: queue.zeros(len as u64)?, words: vec![0; len] });
            return Ok(());
        };
        let (len, value) = (twin.words.len(), self.random.u32(..));
        let longest = if self.random.u8(..16) == 0 { len } else { len.min(300) };
        let count = self.random.usize(..=longest);
        let start = self.random.usize(..=len - count);
        let (view, model) = twin.part(start..start + count)?;
        match self.random.u8(..32) {
            0..3 => *slot = None,
            3 => slot.take().into_iter().for_each(|twin| twin.buffer.free()),
            4..8 => queue.fill(&view, value).map(|_| model.fill(value))?,
            8..12 => {
                let data = Vec::from_iter((0..count as u32).map(|at| at ^ value));
                queue.write(&view, &data).map(|_| model.copy_from_slice(&data))?;
            }
            12..16 if count <= 300 => {
                queue
                    .launch(&self.shared.kernel)
                    .bind(&view)
                    .value(value)
                    .workgroups([1; 3])
                    .submit()?;
                model.iter_mut().for_each(|word| *word = word.wrapping_add(value));
            }
            16..20 => {
                // Waiting for a second slot could deadlock the test itself.
                let mut other = self.shared.slots[self.random.usize(..SLOTS)].try_lock();
                let other = other.as_mut().and_then(|slot| slot.as_mut());
                if let Some(other) = other.filter(|other| other.words.len() >= count) {
                    let (source, words) = other.part(0..count)?;
                    queue.copy(&source, &view).map(|_| model.copy_from_slice(words))?;
                }
            }
            20 => {
                let mut mapping = queue.map_mut(&view).wait()?;
                self.check(&mapping, model);
                mapping.reverse();
                mapping.unmap().map(|_| model.reverse())?;
            }
            21 => {
                queue.grow(&mut twin.buffer, (len + count) as u64)?;
                twin.words.resize(len + count, 0);
            }
            22 => twin.buffer = twin.buffer.donate()?,
            23 => drop(queue.read(&view)),
            _ => self.reads.push((queue.read(&view), model.to_vec())),
        }
        Ok(())
    }
}
