//! A stream's events. A flush records one, and the completion thread waits for it, and so is also
//! the one to see a kernel's fault.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tenure_core::{
    Fence,
    backend::{self, Fault, Mark, Object, Signal, Stamp, Watched},
};

use crate::{
    driver::{Context, Event, Stream, is_forked},
    events::{Clock, Events, Span, Taken},
};

/// Waking from the driver's sleep takes longer than short work does, so a wait polls for this long.
const EAGER: Duration = Duration::from_micros(200);

/// With this many spans unreported, their times are collected without anyone's asking.
const MOST_SPANS: usize = 256;

struct Flush {
    taken: Taken,
    context: Arc<Context>,
    _programs: Vec<Object>,
    spans: Mutex<Vec<Span>>,
    clock: Arc<Clock>,
}

impl Watched for Flush {
    const IS_POLLED: bool = false;

    fn wait(&self) -> Result<(), String> {
        self.taken.wait(EAGER).map_err(|fault| give_up(&self.context, fault))?;
        self.spans.lock().drain(..).for_each(|span| self.clock.report(span));
        Ok(())
    }
}

/// Nobody can tell any more when work is done. Returns the first cause of that.
fn give_up(context: &Context, fault: Fault) -> String {
    let cause = match fault {
        Fault::Lost(cause) | Fault::Refused(cause) => cause,
        other => format!("waiting for its work failed: {other:?}"),
    };
    context.lose(cause).into()
}

/// A stream and its events, as the other streams see them.
pub(crate) struct Progress {
    flushes: Arc<backend::Progress<Flush>>,
    events: Events,
    pub stream: Stream,
    /// The application has the stream's handle, and may be capturing a graph on it.
    pub exposed: AtomicBool,
    signal: Arc<Signal>,
}

impl Progress {
    pub fn new(stream: Stream, signal: Signal) -> Arc<Self> {
        let (flushes, signal) = (backend::Progress::new(signal.clone()), Arc::new(signal));
        stream.context.witness.get_or_init(|| Arc::downgrade(&signal));
        let events = Events::new(&stream.context, Event::new);
        Arc::new(Self { flushes, events, stream, exposed: false.into(), signal })
    }

    /// Holds `follower` until this stream has reached `fence`, or its present end.
    pub fn precede(&self, follower: &Stream, fence: Option<Fence>) -> Result<(), Fault> {
        // A flush's event may lie nearer to the fence than the end does.
        match fence.and_then(|fence| self.flushes.covering(fence)) {
            Some(flush) => follower.follow(&flush.taken),
            None => follower.follow(&*self.record(&self.events)?),
        }
    }

    /// Lends an event.
    pub fn with_event(
        &self,
        action: impl FnOnce(&Event) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        action(&*self.events.take()?)
    }

    /// This stream's failure, as another device is to see it.
    pub fn blame(&self, fault: Fault) -> Fault {
        let Fault::Lost(cause) = fault else { return fault };
        self.signal.lose(&cause);
        Fault::Refused(format!("the other device is lost: {cause}"))
    }

    /// One of `events` at the stream's present end.
    fn record(&self, events: &Events) -> Result<Taken, Fault> {
        // The event would become part of the graph, and asking about it would spoil that.
        if self.exposed.load(Ordering::Relaxed) && self.stream.is_capturing()? {
            let problem =
                "the queue's stream is being captured: end the capture before waiting for it";
            return Err(Fault::Refused(problem.into()));
        }
        let taken = events.take()?;
        self.stream.record(&taken).map(|()| taken)
    }
}

/// The submitting side of a stream's progress.
pub(crate) struct Completion {
    thread: backend::Completion<Flush>,
    pub progress: Arc<Progress>,
    /// The end of the last submission.
    latest: Option<Mark>,
    /// The programs and graphs that were launched since the last flush, by address.
    programs: FxHashMap<usize, Object>,
    clock: Arc<Clock>,
    /// The start of a span that has yet to end, and those that have since the last flush.
    started: Option<Taken>,
    spans: Vec<Span>,
}

impl Completion {
    pub fn new(progress: Arc<Progress>, clock: Arc<Clock>) -> Self {
        let thread = backend::Completion::new(progress.flushes.clone(), "tenure-cuda");
        let (latest, programs, started, spans) = Default::default();
        Self { thread, progress, latest, programs, clock, started, spans }
    }

    pub fn begin_timing(&mut self) -> Result<(), Fault> {
        self.started = Some(self.progress.record(&self.clock.events)?);
        Ok(())
    }

    pub fn end_timing(&mut self, stamp: Stamp) -> Result<(), Fault> {
        let end = self.progress.record(&self.clock.events)?;
        self.spans.extend(self.started.take().map(|start| Span { start, end, stamp }));
        Ok(())
    }

    #[inline]
    pub fn commit(&mut self, mark: Mark) {
        self.latest = Some(mark);
        if self.spans.len() >= MOST_SPANS {
            // A failure comes again at the next flush.
            drop(self.watch(mark));
        }
    }

    /// Keeps a program loaded until the work so far, and the next launch, is done.
    #[inline]
    pub fn keep(&mut self, program: &Object) {
        self.programs.entry(Arc::as_ptr(program).addr()).or_insert_with(|| program.clone());
    }

    /// Signals `mark` once the work so far is done.
    pub fn watch(&mut self, mark: Mark) -> Result<(), Fault> {
        let flush = Flush {
            taken: self.progress.record(&self.progress.events)?,
            context: self.progress.stream.context.clone(),
            _programs: self.programs.values().cloned().collect(),
            spans: Mutex::new(std::mem::take(&mut self.spans)),
            clock: self.clock.clone(),
        };
        self.thread.watch(mark, flush).map(|()| self.programs.clear())
    }
}

impl Drop for Completion {
    fn drop(&mut self) {
        if is_forked() {
            return std::mem::forget(self.progress.clone());
        }
        self.thread.close();
        // Core's last flush may have failed, and borrowers may have added work.
        let Progress { stream, signal, .. } = &*self.progress;
        match stream.finish() {
            Ok(()) => self.latest.into_iter().for_each(|mark| signal.reach(mark)),
            Err(fault) => signal.lose(&give_up(&stream.context, fault)),
        }
        signal.wait_for_releases();
    }
}
