//! Learning that a submission is done, with no caller polling the device.
//!
//! A thread for each stream sleeps in the driver until the oldest submission ends. Event callbacks
//! would not do: they may come in any order, and the application's wakers and destructors, which
//! run when a fence is reached, may call the driver in ways that a callback must not.

use std::{
    collections::VecDeque,
    sync::{Arc, Weak},
    thread::{self, JoinHandle},
};

use parking_lot::{Condvar, Mutex};
use smallvec::SmallVec;
use tenure_core::{
    Fence,
    backend::{Fault, Mark, Signal},
};

use crate::driver::{CommandQueue, Event, Status};

/// The events of a submission's commands, in order.
pub(crate) type Events = SmallVec<[Event; 2]>;

/// A stream's queue and how far it has got, which other streams need too.
pub(crate) struct Progress {
    pub queue: CommandQueue,
    pub signal: Signal,
    line: Mutex<Line>,
    changed: Condvar,
}

#[derive(Default)]
struct Line {
    /// All of them are flushed.
    running: VecDeque<(Mark, Arc<Events>)>,
    done: Option<Mark>,
    closed: bool,
}

impl Progress {
    /// Starts the work up to `mark`, and signals that when `events` have ended.
    pub fn watch(&self, mark: Mark, mut events: Events) -> Result<(), Status> {
        // With no command of ours, the submission may stand for a borrower's.
        if events.is_empty() {
            events.push(self.queue.marker()?);
        }
        self.queue.flush()?;
        self.line.lock().running.push_back((mark, Arc::new(events)));
        self.changed.notify_one();
        Ok(())
    }

    /// Holds `waiter` until `fence`, a point of this stream, unless that is reached.
    pub fn precede(&self, fence: Fence, waiter: &CommandQueue) -> Result<Option<Event>, Status> {
        let line = self.line.lock();
        if line.done.is_some_and(|done| done.covers(fence)) {
            return Ok(None);
        }
        let place = line.running.partition_point(|(mark, _)| !mark.covers(fence));
        let events = line.running.get(place).map(|(_, events)| events.clone());
        drop(line);
        if let Some(last) = events.as_ref().and_then(|events| events.last()) {
            return waiter.follow(last).map(Some);
        }
        // Another thread has recorded that work, and not yet committed it.
        let marker = self.queue.marker()?;
        self.queue.flush()?;
        waiter.follow(&marker).map(Some)
    }

    fn signal_until_closed(&self) {
        loop {
            let mut line = self.line.lock();
            self.changed.wait_while(&mut line, |line| line.running.is_empty() && !line.closed);
            let Some((mark, events)) = line.running.front().cloned() else { return };
            drop(line);
            // Each is asked, because a command may succeed although the one before it failed.
            if let Err(status) = events.iter().try_for_each(Event::wait) {
                return self.signal.lose(&format!("while its work ran, {status}"));
            }
            let mut line = self.line.lock();
            line.running.pop_front();
            line.done = Some(mark);
            drop(line);
            self.signal.reach(mark);
        }
    }

    fn finish(&self) {
        if let Err(status) = self.queue.finish() {
            self.signal.lose(&status.to_string());
        }
    }
}

/// A stream's thread. Dropping it waits for the stream's work.
pub(crate) struct Completion {
    pub progress: Arc<Progress>,
    waiter: Option<JoinHandle<()>>,
}

impl Drop for Completion {
    fn drop(&mut self) {
        self.progress.finish();
        self.progress.line.lock().closed = true;
        self.progress.changed.notify_one();
        // A task that the thread wakes may drop the device on that very thread.
        if let Some(waiter) =
            self.waiter.take_if(|waiter| waiter.thread().id() != thread::current().id())
        {
            drop(waiter.join());
        }
    }
}

/// The streams of a device.
#[derive(Default)]
pub(crate) struct Streams(Mutex<Vec<(usize, Weak<Progress>)>>);

impl Streams {
    pub fn start(&self, queue: CommandQueue, signal: Signal) -> Result<Completion, Fault> {
        let (number, line, changed) = (signal.number(), Mutex::default(), Condvar::new());
        let progress = Arc::new(Progress { queue, signal, line, changed });
        let waiter = thread::Builder::new().name("tenure-opencl".into()).spawn({
            let progress = progress.clone();
            move || progress.signal_until_closed()
        });
        let waiter =
            waiter.map_err(|error| Fault::Refused(format!("no thread for a queue: {error}")))?;
        self.0.lock().push((number, Arc::downgrade(&progress)));
        Ok(Completion { progress, waiter: Some(waiter) })
    }

    pub fn get(&self, number: usize) -> Option<Arc<Progress>> {
        self.0.lock().iter().find(|(theirs, _)| *theirs == number)?.1.upgrade()
    }

    /// If the device is lost, waits until the driver has stopped running its work.
    pub fn finish_if_lost(&self) {
        let all: Vec<_> = self.0.lock().iter().filter_map(|(_, each)| each.upgrade()).collect();
        all.iter().filter(|stream| stream.signal.is_lost()).for_each(|stream| stream.finish());
    }
}
