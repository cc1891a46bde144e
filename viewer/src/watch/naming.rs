//! Turning the layer's stacks, which are places in libraries, into the frames of a trace.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, BufRead, BufWriter, Read, Write},
    path::Path,
};

use addr2line::Loader;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::json;

/// The layer numbers its stacks from 0, and each of those is the number of its innermost frame.
const FIRST_OUTER_FRAME: u32 = 1 << 31;
/// Longer names of functions lose their ends.
const MOST_CHARACTERS: usize = 1000;

/// A trace, read from the layer's file.
pub struct Naming<R> {
    input: R,
    /// Gets all that is read.
    copy: Option<BufWriter<File>>,
    unread: VecDeque<u8>,
    libraries: FxHashMap<String, Option<Loader>>,
    outer_frames: FxHashMap<(Option<u32>, Call), u32>,
}

#[derive(Deserialize)]
struct Stack {
    stack: u32,
    calls: Vec<(String, u64)>,
}

/// A function, its file and its line.
type Call = (String, Option<String>, Option<u32>);

impl<R: BufRead> Naming<R> {
    pub fn new(input: R, copy: Option<File>) -> Self {
        let (unread, libraries, outer_frames) = Default::default();
        Self { input, copy: copy.map(BufWriter::new), unread, libraries, outer_frames }
    }

    fn define(&mut self, Stack { stack, calls }: Stack) -> io::Result<()> {
        let mut calls: Vec<_> =
            calls.iter().flat_map(|(library, address)| self.resolve(library, *address)).collect();
        let mut caller = None;
        while let Some(call) = calls.pop() {
            let (key, next) = ((caller, call), FIRST_OUTER_FRAME + self.outer_frames.len() as u32);
            let known = self.outer_frames.get(&key).copied().filter(|_| !calls.is_empty());
            let frame = known.unwrap_or(if calls.is_empty() { stack } else { next });
            if known.is_none() {
                let (function, file, line) = &key.1;
                let fields = json!({"frame": frame, "caller": caller, "function": function, "file": file, "line": line});
                writeln!(self.unread, r#"[0,{{"frame":{fields}}}]"#)?;
                self.outer_frames.extend((frame == next).then_some((key, frame)));
            }
            caller = Some(frame);
        }
        Ok(())
    }

    /// The innermost first, where calls are inlined.
    fn resolve(&mut self, library: &str, returns_to: u64) -> Vec<Call> {
        let loader = self
            .libraries
            .entry(library.into())
            .or_insert_with(|| Loader::new(library).ok())
            .as_ref();
        let address = returns_to.saturating_sub(1);
        let symbol = || match loader.and_then(|loader| loader.find_symbol(address)) {
            Some(name) => addr2line::demangle_auto(name.into(), None).into_owned(),
            None => format!(
                "{}+{returns_to:#x}",
                Path::new(library).file_name().unwrap_or_default().display()
            ),
        };
        let (mut frames, mut calls) =
            (loader.and_then(|loader| loader.find_frames(address).ok()), Vec::new());
        while let Some(frame) = frames.as_mut().and_then(|frames| frames.next().ok()?) {
            let function =
                frame.function.as_ref().and_then(|it| Some(it.demangle().ok()?.into_owned()));
            let (file, line) =
                frame.location.map_or((None, None), |it| (it.file.map(Into::into), it.line));
            calls.push((function.unwrap_or_else(symbol), file, line));
        }
        calls.extend(calls.is_empty().then(|| (symbol(), None, None)));
        calls.iter_mut().for_each(|call| call.0 = call.0.chars().take(MOST_CHARACTERS).collect());
        calls
    }
}

impl<R: BufRead> Read for Naming<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let mut line = Vec::new();
        while self.unread.is_empty() && self.input.read_until(b'\n', &mut line)? > 0 {
            if !line.starts_with(tenure_layer::STACK_LINE.as_bytes()) {
                self.unread.extend(&line);
            } else if let Ok(stack) = serde_json::from_slice(&line) {
                self.define(stack)?;
            }
            line.clear();
        }
        let bytes = self.unread.read(into)?;
        if let Some(copy) = &mut self.copy {
            copy.write_all(&into[..bytes])
                .and_then(|()| if bytes == 0 { copy.flush() } else { Ok(()) })?;
        }
        Ok(bytes)
    }
}
