//! A stream on the host: a line of submissions.

use std::{collections::VecDeque, sync::Arc};

use parking_lot::Mutex;

use super::{Machine, step::Steps};
use crate::{
    Fence,
    backend::{self, Command, Fault, Mark, Signal},
};

pub(super) struct Worker {
    pub signal: Signal,
    pub line: Mutex<Line>,
    #[cfg(not(target_family = "wasm"))]
    pub changed: parking_lot::Condvar,
    /// Held while a submission runs, by the worker's thread or by one that steps by hand.
    pub running: Mutex<()>,
}

#[derive(Default)]
pub(super) struct Line {
    pub submissions: VecDeque<(Steps, Mark)>,
    pub closed: bool,
}

/// What came of trying to run a stream's next submission.
pub(super) enum Attempt {
    Ran,
    Empty,
    /// It waits for this fence of another stream.
    Blocked(Fence),
}

impl Worker {
    /// Runs the next submission on this thread, if `allowed` still holds once it is its turn.
    pub fn run_next(&self, allowed: impl FnOnce() -> bool) -> Attempt {
        let _running = self.running.lock();
        let mut line = self.line.lock();
        if self.signal.is_lost() {
            let abandoned = std::mem::take(&mut line.submissions);
            drop(line);
            drop(abandoned);
            return Attempt::Empty;
        }
        let waits = line.submissions.front().into_iter().flat_map(|(steps, _)| &steps.waits);
        if let Some(fence) = waits.copied().find(|at| !at.timeline.has_reached(at.value)) {
            return Attempt::Blocked(fence);
        }
        let next = line.submissions.pop_front_if(|_| allowed());
        drop(line);
        let Some((steps, mark)) = next else { return Attempt::Empty };
        match steps.run() {
            Ok(()) => self.signal.reach(mark),
            Err(cause) => self.signal.lose(&cause),
        }
        Attempt::Ran
    }

    pub fn backlog(&self) -> usize {
        self.line.lock().submissions.len()
    }
}

pub(super) struct Stream {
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
