//! One device's trace: a list that the program's threads add to, and a thread that writes it to a file.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use rustc_hash::FxHashSet;
use serde_json::json;

use crate::event::{Event, Origin};

/// The longest that an event waits before it is written, and so the most that a crash loses.
const LATENCY: Duration = Duration::from_millis(20);
/// If a disk is so slow that this many are unwritten, the trace stops.
const MOST_UNWRITTEN: usize = 1 << 22;

pub struct Trace {
    began: Instant,
    /// A forked child has the list, but not the thread.
    process: u32,
    takes_stacks: bool,
    is_open: AtomicBool,
    unwritten: Mutex<Vec<(u64, Event)>>,
    output: Mutex<Option<Output>>,
}

struct Output {
    lines: BufWriter<File>,
    written_stacks: FxHashSet<u32>,
    events: Vec<(u64, Event)>,
}

/// A panic must not reach the program, and leaves nothing here that is unsafe to use.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Trace {
    /// It is closed from the start if nobody watches.
    pub fn start(device: &str) -> Arc<Self> {
        let folder = std::env::var_os(crate::FOLDER).map(PathBuf::from);
        folder
            .and_then(|folder| Self::start_in(&folder, device).ok())
            .unwrap_or_else(|| Self::new(None, false))
    }

    fn new(output: Option<Output>, takes_stacks: bool) -> Arc<Self> {
        let (began, process, is_open) =
            (Instant::now(), std::process::id(), output.is_some().into());
        Arc::new(Self {
            began,
            process,
            takes_stacks,
            is_open,
            unwritten: Mutex::default(),
            output: output.into(),
        })
    }

    fn start_in(folder: &Path, device: &str) -> io::Result<Arc<Self>> {
        static STARTED: AtomicU32 = AtomicU32::new(0);
        let (viewer, process) = (File::open(folder.join(crate::LOCK))?, std::process::id());
        // After `exec` the process is the same, and the count begins again.
        let (file, path) = loop {
            let path = folder.join(format!(
                "{process}-{}.{}",
                STARTED.fetch_add(1, Relaxed),
                crate::EXTENSION
            ));
            match File::create_new(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                file => break (file?, path),
            }
        };
        let mut lines = BufWriter::with_capacity(1 << 16, file);
        let header =
            r#""format":"tenure-trace","version":1,"backend":"wgpu","watched":true,"budget":null"#;
        writeln!(lines, r#"{{{header},"device":{}}}"#, json!(device))
            .and_then(|()| lines.flush())?;
        let output = Output { lines, written_stacks: FxHashSet::default(), events: Vec::new() };
        let trace = Self::new(Some(output), !folder.join(crate::NO_STACKS).exists());
        let served = trace.clone();
        thread::Builder::new().name("tenure-watch".into()).spawn(move || {
            while served.is_open.load(Relaxed) {
                if viewer.try_lock_shared().is_ok() {
                    served.is_open.store(false, Relaxed);
                    drop(fs::remove_file(&path));
                }
                thread::sleep(LATENCY);
                served.flush();
            }
        })?;
        Ok(trace)
    }

    #[inline]
    pub fn origin(&self, call: &'static str) -> Origin {
        Origin(
            call,
            (self.takes_stacks && self.is_open.load(Relaxed)).then(tenure_stacks::take).flatten(),
        )
    }

    pub fn push(&self, event: Event) {
        let mut unwritten = lock(&self.unwritten);
        if self.is_open.load(Relaxed) {
            let goes_on = !matches!(event, Event::End) && unwritten.len() < MOST_UNWRITTEN;
            self.is_open.store(goes_on, Relaxed);
            unwritten.push((self.began.elapsed().as_nanos() as u64, event));
        }
    }

    /// Writes what there is, on this thread.
    pub fn flush(&self) {
        let Some(output) = &mut *lock(&self.output) else { return };
        std::mem::swap(&mut output.events, &mut lock(&self.unwritten));
        if output.write().is_err() {
            self.is_open.store(false, Relaxed);
        }
    }

    pub fn finish(&self) {
        if self.process == std::process::id() {
            self.push(Event::End);
            self.flush();
        }
    }
}

impl Output {
    fn write(&mut self) -> io::Result<()> {
        for (time, event) in self.events.drain(..) {
            if let Some(stack) = event.stack().filter(|stack| self.written_stacks.insert(*stack)) {
                writeln!(
                    self.lines,
                    r#"{}{stack},"calls":{}}}"#,
                    crate::STACK_LINE,
                    json!(crate::places::of(stack))
                )?;
            }
            writeln!(self.lines, "[{time},{event}]")?;
        }
        self.lines.flush()
    }
}
