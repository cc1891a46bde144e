//! One trace being written where there are no threads: each line goes out as its event happens.

use std::{io::Write, sync::Arc};

use parking_lot::Mutex;
use web_time::Instant;

use super::{Event, Header, Record};
use crate::{Result, device::DeviceCore};

/// The output cannot fall behind, because the program waits for every line.
pub(super) enum Overflow {
    Wait,
}

pub(super) struct Tape {
    began: Instant,
    /// Or else why the trace stopped early, if it did.
    output: Mutex<Result<Output, Option<String>>>,
}

struct Output {
    sink: Box<dyn Write + Send>,
    line: Vec<u8>,
}

impl Output {
    fn write(&mut self, line: &impl serde::Serialize) -> std::io::Result<()> {
        self.line.clear();
        serde_json::to_writer(&mut self.line, line)?;
        self.line.push(b'\n');
        self.sink.write_all(&self.line)
    }
}

impl Tape {
    pub fn start(
        device: &Arc<DeviceCore>,
        sink: Box<dyn Write + Send>,
        _: Overflow,
    ) -> Result<Arc<Self>> {
        let output = Mutex::new(Ok(Output { sink, line: Vec::new() }));
        let tape = Arc::new(Self { began: Instant::now(), output });
        tape.attempt(|output| output.write(&Header::of(device)));
        device.with_pool_history(|history| {
            history.into_iter().for_each(|event| tape.push(event));
            device.health.recorder.change(|outlets| outlets.tapes.push(tape.clone()));
        });
        Ok(tape)
    }

    pub fn push(&self, event: Event) {
        let record = Record(self.began.elapsed().as_nanos() as u64, event);
        self.attempt(|output| output.write(&record));
    }

    /// Ends the trace. Returns why it stopped early, if it did.
    pub fn close(&self) -> Option<String> {
        self.push(Event::End);
        self.attempt(|output| output.sink.flush());
        let mut output = self.output.lock();
        let failure = output.as_ref().err().cloned().flatten();
        *output = Err(failure.clone());
        failure
    }

    fn attempt(&self, write: impl FnOnce(&mut Output) -> std::io::Result<()>) {
        let mut output = self.output.lock();
        if let Ok(open) = &mut *output
            && let Err(error) = write(open)
        {
            log::warn!("the trace stops here: {error}");
            *output = Err(Some(error.to_string()));
        }
    }
}
