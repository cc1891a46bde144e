//! Learning that work is done, with no caller polling the device.
//!
//! A flush records an event. Each stream has a thread that waits for its events in turn, and so
//! is also the one to see a kernel's fault.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};
use rustc_hash::FxHashMap;
use tenure_core::{
    Fence,
    backend::{Fault, Mark, Object, Signal},
};

use crate::driver::{Event, Stream, is_forked};

/// Short work ends sooner than a sleeping thread wakes, so waiters only yield for this long.
const EAGER: Duration = Duration::from_micros(200);

/// Yields while `is_pending`, for as long as that is quicker than sleeping.
pub(crate) fn linger(is_pending: impl Fn() -> bool) {
    let began = Instant::now();
    while is_pending() && began.elapsed() < EAGER {
        thread::yield_now();
    }
}

/// A stream and its events, as its waiter and the other streams see them.
pub(crate) struct Progress {
    state: Mutex<State>,
    changed: Condvar,
    pub stream: Stream,
    /// The application has the stream's handle, and may be capturing a graph on it.
    pub exposed: AtomicBool,
    signal: Arc<Signal>,
}

#[derive(Default)]
struct State {
    flushes: VecDeque<Flush>,
    spare: Vec<Arc<Event>>,
    closed: bool,
}

struct Flush {
    mark: Mark,
    event: Arc<Event>,
    _programs: Vec<Object>,
}

impl Progress {
    pub fn new(stream: Stream, signal: Signal) -> Arc<Self> {
        let ((state, changed, exposed), signal) = (Default::default(), Arc::new(signal));
        stream.context.witness.get_or_init(|| Arc::downgrade(&signal));
        Arc::new(Self { state, changed, stream, exposed, signal })
    }

    /// Holds `follower` until this stream has reached `fence`, or its present end.
    pub fn precede(&self, follower: &Stream, fence: Option<Fence>) -> Result<(), Fault> {
        // A flush's event may lie nearer to the fence than the end does. The lock keeps it from
        // being recorded anew.
        let state = self.state.lock();
        let covers = |flush: &&Flush| fence.is_some_and(|fence| flush.mark.covers(fence));
        if let Some(flush) = state.flushes.iter().find(covers) {
            return follower.follow(&flush.event);
        }
        drop(state);
        self.with_event(|event| self.record(event).and_then(|()| follower.follow(event)))
    }

    /// Lends an event. A wait keeps what it stood for then, so it is spare again at once.
    pub fn with_event(
        &self,
        action: impl FnOnce(&Event) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let event = self.take_event()?;
        let outcome = action(&event);
        self.state.lock().spare.push(event);
        outcome
    }

    /// This stream's failure, as another device is to see it.
    pub fn blame(&self, fault: Fault) -> Fault {
        let Fault::Lost(cause) = fault else { return fault };
        self.signal.lose(&cause);
        Fault::Refused(format!("the other device is lost: {cause}"))
    }

    fn take_event(&self) -> Result<Arc<Event>, Fault> {
        let spare = self.state.lock().spare.pop();
        spare.map_or_else(|| Event::new(&self.stream.context).map(Arc::new), Ok)
    }

    fn record(&self, event: &Event) -> Result<(), Fault> {
        // The event would become part of the graph, and asking about it would spoil that.
        if self.exposed.load(Ordering::Relaxed) && self.stream.is_capturing()? {
            let problem =
                "the queue's stream is being captured: end the capture before waiting for it";
            return Err(Fault::Refused(problem.into()));
        }
        self.stream.record(event)
    }

    fn wait_until_closed(&self) {
        loop {
            linger(|| self.state.try_lock().is_none_or(|state| state.is_idle()));
            let mut state = self.state.lock();
            self.changed.wait_while(&mut state, |state| state.is_idle());
            let Some(Flush { mark, event, .. }) = state.flushes.front() else { return };
            let (mark, event) = (*mark, event.clone());
            drop(state);
            if let Err(fault) = event.wait(EAGER) {
                return self.give_up(fault);
            }
            self.signal.reach(mark);
            let mut state = self.state.lock();
            let _done = state.flushes.pop_front();
            state.spare.push(event);
            drop(state);
        }
    }

    /// Nobody can tell any more when work is done.
    fn give_up(&self, fault: Fault) {
        let cause = match fault {
            Fault::Lost(cause) | Fault::Refused(cause) => cause,
            other => format!("waiting for its work failed: {other:?}"),
        };
        self.signal.lose(self.stream.context.lose(cause));
    }
}

impl State {
    fn is_idle(&self) -> bool {
        self.flushes.is_empty() && !self.closed
    }
}

/// The submitting side of a stream's progress.
pub(crate) struct Completion {
    pub progress: Arc<Progress>,
    /// The end of the last submission.
    pub latest: Option<Mark>,
    /// Those launched since the last flush, by address.
    programs: FxHashMap<usize, Object>,
    waiter: Option<JoinHandle<()>>,
}

impl Completion {
    pub fn new(progress: Arc<Progress>) -> Self {
        Self { progress, latest: None, programs: FxHashMap::default(), waiter: None }
    }

    /// Keeps a program loaded until the work so far, and the next launch, is done.
    #[inline]
    pub fn keep(&mut self, program: &Object) {
        self.programs.entry(Arc::as_ptr(program).addr()).or_insert_with(|| program.clone());
    }

    /// Signals `mark` once the work so far is done.
    pub fn watch(&mut self, mark: Mark) -> Result<(), Fault> {
        let progress = &self.progress;
        let event = progress.take_event()?;
        if let Err(fault) = progress.record(&event) {
            progress.state.lock().spare.push(event);
            return Err(fault);
        }
        if self.waiter.is_none() {
            let (thread, progress) =
                (thread::Builder::new().name("tenure-cuda".into()), progress.clone());
            let thread = thread.spawn(move || progress.wait_until_closed());
            self.waiter = Some(thread.map_err(|error| Fault::Refused(error.to_string()))?);
        }
        let _programs = self.programs.drain().map(|(_, program)| program).collect();
        progress.state.lock().flushes.push_back(Flush { mark, event, _programs });
        progress.changed.notify_one();
        Ok(())
    }
}

impl Drop for Completion {
    fn drop(&mut self) {
        let progress = &self.progress;
        if is_forked() {
            return std::mem::forget((self.waiter.take(), progress.clone()));
        }
        progress.state.lock().closed = true;
        progress.changed.notify_one();
        // A task that the waiter wakes may drop the device on the waiter's own thread.
        if let Some(waiter) =
            self.waiter.take_if(|waiter| waiter.thread().id() != thread::current().id())
        {
            drop(waiter.join());
        }
        // Core's last flush may have failed, and borrowers may have added work.
        match progress.stream.finish() {
            Ok(()) => self.latest.into_iter().for_each(|mark| progress.signal.reach(mark)),
            Err(fault) => progress.give_up(fault),
        }
    }
}
