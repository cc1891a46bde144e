//! One trace being written, on a thread of its own, in bounded memory.

use std::{
    io::{self, BufWriter, Write},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Weak},
    thread::{self, JoinHandle},
    time::Duration,
};

use parking_lot::{Condvar, Mutex};
use web_time::Instant;

use super::{Event, Header, Record};
use crate::{Error, Result, device::DeviceCore};

/// The most events that wait to be written.
const BACKLOG: usize = 32_768;
/// The longest that an event waits before it is written, and so the most that a crash loses.
const LATENCY: Duration = Duration::from_millis(20);

/// What happens when the output falls behind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Overflow {
    /// The program waits, and the trace is whole.
    Wait,
    /// Events are dropped, and the trace has a [gap](Event::Gap).
    Skip,
}

pub(super) struct Tape {
    began: Instant,
    overflow: Overflow,
    spool: Mutex<Spool>,
    changed: Condvar,
    writer: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Default)]
struct Spool {
    records: Vec<Record>,
    /// How many of the records state the past, and do not count towards the backlog.
    restated: usize,
    lost: u64,
    closed: bool,
    failure: Option<String>,
}

impl Spool {
    fn backlog(&self) -> usize {
        self.records.len() - self.restated
    }
}

impl Tape {
    pub fn start(
        device: &Arc<DeviceCore>,
        output: Box<dyn Write + Send>,
        overflow: Overflow,
    ) -> Result<Arc<Self>> {
        let header = Header::of(device);
        let (spool, changed, writer) = Default::default();
        let tape = Arc::new(Self { began: Instant::now(), overflow, spool, changed, writer });
        let (served, owner) = (tape.clone(), Arc::downgrade(device));
        let writer = thread::Builder::new().name("tenure-trace".into());
        let writer = writer.spawn(move || served.serve(&owner, &header, output));
        let writer = writer.map_err(|error| Error::Recording { cause: error.to_string() })?;
        // Closing the device must not wait for a viewer either.
        *tape.writer.lock() = (overflow == Overflow::Wait).then_some(writer);
        tape.state_the_present(device);
        Ok(tape)
    }

    /// Writes down all that is live, and takes events from then on.
    fn state_the_present(self: &Arc<Self>, device: &DeviceCore) {
        device.with_pool_history(|history| {
            device.health.recorder.change(|outlets| {
                let spool = &mut *self.spool.lock();
                if spool.closed {
                    return;
                }
                let gap =
                    (spool.lost > 0).then(|| Event::Gap { lost: std::mem::take(&mut spool.lost) });
                if gap.is_none() {
                    outlets.tapes.push(self.clone());
                }
                let waits = outlets.waits.iter().map(|(_, wait)| wait);
                let waits = waits.chain(outlets.shares.values()).cloned();
                let now = self.now();
                spool.records.extend(
                    gap.into_iter().chain(history).chain(waits).map(|event| Record(now, event)),
                );
                spool.restated = spool.records.len();
            });
        });
    }

    fn now(&self) -> u64 {
        self.began.elapsed().as_nanos() as u64
    }

    pub fn push(&self, event: Event) {
        let mut spool = self.spool.lock();
        if self.overflow == Overflow::Wait {
            self.changed
                .wait_while(&mut spool, |spool| spool.backlog() >= BACKLOG && !spool.closed);
        }
        if spool.lost > 0 || spool.backlog() >= BACKLOG {
            spool.lost += 1;
        } else if !spool.closed {
            spool.records.push(Record(self.now(), event));
            if spool.backlog() == BACKLOG / 4 {
                self.changed.notify_all();
            }
        }
    }

    /// Ends the trace. Returns why it stopped early, if it did.
    pub fn close(&self) -> Option<String> {
        let mut spool = self.spool.lock();
        if !std::mem::replace(&mut spool.closed, true) {
            let gap = (spool.lost > 0).then_some(Event::Gap { lost: spool.lost });
            spool
                .records
                .extend(gap.into_iter().chain([Event::End]).map(|event| Record(self.now(), event)));
        }
        drop(spool);
        self.changed.notify_all();
        // Held across the join, so that a second closer waits for the last bytes too.
        let mut writer = self.writer.lock();
        drop(writer.take().map(JoinHandle::join));
        self.spool.lock().failure.clone()
    }

    pub fn is_viewer(&self) -> bool {
        self.overflow == Overflow::Skip
    }

    fn serve(self: &Arc<Self>, device: &Weak<DeviceCore>, header: &Header, output: impl Write) {
        let written = catch_unwind(AssertUnwindSafe(|| self.write(device, header, output)));
        let written = written.unwrap_or_else(|_| Err(io::Error::other("its output panicked")));
        let mut spool = self.spool.lock();
        *spool = Spool {
            closed: true,
            failure: written.err().map(|error| error.to_string()),
            ..Spool::default()
        };
        if let Some(failure) = spool.failure.as_ref().filter(|_| !self.is_viewer()) {
            log::warn!("the trace stops here: {failure}");
        }
        drop(spool);
        self.changed.notify_all();
        if self.is_viewer()
            && let Some(device) = device.upgrade()
        {
            device.health.recorder.remove(self);
        }
    }

    fn write(
        self: &Arc<Self>,
        device: &Weak<DeviceCore>,
        header: &Header,
        output: impl Write,
    ) -> io::Result<()> {
        let mut output = BufWriter::with_capacity(1 << 16, output);
        write_line(&mut output, header)?;
        let mut records = Vec::new();
        loop {
            let mut spool = self.spool.lock();
            if !spool.closed && spool.records.len() < BACKLOG / 4 {
                self.changed.wait_for(&mut spool, LATENCY);
            }
            std::mem::swap(&mut records, &mut spool.records);
            spool.restated = 0;
            let (closed, has_gap) = (spool.closed, spool.lost > 0);
            drop(spool);
            self.changed.notify_all();
            records.drain(..).try_for_each(|record| write_line(&mut output, &record))?;
            output.flush()?;
            if closed {
                return Ok(());
            }
            if has_gap && let Some(device) = device.upgrade() {
                self.state_the_present(&device);
            }
        }
    }
}

fn write_line(output: &mut impl Write, line: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *output, line)?;
    output.write_all(b"\n")
}
