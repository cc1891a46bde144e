//! Core's commands, turned into those of an in-order command queue.
//!
//! Every command here is sound for one reason. Core has tracked its bytes, orders it after and
//! before all work that conflicts, and keeps its memory until it is done. Only core can reach a stream.
#![allow(unsafe_code)]

use std::sync::Arc;

use opencl_sys::CL_MIGRATE_MEM_OBJECT_HOST;
use tenure_core::{
    Side,
    backend::{self, Command, Fault, Mark, Region, Signal, Stamp, downcast, exit},
};

use crate::{
    bytes,
    completion::{Completion, Submission},
    device::Shared,
    driver::{self, CommandQueue, Event},
    kernel::Program,
    memory::{Memory, start},
};

pub(crate) struct Stream {
    completion: Completion,
    recorded: Submission,
    /// From a submission's first command until it is watched, since the driver may start it at once.
    inside: Option<exit::Inside>,
    /// The number of events that were recorded when timing began.
    timed_from: usize,
    /// A timed queue for timers, if its own is not one. Made when first needed.
    stopwatch: Option<CommandQueue>,
    device: Arc<Shared>,
}

impl Stream {
    pub fn new(device: Arc<Shared>, signal: Signal) -> Result<Self, Fault> {
        let queue = CommandQueue::new(&device.context, device.is_timed)?;
        let (completion, recorded) = (device.streams.start(queue, signal), Submission::default());
        Ok(Self { completion, recorded, inside: None, timed_from: 0, stopwatch: None, device })
    }

    /// Records a first event that has the time at which the queue gets here.
    fn record_moment(&mut self) -> Result<(), Fault> {
        let queue = &self.completion.progress.queue;
        let reached = queue.marker()?;
        if self.device.is_timed {
            self.recorded.events.push(reached);
            return Ok(());
        }
        let stopwatch = match &mut self.stopwatch {
            Some(stopwatch) => stopwatch,
            none => none.insert(CommandQueue::new(&self.device.context, true)?),
        };
        queue.flush()?;
        let moment = stopwatch.follow(&reached)?;
        stopwatch.flush()?;
        let resumed = queue.follow(&moment)?;
        self.recorded.events.extend([moment, resumed]);
        Ok(())
    }

    fn enqueue(&mut self, command: Command<'_>) -> Result<Option<Event>, Fault> {
        let (device, queue) = (&*self.device, &self.completion.progress.queue);
        let event = match command {
            Command::Wait { stream, fence } => {
                // A stream that is gone has finished.
                let Some(other) = device.streams.get(stream) else { return Ok(None) };
                let event = other.precede(fence, queue)?;
                self.recorded.follows.push((Arc::downgrade(&other), fence));
                return Ok(event);
            }
            // SAFETY: see the module's note. Core lends these bytes of staging to this command.
            Command::Upload { data, staging, at, to } => unsafe {
                let staging = &downcast::<Memory>(staging)?.storage;
                driver::copy_from_host(data, staging, at)?;
                queue.copy(staging.at(at, to.bytes)?, start(to)?, to.bytes as usize)?
            },
            // SAFETY: as above.
            Command::Download { from, staging } => unsafe {
                let to = Region { memory: staging, offset: 0, bytes: from.bytes };
                queue.copy(start(from)?, start(to)?, from.bytes as usize)?
            },
            // SAFETY: see the module's note.
            Command::Copy { from, to, width, height } => unsafe {
                bytes::copy(device, queue, [from, to], width, height)?
            },
            // SAFETY: see the module's note.
            Command::Fill { to, pattern } => unsafe { bytes::fill(device, queue, to, pattern)? },
            // SAFETY: see the module's note.
            Command::Launch { program, arguments, workgroups, .. } => unsafe {
                let program = downcast::<Program>(program)?;
                program.launch(&device.context, queue, arguments, workgroups)?
            },
        };
        Ok(Some(event))
    }
}

impl backend::Stream for Stream {
    fn record(&mut self, command: Command<'_>) -> Result<(), Fault> {
        self.inside.get_or_insert_with(exit::enter);
        let event = self.enqueue(command)?;
        self.recorded.events.extend(event);
        Ok(())
    }

    fn begin_timing(&mut self) -> Result<(), Fault> {
        self.timed_from = self.recorded.events.len();
        Ok(())
    }

    fn end_timing(&mut self, stamp: Stamp) -> Result<(), Fault> {
        self.inside.get_or_insert_with(exit::enter);
        if self.recorded.events.len() == self.timed_from {
            self.record_moment()?;
        }
        self.recorded.stamps.get_mut().push((self.timed_from, stamp));
        Ok(())
    }

    fn commit(&mut self, mark: Mark) {
        let _inside = self.inside.take().unwrap_or_else(exit::enter);
        // Nothing could tell any more when the work is done.
        if let Err(cause) = self.completion.watch(mark, std::mem::take(&mut self.recorded)) {
            self.completion.progress.running.signal().lose(&cause);
        }
    }

    // Each submission was flushed as it was committed. Core flushes when someone is about to wait.
    fn flush(&mut self, _mark: Mark) -> Result<(), Fault> {
        self.completion.progress.running.hurry();
        Ok(())
    }

    fn prefetch(&mut self, region: Region<'_>, to: Side) -> Result<(), Fault> {
        if self.device.migrates {
            let flags = if to == Side::Host { CL_MIGRATE_MEM_OBJECT_HOST } else { 0 };
            let queue = &self.completion.progress.queue;
            // SAFETY: see the module's note. The device has the call.
            let event = unsafe { queue.migrate(start(region)?, region.bytes as usize, flags) };
            self.recorded.events.push(event?);
        }
        Ok(())
    }
}
