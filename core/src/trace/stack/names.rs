//! From the numbers of stacks to the frames of one trace.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::trace::event::{Event, Record};

/// Longer names of functions lose their ends.
#[cfg(not(target_family = "wasm"))]
const MOST_CHARACTERS: usize = 1000;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Call {
    function: Arc<str>,
    file: Option<Arc<str>>,
    line: Option<u32>,
}

#[derive(Default)]
pub(crate) struct Namer {
    /// The innermost frame of each stack that the trace has had.
    stacks: FxHashMap<u32, Option<u32>>,
    /// By its caller.
    frames: FxHashMap<(Option<u32>, Call), u32>,
    /// What each return address stands for: several calls, where they are inlined.
    #[cfg(not(target_family = "wasm"))]
    calls: FxHashMap<usize, Vec<Call>>,
}

impl Namer {
    /// Gives `record` the trace's number for its stack. Returns the new frames, which go before it.
    pub fn name(&mut self, Record(time, event): &mut Record) -> Vec<Record> {
        let mut new = Vec::new();
        let Some(stack) = event.stack_mut() else { return new };
        let Some(number) = *stack else { return new };
        if !self.stacks.contains_key(&number) {
            let innermost = self.calls_of(number).into_iter().rev().fold(None, |caller, call| {
                let (frame, Call { function, file, line }) =
                    (self.frames.len() as u32, call.clone());
                Some(*self.frames.entry((caller, call)).or_insert_with(|| {
                    new.push(Record(*time, Event::Frame { frame, caller, function, file, line }));
                    frame
                }))
            });
            self.stacks.insert(number, innermost);
        }
        *stack = self.stacks[&number];
        new
    }

    #[cfg(target_family = "wasm")]
    fn calls_of(&mut self, _: u32) -> Vec<Call> {
        Vec::new()
    }

    /// The innermost first, from the one that called Tenure.
    #[cfg(not(target_family = "wasm"))]
    fn calls_of(&mut self, number: u32) -> Vec<Call> {
        let mut calls = Vec::new();
        for &address in super::walk::addresses(number).as_deref().unwrap_or_default() {
            calls.extend_from_slice(self.calls.entry(address).or_insert_with(|| resolve(address)));
        }
        // Inlined calls may have only bare names, so the folder of the innermost tells which are ours.
        let files = calls.iter().filter_map(|call| call.file.as_deref());
        let folder = files.filter_map(|file| file.strip_suffix("recorder.rs")).next();
        let folder = folder.map(|it| it.trim_end_matches(['/', '\\']).trim_end_matches("trace"));
        let is_ours = |call: &Call| match call.file.as_deref().zip(folder) {
            Some((file, folder)) => file.starts_with(folder),
            None => call.function.trim_start_matches('<').starts_with("tenure_core::"),
        };
        let is_standard = |call: &Call| match call.file.as_deref() {
            Some(file) => file.contains("rustc") && file.contains("library"),
            None => ["core::", "std::", "alloc::"]
                .iter()
                .any(|name| call.function.trim_start_matches('<').starts_with(name)),
        };
        let within = calls.iter().take_while(|call| is_ours(call) || is_standard(call)).count();
        let ours = calls[..within].iter().rposition(is_ours).map_or(0, |last| last + 1);
        calls.split_off(ours)
    }
}

#[cfg(not(target_family = "wasm"))]
fn resolve(address: usize) -> Vec<Call> {
    let unnamed = || Call { function: format!("{address:#x}").into(), file: None, line: None };
    let mut calls = Vec::new();
    backtrace::resolve(std::ptr::without_provenance_mut(address), |symbol| {
        let function = symbol.name().map(|name| {
            format!("{name:#}").chars().take(MOST_CHARACTERS).collect::<String>().into()
        });
        calls.push(Call {
            function: function.unwrap_or_else(|| unnamed().function),
            file: symbol.filename().map(|file| file.to_string_lossy().into()),
            line: symbol.lineno(),
        });
    });
    if calls.is_empty() { vec![unnamed()] } else { calls }
}
