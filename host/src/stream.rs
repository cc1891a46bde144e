//! A stream on the host: a line of submissions.

use std::{cell::Cell, collections::VecDeque, sync::Arc};

use parking_lot::Mutex;

use tenure_core::{
    Fence,
    backend::{self, Command, Fault, Mark, Signal, Stamp, is_done},
};

use crate::{Machine, step::Steps};

thread_local! {
    /// The address of the worker whose submission this thread is running, or 0.
    static RUNNING: Cell<usize> = const { Cell::new(0) };
}

pub(crate) fn is_in_kernel() -> bool {
    RUNNING.get() != 0
}

pub(crate) struct Worker {
    pub signal: Signal,
    pub line: Mutex<Line>,
    #[cfg(not(target_family = "wasm"))]
    pub changed: parking_lot::Condvar,
    /// Held while a submission runs, by the worker's thread or by one that steps by hand.
    pub running: Mutex<()>,
}

#[derive(Default)]
pub(crate) struct Line {
    pub submissions: VecDeque<(Steps, Mark)>,
    pub closed: bool,
}

/// What came of trying to run a stream's next submission.
pub(crate) enum Attempt {
    Ran,
    Empty,
    /// It waits for this fence of another stream.
    Blocked(Fence),
}

impl Worker {
    /// Runs the next submission on this thread, if `allowed` still holds once it is its turn.
    pub fn run_next(&self, allowed: impl FnOnce() -> bool) -> Attempt {
        let running = self.running.lock();
        let mut line = self.line.lock();
        if self.signal.is_lost() {
            let abandoned = std::mem::take(&mut line.submissions);
            drop((line, running, abandoned));
            return Attempt::Empty;
        }
        let waits = line.submissions.front().into_iter().flat_map(|(steps, _)| &steps.waits);
        if let Some(fence) = waits.copied().find(|at| !matches!(is_done(*at), Ok(true))) {
            return Attempt::Blocked(fence);
        }
        let next = line.submissions.pop_front_if(|_| allowed());
        drop(line);
        let Some((steps, mark)) = next else { return Attempt::Empty };
        let outer = RUNNING.replace(std::ptr::from_ref(self).addr());
        let outcome = steps.run(|program| self.signal.keep_until(mark, Arc::new(program)));
        RUNNING.set(outer);
        match outcome {
            Ok(()) => self.signal.reach(mark),
            Err(cause) => self.signal.lose(&cause),
        }
        Attempt::Ran
    }

    pub fn is_running_here(&self) -> bool {
        RUNNING.get() == std::ptr::from_ref(self).addr()
    }

    /// The fences of other streams that the submissions up to `fence` have yet to wait for.
    pub fn waits_up_to(&self, fence: Fence) -> Vec<Fence> {
        let submissions = &self.line.lock().submissions;
        let count = submissions.partition_point(|(_, mark)| !mark.covers(fence)) + 1;
        submissions.iter().take(count).flat_map(|(steps, _)| &steps.waits).copied().collect()
    }

    pub fn backlog(&self) -> usize {
        self.line.lock().submissions.len()
    }
}

pub(crate) struct Stream {
    machine: Arc<Machine>,
    worker: Arc<Worker>,
    recorded: Steps,
}

impl Stream {
    pub fn start(machine: &Arc<Machine>, signal: Signal) -> Result<Self, Fault> {
        let worker = Arc::new(Worker {
            signal,
            line: Mutex::default(),
            #[cfg(not(target_family = "wasm"))]
            changed: parking_lot::Condvar::new(),
            running: Mutex::default(),
        });
        worker.clone().start(machine.clone())?;
        machine.workers.lock().push(Arc::downgrade(&worker));
        Ok(Self { machine: machine.clone(), worker, recorded: Steps::default() })
    }
}

impl backend::Stream for Stream {
    fn record(&mut self, command: Command<'_>) -> Result<(), Fault> {
        self.machine.faults.on_call()?;
        self.recorded.push(command)
    }

    fn begin_timing(&mut self) -> Result<(), Fault> {
        self.recorded.begin_timing();
        Ok(())
    }

    fn end_timing(&mut self, stamp: Stamp) -> Result<(), Fault> {
        self.recorded.end_timing(stamp);
        Ok(())
    }

    fn commit(&mut self, mark: Mark) {
        self.worker.line.lock().submissions.push_back((std::mem::take(&mut self.recorded), mark));
        self.worker.wake(&self.machine);
    }

    fn flush(&mut self, _mark: Mark) -> Result<(), Fault> {
        Ok(())
    }
}

impl Drop for Stream {
    // The line is finished all the same: each step keeps its memory alive.
    fn drop(&mut self) {
        self.worker.line.lock().closed = true;
        self.worker.wake(&self.machine);
    }
}
