//! Writing a trace, on a thread of its own.

use std::{
    fmt,
    fs::File,
    io::{self, BufWriter, Write},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use parking_lot::{Condvar, Mutex};
use web_time::Instant;

use super::{Event, FORMAT, Header, Record, VERSION};
use crate::{Device, Error, Result, health::Health};

/// The most events that wait to be written. When the output is this far behind, the program waits.
const BACKLOG: usize = 16_384;
/// The longest that an event waits before it is written, and so the most that a crash loses.
const LATENCY: Duration = Duration::from_millis(20);

/// Where a device's events go.
#[derive(Default)]
pub(crate) struct Recorder {
    on: AtomicBool,
    tapes: Mutex<Vec<Arc<Tape>>>,
}

/// One recording.
struct Tape {
    began: Instant,
    spool: Mutex<Spool>,
    changed: Condvar,
    writer: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Default)]
struct Spool {
    records: Vec<Record>,
    closed: bool,
    failure: Option<String>,
}

impl Recorder {
    #[inline]
    pub fn emit(&self, event: impl FnOnce() -> Event) {
        if self.on.load(Ordering::Relaxed) {
            self.distribute(event());
        }
    }

    #[inline(never)]
    fn distribute(&self, event: Event) {
        if let Some((last, others)) = self.tapes.lock().split_last() {
            others.iter().for_each(|tape| tape.push(event.clone()));
            last.push(event);
        }
    }

    fn change_tapes<R>(&self, change: impl FnOnce(&mut Vec<Arc<Tape>>) -> R) -> R {
        let mut tapes = self.tapes.lock();
        let result = change(&mut tapes);
        self.on.store(!tapes.is_empty(), Ordering::Relaxed);
        result
    }

    pub fn stop_all(&self) {
        self.change_tapes(std::mem::take).iter().for_each(|tape| tape.close());
    }
}

impl Tape {
    fn record(&self, event: Event) -> Record {
        Record(self.began.elapsed().as_nanos() as u64, event)
    }

    fn push(&self, event: Event) {
        let mut spool = self.spool.lock();
        self.changed
            .wait_while(&mut spool, |spool| spool.records.len() >= BACKLOG && !spool.closed);
        if !spool.closed {
            spool.records.push(self.record(event));
            if spool.records.len() == BACKLOG / 2 {
                self.changed.notify_all();
            }
        }
    }

    fn close(&self) {
        let mut spool = self.spool.lock();
        if !std::mem::replace(&mut spool.closed, true) {
            spool.records.push(self.record(Event::End));
        }
        drop(spool);
        self.changed.notify_all();
        // Held across the join, so that a second closer waits for the last bytes too.
        let mut writer = self.writer.lock();
        if writer.take().is_some_and(|writer| writer.join().is_err()) {
            self.spool.lock().failure = Some("its output panicked".into());
        }
    }

    fn write(&self, header: &Header, output: impl Write) -> io::Result<()> {
        let mut output = BufWriter::with_capacity(1 << 16, output);
        write_line(&mut output, header)?;
        let mut records = Vec::new();
        loop {
            let mut spool = self.spool.lock();
            if !spool.closed && spool.records.len() < BACKLOG / 2 {
                self.changed.wait_for(&mut spool, LATENCY);
            }
            std::mem::swap(&mut records, &mut spool.records);
            let closed = spool.closed;
            drop(spool);
            self.changed.notify_all();
            records.drain(..).try_for_each(|record| write_line(&mut output, &record))?;
            output.flush()?;
            if closed {
                return Ok(());
            }
        }
    }
}

fn write_line(output: &mut impl Write, line: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *output, line)?;
    output.write_all(b"\n")
}

/// Lets the program go on when the writer ends, however it ends.
struct ReleaseProgram<'a>(&'a Tape);

impl Drop for ReleaseProgram<'_> {
    fn drop(&mut self) {
        self.0.spool.lock().closed = true;
        self.0.changed.notify_all();
    }
}

/// A trace being written. It ends when this is finished or dropped, or when the device closes.
#[must_use = "the recording ends when this is dropped"]
pub struct Recording {
    health: Arc<Health>,
    tape: Arc<Tape>,
}

impl Recording {
    pub(crate) fn start(device: &Device, output: Box<dyn Write + Send>) -> Result<Self> {
        Ok(Self { health: device.core.health.clone(), tape: start_tape(device, output)? })
    }

    /// Records for the device's whole life if `TENURE_TRACE` names a file. The files of a
    /// process's later devices get a number: `run.trace`, `run.trace.1` and so on.
    pub(crate) fn start_from_environment(device: &Device) -> Result<()> {
        static STARTED: AtomicU32 = AtomicU32::new(0);
        let Some(mut path) = std::env::var_os("TENURE_TRACE").filter(|path| !path.is_empty())
        else {
            return Ok(());
        };
        if let number @ 1.. = STARTED.fetch_add(1, Ordering::Relaxed) {
            path.push(format!(".{number}"));
        }
        let file = File::create(&path).map_err(|error| Error::Recording {
            cause: format!("TENURE_TRACE names {:?}: {error}", PathBuf::from(path)),
        })?;
        start_tape(device, Box::new(file)).map(drop)
    }

    /// Ends the trace, and waits until all of it is written.
    ///
    /// # Errors
    /// [`Error::Recording`] if the output failed. The trace stopped there, and the program went on.
    pub fn finish(self) -> Result<()> {
        self.stop();
        let failure = self.tape.spool.lock().failure.take();
        failure.map_or(Ok(()), |cause| Err(Error::Recording { cause }))
    }

    fn stop(&self) {
        let recorder = &self.health.recorder;
        recorder.change_tapes(|tapes| tapes.retain(|tape| !Arc::ptr_eq(tape, &self.tape)));
        self.tape.close();
    }
}

fn start_tape(device: &Device, output: Box<dyn Write + Send>) -> Result<Arc<Tape>> {
    let header = Header {
        format: FORMAT.into(),
        version: VERSION,
        backend: device.info().backend,
        device: device.info().name.clone(),
        budget: device.budget(),
    };
    let (spool, changed, writer) = Default::default();
    let tape = Arc::new(Tape { began: Instant::now(), spool, changed, writer });
    let writer = thread::Builder::new().name("tenure-trace".into()).spawn({
        let tape = tape.clone();
        move || {
            let _release = ReleaseProgram(&tape);
            if let Err(error) = tape.write(&header, output) {
                log::warn!("the trace stops here: {error}");
                tape.spool.lock().failure = Some(error.to_string());
            }
        }
    });
    *tape.writer.lock() =
        Some(writer.map_err(|error| Error::Recording { cause: error.to_string() })?);
    device.core.with_pool_history(|history| {
        tape.spool.lock().records.extend(history.into_iter().map(|event| Record(0, event)));
        device.core.health.recorder.change_tapes(|tapes| tapes.push(tape.clone()));
    });
    Ok(tape)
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
