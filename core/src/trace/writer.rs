//! Writing a sink's events to its output: on a thread of its own, or in a browser as they happen.

use std::{
    io::{self, BufWriter, Write},
    sync::{Arc, Weak},
    thread,
};

use tenure_stacks::{Call, Frame, Namer};

use super::{
    event::{Event, Header, Record},
    recorder::{Recorder, Subject},
    sink::{Overflow, Sequel, Sink, Writer},
    survey::Occasion,
};
use crate::{
    foreign::{self, Mutex},
    values::{Error, Result},
};

struct Output {
    lines: BufWriter<Box<dyn Write + Send>>,
    header: Option<Header>,
    records: Vec<Record>,
    namer: Namer,
}

/// Starts a trace of `subject`, beginning with all that is live now.
pub(super) fn start_trace(
    subject: &Arc<dyn Subject>,
    output: Box<dyn Write + Send>,
    overflow: Overflow,
) -> Result<Arc<Sink>> {
    let (sink, lines) = (Sink::new(overflow), BufWriter::with_capacity(1 << 16, output));
    let header = Some(subject.header());
    let output = Output {
        lines,
        header,
        records: Vec::new(),
        namer: Namer::new("tenure_core", "trace/recorder.rs"),
    };
    let writer = if cfg!(target_family = "wasm") {
        let output = Mutex::new(Some(output));
        Writer::Inline(Box::new(move |sink| write_inline(sink, &output)))
    } else {
        let (sink, recorder, subject) =
            (sink.clone(), subject.recorder().clone(), Arc::downgrade(subject));
        let thread = thread::Builder::new().name("tenure-trace".into());
        let thread = thread.spawn(move || serve(&sink, &recorder, &subject, output));
        let thread = thread.map_err(|error| Error::Recording { cause: error.to_string() })?;
        Writer::Thread(thread.thread().id())
    };
    sink.writer.get_or_init(|| writer);
    state_the_present(&sink, &**subject);
    subject.recorder().survey(Occasion::Edge);
    Ok(sink)
}

fn state_the_present(sink: &Arc<Sink>, subject: &dyn Subject) {
    subject.with_history(&mut |history| subject.recorder().restate(sink, history));
}

fn serve(
    sink: &Arc<Sink>,
    recorder: &Arc<Recorder>,
    subject: &Weak<dyn Subject>,
    mut output: Output,
) {
    let written = foreign::contain(move || {
        loop {
            sink.wait_for_records();
            recorder.survey(Occasion::Routine);
            match output.write(sink)? {
                Some(Sequel::End) => return Ok(()),
                Some(Sequel::Gap) => {
                    subject.upgrade().into_iter().for_each(|it| state_the_present(sink, &*it))
                }
                _ => {}
            }
        }
    });
    finish(sink, written);
    if sink.overflow == Overflow::Skip {
        subject.upgrade().inspect(|subject| subject.recorder().remove(sink));
    }
}

/// If the output is missing, it has ended, or is at work further up this stack and will go on.
fn write_inline(sink: &Sink, place: &Mutex<Option<Output>>) {
    let Some(mut output) = place.lock().take() else { return };
    loop {
        match foreign::contain(|| output.write(sink)) {
            Some(Ok(None)) => return *place.lock() = Some(output),
            Some(Ok(Some(Sequel::More | Sequel::Gap))) => {}
            written => return finish(sink, written.map(|written| written.map(drop))),
        }
    }
}

fn finish(sink: &Sink, written: Option<io::Result<()>>) {
    let written = written.unwrap_or_else(|| Err(io::Error::other("its output panicked")));
    if let (Err(failure), Overflow::Wait) = (&written, sink.overflow) {
        foreign::contain(|| log::warn!("the trace stops here: {failure}"));
    }
    sink.finish(written.map_err(|error| error.to_string()));
}

impl Output {
    /// Writes what the sink has. `None` if that was nothing.
    fn write(&mut self, sink: &Sink) -> io::Result<Option<Sequel>> {
        let sequel = sink.take(&mut self.records);
        if self.header.is_none() && self.records.is_empty() && sequel == Sequel::More {
            return Ok(None);
        }
        self.header.take().map_or(Ok(()), |header| write_line(&mut self.lines, &header))?;
        for mut record in self.records.drain(..) {
            let (time, mut frames) = (record.0, Vec::new());
            if let Some(stack) = record.1.stack_mut() {
                let define = |Frame {
                                  number: frame,
                                  caller,
                                  call: Call { function, file, line },
                              }| {
                    frames.push(Record(time, Event::Frame { frame, caller, function, file, line }));
                };
                *stack = stack.and_then(|number| self.namer.name(number, define));
            }
            frames.iter().chain([&record]).try_for_each(|it| write_line(&mut self.lines, it))?;
        }
        self.lines.flush().map(|()| Some(sequel))
    }
}

fn write_line(output: &mut impl Write, line: &impl serde::Serialize) -> io::Result<()> {
    // With no thread to read a pipe on, a page's viewer takes each write as one line.
    if cfg!(target_family = "wasm") {
        output.write_all((serde_json::to_string(line)? + "\n").as_bytes())?;
        return output.flush();
    }
    serde_json::to_writer(&mut *output, line)?;
    output.write_all(b"\n")
}
