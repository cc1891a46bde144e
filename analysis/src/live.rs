//! A history that grows on another thread, from a trace that is still being written.

use std::{io, sync::Arc, time::Duration};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tenure_core::{
    Device,
    trace::{Record, Recording},
};
use web_time::Instant;

use crate::history::History;
#[cfg(not(target_family = "wasm"))]
use crate::spool::Spool;

/// The events that are remembered, which take up to about 150 MiB.
const MOST_EVENTS: u64 = 1_000_000;
/// Events come a little after they happen, so the present is taken to be this much earlier.
const LAG: Duration = Duration::from_millis(50);

/// Feeds a history from a running program.
pub struct Live {
    /// Dropped first, so that its last records still have a reader.
    recording: Option<Recording>,
    shared: Arc<Shared>,
    /// For saving it.
    #[cfg(not(target_family = "wasm"))]
    pub spool: Spool,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    ended: Condvar,
}

/// What has been read so far.
#[derive(Default)]
pub struct State {
    /// Empty, with no backend, until the trace's header has come.
    pub history: History,
    /// Whether no more will come.
    pub has_ended: bool,
    /// The time of the last record, and when it came.
    heard: Option<(u64, Instant)>,
}

impl Live {
    /// Reads `input` until it ends, or until the first record after this is dropped.
    #[cfg(not(target_family = "wasm"))]
    pub fn follow(input: impl io::Read + Send + 'static) -> io::Result<Self> {
        Self::follow_made(move || input)
    }

    /// The same, for an input that has to stay on the thread that reads it.
    #[cfg(not(target_family = "wasm"))]
    pub fn follow_made<R: io::Read>(
        input: impl FnOnce() -> R + Send + 'static,
    ) -> io::Result<Self> {
        let (shared, spool) = (Arc::<Shared>::default(), Spool::new());
        let (fed, tapped) = (shared.clone(), spool.clone());
        std::thread::Builder::new().name("tenure-viewer".into()).spawn(move || {
            let outcome = feed(&fed, tapped.tap(input()));
            let state = &mut *fed.state.lock();
            match outcome {
                Err(error) => state.history.note(format!("The trace cannot be read on: {error}")),
                Ok(()) if state.history.complete => {}
                Ok(()) => state.history.note("The program ended without closing its device."),
            }
            state.has_ended = true;
            fed.ended.notify_all();
        })?;
        Ok(Self { shared, recording: None, spool })
    }

    /// Records `device` until this is dropped.
    #[cfg(not(target_family = "wasm"))]
    pub fn of(device: &Device) -> io::Result<Self> {
        let (input, output) = io::pipe()?;
        let mut live = Self::follow(input)?;
        live.recording = Some(device.record(output).map_err(io::Error::other)?);
        Ok(live)
    }

    /// Records `device` until this is dropped.
    #[cfg(target_family = "wasm")]
    pub fn of(device: &Device) -> io::Result<Self> {
        let shared = Arc::<Shared>::default();
        let recording = device.record(Lines(shared.clone())).map_err(io::Error::other)?;
        Ok(Self { shared, recording: Some(recording) })
    }

    /// Another handle to the same history. This one still does the recording, if any.
    #[cfg(not(target_family = "wasm"))]
    pub fn share(&self) -> Self {
        Self { recording: None, shared: self.shared.clone(), spool: self.spool.clone() }
    }

    /// The history up to now. It does not grow while this is held.
    pub fn lock(&self) -> MutexGuard<'_, State> {
        let mut state = self.shared.state.lock();
        if let Some((time, came)) = state.heard.filter(|_| !state.has_ended) {
            let silence = came.elapsed().saturating_sub(LAG).as_nanos() as u64;
            state.history.pass_time(time.saturating_add(silence));
        }
        state
    }

    /// Stops recording, if this records, and waits at most `patience` for the trace to end.
    pub fn finish(mut self, patience: Duration) -> History {
        self.recording = None;
        let mut state = self.shared.state.lock();
        self.shared.ended.wait_while_for(&mut state, |state| !state.has_ended, patience);
        drop(state);
        std::mem::take(&mut self.lock().history)
    }
}

impl State {
    fn apply(&mut self, record: &Record) {
        self.history.apply(record);
        self.history.keep_within(MOST_EVENTS);
        self.heard = Some((record.0, Instant::now()));
    }
}

/// In a browser there is no thread to read on, and each write is one whole line of the trace.
#[cfg(target_family = "wasm")]
struct Lines(Arc<Shared>);

#[cfg(target_family = "wasm")]
impl io::Write for Lines {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let state = &mut *self.0.state.lock();
        if state.history.source.backend.is_none() {
            state.history = History::of(&serde_json::from_slice(line)?);
        } else {
            state.apply(&serde_json::from_slice(line)?);
            state.has_ended = state.history.complete;
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(not(target_family = "wasm"))]
fn feed(shared: &Arc<Shared>, input: impl io::BufRead) -> tenure_core::Result<()> {
    let reader = tenure_core::trace::Reader::new(input)?;
    shared.state.lock().history = History::of(reader.header());
    for record in reader.take_while(|_| Arc::strong_count(shared) > 1) {
        let record = record?;
        shared.state.lock().apply(&record);
    }
    Ok(())
}
