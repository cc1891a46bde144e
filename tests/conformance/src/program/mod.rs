//! A random program, run on a device and on plain byte arrays side by side.
//!
//! The model does everything at once and in order, so any difference is a wrong byte or a missing
//! wait. On a paused host the program also chooses which queue runs next, and starves one of them.

mod effect;
mod graphs;
mod hostility;
mod verbs;

use std::{cell::Cell, ops::Range};

use fastrand::Rng;
use tenure::{Buffer, Device, Error, Fence, Pending, Queue, host::Control};

use self::{effect::Effect, graphs::Captured};
use crate::{
    check::*,
    kernels::{Mixer, PIECE},
};

const STEPS: usize = 180;
const MOST_BUFFERS: usize = 5;

pub(crate) struct Program {
    random: Rng,
    device: Device,
    queues: Vec<Queue>,
    mixer: Mixer,
    twins: Vec<Twin>,
    /// The counts of indirect launches.
    grid: Buffer<u32>,
    is_grid_runnable: bool,
    graphs: Vec<Captured>,
    /// The effects so far of the capture that is open.
    capturing: Option<Vec<Effect>>,
    /// Whether the budget has refused memory since that began.
    was_full: Cell<bool>,
    /// Reads that are not collected yet, each with what it must give.
    reads: Vec<(Pending<Vec<u8>>, Vec<u8>)>,
    fences: Vec<Fence>,
    dead: Option<Buffer<u8>>,
    /// The controls of a paused host.
    control: Option<Control>,
    /// The queue that runs only when no other can.
    starved: usize,
    /// Whether some buffers are larger than a piece of staging.
    large: bool,
    callbacks: hostility::Tally,
}

/// A buffer and its model.
struct Twin {
    buffer: Buffer<u8>,
    bytes: Vec<u8>,
}

/// Some bytes of a twin.
#[derive(Clone, Debug)]
struct Part {
    twin: usize,
    range: Range<usize>,
}

impl Program {
    pub fn new(device: Device, control: Option<Control>, seed: u64) -> Check<Self> {
        let mut random = Rng::with_seed(seed);
        control.iter().for_each(Control::pause);
        Ok(Self {
            queues: vec![device.queue(), device.new_queue()?, device.new_queue()?],
            mixer: Mixer::new(&device)?,
            twins: Vec::new(),
            grid: device.queue().upload(&[1; 3])?,
            is_grid_runnable: true,
            graphs: Vec::new(),
            capturing: None,
            was_full: Cell::new(false),
            reads: Vec::new(),
            fences: Vec::new(),
            dead: None,
            callbacks: Default::default(),
            starved: random.usize(..3),
            large: random.u8(..4) == 0,
            random,
            device,
            control,
        })
    }

    pub async fn run(mut self) -> Check {
        let outcome = self.run_steps().await;
        self.control.iter().for_each(Control::resume);
        outcome?;
        let (device, callbacks) = (self.device.clone(), self.callbacks.clone());
        drop(self);
        device.idle().await?;
        callbacks.check()
    }

    async fn run_steps(&mut self) -> Check {
        for step in 0..STEPS {
            self.act().await.map_err(|stop| stop.during(format_args!("step {step}")))?;
            if !self.twins.is_empty() && self.random.u8(..6) == 0 {
                self.leave_callback()?;
            }
            self.check_counters()?;
            if self.random.u8(..8) == 0 {
                self.step_device();
            }
        }
        for twin in &self.twins {
            self.reads.push((self.queues[0].read(&twin.buffer), twin.bytes.clone()));
        }
        while !self.reads.is_empty() {
            self.collect().await?;
        }
        Ok(())
    }

    async fn act(&mut self) -> Check {
        let queue = self.queues[self.random.usize(..self.queues.len())].clone();
        let choice = if self.twins.is_empty() { 0 } else { self.random.u8(..124) };
        match choice {
            0..14 => {
                if self.twins.len() == MOST_BUFFERS {
                    self.release()?;
                }
                self.allocate(&queue)?;
            }
            14..22 => self.release()?,
            22..33 => self.write(&queue)?,
            33..41 => self.fill(&queue)?,
            41..50 => self.copy(&queue)?,
            50..55 => self.resize(&queue)?,
            55..62 => self.copy_2d(&queue)?,
            62..76 => self.launch(&queue)?,
            76..89 => {
                let part = self.part(usize::MAX, 1);
                let expected = self.twins[part.twin].bytes[part.range.clone()].to_vec();
                self.reads.push((queue.read(&self.view(&part)?), expected));
            }
            89..92 => self.collect().await?,
            92 => drop(self.reads.pop()),
            93 => drop(self.device.trim()),
            94 => queue.flush()?,
            95 => self.fences.push(queue.fence()),
            96 => drop(queue.wait_for(&self.fences)?),
            97 => self.starved = self.random.usize(..self.queues.len()),
            98 => {
                let part = self.part(usize::MAX, 1);
                let access = [tenure::Access::Read, tenure::Access::Write][self.random.usize(..2)];
                self.finish(self.view(&part)?.ready(access)).await?;
            }
            100..107 => self.capture(&queue)?,
            107..121 => self.replay(&queue)?,
            121.. => self.change_grid(&queue)?,
            99 => {
                if let Some(dead) = &self.dead {
                    refused!(queue.fill(dead, 0xdd), Error::Dead { .. });
                }
            }
        }
        Ok(())
    }

    fn release(&mut self) -> Check {
        let twin = self.random.usize(..self.twins.len());
        let graphs = self.take_graphs_of(twin);
        let Twin { buffer, .. } = self.twins.swap_remove(twin);
        if self.random.bool() {
            self.dead = Some(buffer.clone());
            buffer.free();
            self.check_refused(&graphs)?;
        }
        Ok(())
    }

    async fn collect(&mut self) -> Check {
        if self.reads.is_empty() {
            return Ok(());
        }
        let (read, expected) = self.reads.swap_remove(self.random.usize(..self.reads.len()));
        same(&self.finish(read).await?, &expected)
    }

    async fn finish<T>(&mut self, mut pending: Pending<T>) -> Check<T> {
        while self.control.is_some() && !pending.is_ready() {
            ensure!(self.step_device(), "no queue can run, and a result is still missing");
        }
        Ok(pending.await?)
    }

    /// Runs one submission of a paused host, if any can run.
    fn step_device(&mut self) -> bool {
        let Some(control) = &self.control else { return false };
        let mut order = Vec::from_iter(0..self.queues.len());
        self.random.shuffle(&mut order);
        order.sort_by_key(|queue| *queue == self.starved);
        order.into_iter().any(|queue| control.step(&self.queues[queue]))
    }

    fn check_counters(&self) -> Check {
        let stats = self.device.stats();
        let live = self.twins.iter().map(|twin| twin.bytes.len() as u64).sum::<u64>()
            + 4 * self.grid.len();
        // A large read keeps a dropped buffer until it is collected, and a graph has its own.
        let may_have_more = self.large || !self.graphs.is_empty();
        ensure!(
            stats.live_bytes == live || (stats.live_bytes > live && may_have_more),
            live,
            stats
        );
        let accounted = stats.live_bytes + stats.cached_bytes + stats.pending_bytes;
        ensure!(accounted <= stats.reserved_bytes, stats);
        ensure!(self.device.budget().is_none_or(|most| stats.peak_reserved_bytes <= most), stats);
        Ok(())
    }

    /// The result, or `None` if a budget refused the memory. Then nothing may have changed.
    fn unless_full<T>(&self, result: tenure::Result<T>) -> Check<Option<T>> {
        match result {
            Err(Error::OutOfMemory(report)) if report.budget.is_some() => {
                self.was_full.set(true);
                Ok(None)
            }
            other => Ok(Some(other?)),
        }
    }

    /// Few sizes, so that freed blocks are used again.
    fn size(&mut self) -> usize {
        let piece = PIECE as usize;
        let around = match self.random.u8(..12) {
            0 => return self.random.usize(..8),
            1..3 if self.large => [piece, 2 * piece, 4 * piece][self.random.usize(..3)] + 4,
            1..7 => 256,
            _ => 1024,
        };
        around - self.random.usize(..8) * self.random.usize(..2)
    }

    /// Up to `longest` bytes of any twin, in whole units.
    fn part(&mut self, longest: usize, unit: usize) -> Part {
        let twin = self.random.usize(..self.twins.len());
        let size = self.twins[twin].bytes.len();
        let most = size.min(longest);
        let len = if self.random.u8(..3) == 0 { most } else { self.random.usize(..=most) };
        self.place(twin, len / unit * unit)
    }

    /// `len` bytes of a twin that has them. Ends and aligned starts have paths of their own.
    fn place(&mut self, twin: usize, len: usize) -> Part {
        let slack = self.twins[twin].bytes.len() - len;
        let anywhere = self.random.usize(..=slack);
        let starts = [0, slack, anywhere, anywhere / 4 * 4, anywhere / 256 * 256];
        let start = starts[self.random.usize(..starts.len())];
        Part { twin, range: start..start + len }
    }

    /// `len` bytes of any twin that has them.
    fn any_place(&mut self, len: usize) -> Option<Part> {
        let roomy = (0..self.twins.len()).filter(|twin| self.twins[*twin].bytes.len() >= len);
        let twin = self.random.choice(Vec::from_iter(roomy))?;
        Some(self.place(twin, len))
    }

    fn view(&self, Part { twin, range }: &Part) -> tenure::Result<Buffer<u8>> {
        self.twins[*twin].buffer.view(range.start as u64..range.end as u64)
    }

    /// Changes the model now, or in each replay.
    fn apply(&mut self, effect: Effect) {
        match &mut self.capturing {
            Some(effects) => effects.push(effect),
            None => {
                let mut arrays = Vec::from_iter(self.twins.iter_mut().map(|twin| &mut twin.bytes));
                effect.apply(&mut arrays, self.is_grid_runnable);
            }
        }
    }
}
