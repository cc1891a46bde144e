//! A stream on the host: a line of submissions, and the thread that runs them.

use std::{
    collections::VecDeque,
    sync::{Arc, atomic::Ordering},
    thread,
};

use parking_lot::{Condvar, Mutex};

use super::{Machine, step::Steps};
use crate::{
    Fence,
    backend::{self, Command, Fault, Mark, Signal},
};

pub(super) struct Worker {
    pub signal: Signal,
    line: Mutex<Line>,
    changed: Condvar,
    /// Held while a submission runs, by the worker's thread or by one that steps by hand.
    running: Mutex<()>,
}

#[derive(Default)]
struct Line {
    submissions: VecDeque<(Steps, Mark)>,
    closed: bool,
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

    /// Makes the thread look again at whether it may run.
    pub fn wake(&self) {
        drop(self.line.lock());
        self.changed.notify_one();
    }

    fn serve(&self, machine: &Machine) {
        loop {
            let paused = || machine.paused.load(Ordering::SeqCst);
            let mut line = self.line.lock();
            self.changed.wait_while(&mut line, |line| {
                !line.closed && (line.submissions.is_empty() || paused())
            });
            let closed = line.closed;
            if line.submissions.is_empty() {
                return;
            }
            drop(line);
            if let Attempt::Blocked(fence) = self.run_next(|| closed || !paused()) {
                // If the device is lost instead, the next attempt finds out.
                drop(fence.sleep(None));
            }
        }
    }
}

pub(super) struct Stream {
    machine: Arc<Machine>,
    worker: Arc<Worker>,
    recorded: Steps,
}

impl Stream {
    pub fn start(machine: &Arc<Machine>, signal: Signal) -> Result<Self, Fault> {
        let (line, changed, running) = Default::default();
        let worker = Arc::new(Worker { signal, line, changed, running });
        let stream =
            Self { machine: machine.clone(), worker: worker.clone(), recorded: Steps::default() };
        let machine = machine.clone();
        let thread =
            thread::Builder::new().name("tenure-host".into()).spawn(move || worker.serve(&machine));
        thread.map_err(|error| Fault::Refused(format!("no thread for a queue: {error}")))?;
        stream.machine.workers.lock().push(Arc::downgrade(&stream.worker));
        Ok(stream)
    }
}

impl backend::Stream for Stream {
    fn record(&mut self, command: Command<'_>) -> Result<(), Fault> {
        self.machine.faults.on_call()?;
        self.recorded.push(command)
    }

    fn commit(&mut self, mark: Mark) {
        self.worker.line.lock().submissions.push_back((std::mem::take(&mut self.recorded), mark));
        self.worker.changed.notify_one();
    }

    fn flush(&mut self, _mark: Mark) -> Result<(), Fault> {
        Ok(())
    }
}

impl Drop for Stream {
    // The thread finishes the line on its own: each step keeps its memory alive.
    fn drop(&mut self) {
        self.worker.line.lock().closed = true;
        self.worker.changed.notify_one();
    }
}
