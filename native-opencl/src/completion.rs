//! A stream's submissions in flight, as the completion thread and the other streams see them.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use smallvec::SmallVec;
use tenure_core::{
    Fence,
    backend::{self, Fault, Mark, Signal, Stamp, StreamId, Watched, is_done, sleep_until_done},
};

use crate::driver::{CommandQueue, Event, Status};

/// What one submission has put in its queue.
#[derive(Default)]
pub(crate) struct Submission {
    /// Of its commands, in order.
    pub events: SmallVec<[Event; 2]>,
    /// The points of other streams that it waits for.
    pub follows: Vec<(Weak<Progress>, Fence)>,
    /// Each with the index of the event that has its times.
    pub stamps: Mutex<Vec<(usize, Stamp)>>,
}

impl Watched for Submission {
    // NVIDIA's and Intel's drivers spin in a wait.
    const IS_POLLED: bool = true;

    fn is_pending(&self) -> bool {
        self.events.iter().any(Event::is_pending)
    }

    fn wait(&self) -> Result<(), String> {
        // Each is asked, because a command may succeed although the one before it failed.
        let ended = self.events.iter().try_for_each(Event::wait);
        ended.map_err(|status| format!("while its work ran, {status}"))?;
        for (index, stamp) in std::mem::take(&mut *self.stamps.lock()) {
            if let Ok([start, end]) = self.events[index].times() {
                stamp.report(start, end);
            }
        }
        // Whoever sees this work done must see that done too, even if its thread lags.
        for (other, fence) in &self.follows {
            other.upgrade().inspect(|other| other.running.hurry());
            sleep_until_done(*fence).map_err(|loss| loss.to_string())?;
        }
        Ok(())
    }
}

/// A stream's queue and how far it has got, which other streams need too.
pub(crate) struct Progress {
    pub queue: CommandQueue,
    /// All of them are flushed.
    pub running: Arc<backend::Progress<Submission>>,
}

impl Progress {
    /// Holds `waiter` until `fence`, a point of this stream, unless that is done.
    pub fn precede(&self, fence: Fence, waiter: &CommandQueue) -> Result<Option<Event>, Status> {
        let covering = self.running.covering(fence);
        if matches!(is_done(fence), Ok(true)) {
            return Ok(None);
        }
        if let Some(last) = covering.as_ref().and_then(|submission| submission.events.last()) {
            return waiter.follow(last).map(Some);
        }
        // Another thread has recorded that work, and not yet committed it.
        let marker = self.queue.marker()?;
        self.queue.flush()?;
        waiter.follow(&marker).map(Some)
    }

    fn finish(&self) {
        if let Err(status) = self.queue.finish() {
            self.running.signal().lose(&status.to_string());
        }
    }
}

/// The submitting side of a stream's progress. Dropping it waits for the stream's work.
pub(crate) struct Completion {
    thread: backend::Completion<Submission>,
    pub progress: Arc<Progress>,
}

impl Completion {
    /// Starts the work up to `mark`, and signals that when its commands have ended.
    pub fn watch(&mut self, mark: Mark, mut submission: Submission) -> Result<(), String> {
        let queue = &self.progress.queue;
        // With no command of ours, the submission may stand for a borrower's.
        if submission.events.is_empty() {
            submission.events.push(queue.marker().map_err(|status| status.to_string())?);
        }
        queue.flush().map_err(|status| status.to_string())?;
        self.thread.watch(mark, submission).map_err(|fault| match fault {
            Fault::Refused(cause) => cause,
            other => format!("{other:?}"),
        })
    }
}

impl Drop for Completion {
    fn drop(&mut self) {
        self.progress.finish();
        self.thread.close();
        self.progress.running.signal().wait_for_releases();
    }
}

/// The streams of a device.
#[derive(Default)]
pub(crate) struct Streams(Mutex<Vec<(StreamId, Weak<Progress>)>>);

impl Streams {
    pub fn start(&self, queue: CommandQueue, signal: Signal) -> Completion {
        let (id, running) = (signal.stream(), backend::Progress::new(signal));
        let thread = backend::Completion::new(running.clone(), "tenure-opencl");
        let progress = Arc::new(Progress { queue, running });
        self.0.lock().push((id, Arc::downgrade(&progress)));
        Completion { thread, progress }
    }

    pub fn get(&self, id: StreamId) -> Option<Arc<Progress>> {
        self.0.lock().iter().find(|(theirs, _)| *theirs == id)?.1.upgrade()
    }

    /// If the device is lost, waits until the driver has stopped running its work.
    pub fn finish_if_lost(&self) {
        let all: Vec<_> = self.0.lock().iter().filter_map(|(_, each)| each.upgrade()).collect();
        all.iter()
            .filter(|stream| stream.running.signal().is_lost())
            .for_each(|stream| stream.finish());
    }
}
