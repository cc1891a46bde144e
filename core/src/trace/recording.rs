//! Starting and ending recordings.

use std::{
    fmt,
    fs::File,
    io::Write,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use super::{
    recorder::{Recorder, Subject},
    sink::{Overflow, Sink},
    survey::Occasion,
    writer::start_trace,
};
use crate::values::{Error, Result};

/// A trace being written. It ends when this is finished or dropped, or when the device closes.
///
/// The trace is whole: if its output falls 32,768 events behind, the program waits for it.
/// In a browser each line is written within the call that causes it.
#[must_use = "the recording ends when this is dropped"]
pub struct Recording {
    device: Arc<str>,
    recorder: Arc<Recorder>,
    sink: Arc<Sink>,
}

impl Recording {
    pub(crate) fn start(
        subject: &Arc<dyn Subject>,
        device: Arc<str>,
        output: Box<dyn Write + Send>,
    ) -> Result<Self> {
        let sink = start_trace(subject, output, Overflow::Wait)?;
        Ok(Self { device, recorder: subject.recorder().clone(), sink })
    }

    /// Ends the trace, and waits until all of it is written.
    ///
    /// # Errors
    /// [`Error::Recording`] if the output failed. The trace stopped there, and the program went on.
    pub fn finish(self) -> Result<()> {
        self.stop().map_err(|cause| Error::Recording { cause })
    }

    fn stop(&self) -> Result<(), String> {
        if !self.recorder.process.is_current() {
            return Err("it belongs to the process that this one was forked from".into());
        }
        self.recorder.survey(Occasion::Edge);
        self.recorder.remove(&self.sink);
        self.sink.close()
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        drop(self.stop());
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording").field("device", &self.device).finish_non_exhaustive()
    }
}

/// Obeys `TENURE_ATTACH` and `TENURE_TRACE`. The files of a process's later devices get a number:
/// `run.trace`, `run.trace.1` and so on.
pub(crate) fn record_from_environment(subject: &Arc<dyn Subject>) -> Result<()> {
    static STARTED: AtomicU32 = AtomicU32::new(0);
    #[cfg(any(unix, windows))]
    if crate::values::is_switched_on("TENURE_ATTACH") {
        super::attach::listen(subject)?;
    }
    let path = std::env::var_os("TENURE_TRACE").filter(|path| !path.is_empty());
    let Some(mut path) = path else { return Ok(()) };
    if let number @ 1.. = STARTED.fetch_add(1, Ordering::Relaxed) {
        path.push(format!(".{number}"));
    }
    let file = File::create(&path).map_err(|error| Error::Recording {
        cause: format!("TENURE_TRACE names {path:?}: {error}"),
    })?;
    start_trace(subject, Box::new(file), Overflow::Wait).map(drop)
}
