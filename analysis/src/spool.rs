//! A live trace, kept in a temporary file so that it can be saved. Its history forgets; this does not.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write},
    path::Path,
    sync::Arc,
};

use flate2::{Compression, read::DeflateDecoder, write::DeflateEncoder};
use parking_lot::Mutex;
use tenure_core::trace::{Event, Record};

/// About twenty million events.
const MOST_BYTES: u64 = 256 << 20;

/// The bytes that have passed through its tap, compressed.
#[derive(Clone)]
pub struct Spool(Arc<Mutex<State>>);

struct State {
    file: Option<DeflateEncoder<File>>,
    /// Why it has stopped taking more.
    stopped: Option<String>,
    /// The trace has ended, in good order or not.
    has_ended: bool,
}

struct Tap<R>(R, Spool);

/// Reads what has been written so far, and holds the writer up for one piece at a time.
struct Replay<'a> {
    spool: &'a Spool,
    unread: std::ops::Range<u64>,
}

impl Spool {
    pub(crate) fn new() -> Self {
        let file = tempfile::tempfile().map(|file| DeflateEncoder::new(file, Compression::fast()));
        let stopped =
            file.as_ref().err().map(|error| format!("there is no temporary file: {error}"));
        Self(Arc::new(Mutex::new(State { file: file.ok(), stopped, has_ended: false })))
    }

    /// `input`, with all that is read from it kept here.
    pub(crate) fn tap<R: Read>(&self, input: R) -> impl BufRead + use<R> {
        BufReader::with_capacity(1 << 16, Tap(input, self.clone()))
    }

    /// Writes a trace of all so far. Returns why its later part is missing, if it is.
    ///
    /// # Errors
    /// If nothing has been kept, or `path` cannot be written.
    pub fn save(&self, path: &Path) -> io::Result<Option<String>> {
        let (bytes, stopped, has_ended) = {
            let State { file, stopped, has_ended } = &mut *self.0.lock();
            let file = file
                .as_mut()
                .ok_or_else(|| io::Error::other(stopped.clone().unwrap_or_default()))?;
            file.flush().ok();
            (file.get_mut().seek(SeekFrom::End(0))?, stopped.clone(), *has_ended)
        };
        let mut output = BufWriter::new(File::create(path)?);
        let mut input =
            BufReader::new(DeflateDecoder::new(Replay { spool: self, unread: 0..bytes }));
        let (mut line, mut last) = (Vec::new(), Vec::new());
        loop {
            match input.read_until(b'\n', &mut line) {
                Err(error) if error.kind() != ErrorKind::UnexpectedEof => return Err(error),
                _ if !line.ends_with(b"\n") => break,
                _ => output.write_all(&line)?,
            }
            std::mem::swap(&mut line, &mut last);
            line.clear();
        }
        match serde_json::from_slice(&last) {
            _ if last.is_empty() => {
                return Err(io::Error::other("the program has sent nothing yet"));
            }
            Ok(Record(_, Event::End)) => {}
            _ if stopped.is_some() || has_ended => {}
            record => {
                let end = Record(record.map_or(0, |it: Record| it.0), Event::End);
                writeln!(output, "{}", serde_json::to_string(&end)?)?;
            }
        }
        output.flush()?;
        Ok(stopped)
    }
}

impl<R: Read> Read for Tap<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let read = self.0.read(into)?;
        let state = &mut *self.1.0.lock();
        state.has_ended |= read == 0 && !into.is_empty();
        if let State { file: Some(file), stopped: stopped @ None, .. } = state {
            *stopped = match file.write_all(&into[..read]) {
                Ok(()) if file.total_out() < MOST_BYTES => None,
                Ok(()) => Some("a session is kept up to 256 MiB, compressed".into()),
                Err(error) => Some(format!("its temporary file could not be written: {error}")),
            };
        }
        Ok(read)
    }
}

impl Read for Replay<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let state = &mut *self.spool.0.lock();
        let Some(file) = state.file.as_mut().map(DeflateEncoder::get_mut) else { return Ok(0) };
        file.seek(SeekFrom::Start(self.unread.start))?;
        let read = Read::take(&*file, self.unread.end - self.unread.start).read(into);
        file.seek(SeekFrom::End(0))?;
        read.inspect(|read| self.unread.start += *read as u64)
    }
}
