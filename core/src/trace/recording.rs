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

use super::tape::{Overflow, Tape};
use crate::{Device, Error, Result, health::Health};

/// A trace being written. It ends when this is finished or dropped, or when the device closes.
///
/// The trace is whole: if its output falls 32,768 events behind, the program waits for it.
/// In a browser each line is written within the call that causes it, so the output must not call Tenure.
#[must_use = "the recording ends when this is dropped"]
pub struct Recording {
    health: Arc<Health>,
    tape: Arc<Tape>,
}

impl Recording {
    pub(crate) fn start(device: &Device, output: Box<dyn Write + Send>) -> Result<Self> {
        let tape = Tape::start(&device.core, output, Overflow::Wait)?;
        Ok(Self { health: device.core.health.clone(), tape })
    }

    /// Ends the trace, and waits until all of it is written.
    ///
    /// # Errors
    /// [`Error::Recording`] if the output failed. The trace stopped there, and the program went on.
    pub fn finish(self) -> Result<()> {
        self.stop().map_or(Ok(()), |cause| Err(Error::Recording { cause }))
    }

    fn stop(&self) -> Option<String> {
        if self.health.is_forked() {
            return Some("it belongs to the process that this one was forked from".into());
        }
        self.health.recorder.remove(&self.tape);
        self.tape.close()
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.stop();
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording").field("device", &self.health.name).finish_non_exhaustive()
    }
}

/// Obeys `TENURE_ATTACH` and `TENURE_TRACE`. The files of a process's later devices get a number:
/// `run.trace`, `run.trace.1` and so on.
pub(crate) fn start_from_environment(device: &Device) -> Result<()> {
    static STARTED: AtomicU32 = AtomicU32::new(0);
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    #[cfg(any(unix, windows))]
    if variable("TENURE_ATTACH").is_some_and(|value| value != "0") {
        device.allow_attach()?;
    }
    let Some(mut path) = variable("TENURE_TRACE") else { return Ok(()) };
    if let number @ 1.. = STARTED.fetch_add(1, Ordering::Relaxed) {
        path.push(format!(".{number}"));
    }
    let file = File::create(&path).map_err(|error| Error::Recording {
        cause: format!("TENURE_TRACE names {path:?}: {error}"),
    })?;
    Tape::start(&device.core, Box::new(file), Overflow::Wait).map(drop)
}
