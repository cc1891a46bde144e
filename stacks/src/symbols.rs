//! From return addresses to functions, files and lines.

use rustc_hash::FxHashMap;

use crate::{Call, walk};

/// Longer names of functions lose their ends.
const MOST_CHARACTERS: usize = 1000;
const STANDARD_CRATES: [&str; 5] = ["core", "std", "alloc", "backtrace", "tenure_stacks"];

pub(crate) struct Symbols {
    own_crate: &'static str,
    own_file: &'static str,
    /// Several calls, where they are inlined.
    known: FxHashMap<usize, Vec<Call>>,
}

impl Symbols {
    pub fn new(own_crate: &'static str, own_file: &'static str) -> Self {
        Self { own_crate, own_file, known: FxHashMap::default() }
    }

    /// The innermost first, from the one that called the own crate.
    pub fn calls_of(&mut self, stack: u32) -> Vec<Call> {
        let mut calls = Vec::new();
        for &address in walk::addresses(stack).as_deref().unwrap_or_default() {
            calls.extend_from_slice(self.known.entry(address).or_insert_with(|| resolve(address)));
        }
        // Inlined calls may have only bare names, so their folder has to tell.
        let is_own_file = |file: &&str| file.replace('\\', "/").ends_with(self.own_file);
        let own_file = calls.iter().filter_map(|call| call.file.as_deref()).find(is_own_file);
        let folder = own_file.map(|file| &file[..file.len() - self.own_file.len()]);
        let is_own = |call: &Call| match call.file.as_deref().zip(folder) {
            Some((file, folder)) => file.starts_with(folder),
            None => crate_of(call) == self.own_crate,
        };
        let is_standard = |call: &Call| match call.file.as_deref() {
            Some(file) => file.contains("rust") && file.contains("library"),
            None => STANDARD_CRATES.contains(&crate_of(call)),
        };
        let within = calls.iter().take_while(|call| is_own(call) || is_standard(call)).count();
        let own = calls[..within].iter().rposition(is_own).map_or(0, |last| last + 1);
        calls.split_off(own)
    }
}

fn crate_of(call: &Call) -> &str {
    call.function.trim_start_matches('<').split_once("::").map_or("", |(name, _)| name)
}

fn resolve(address: usize) -> Vec<Call> {
    let unnamed = || format!("{address:#x}");
    let mut calls = Vec::new();
    backtrace::resolve(std::ptr::without_provenance_mut(address), |symbol| {
        let name =
            symbol.name().map(|it| format!("{it:#}").chars().take(MOST_CHARACTERS).collect());
        calls.push(Call {
            function: name.unwrap_or_else(unnamed).into(),
            file: symbol.filename().map(|file| file.to_string_lossy().into()),
            line: symbol.lineno(),
        });
    });
    if calls.is_empty() {
        calls.push(Call { function: unnamed().into(), file: None, line: None });
    }
    calls
}
