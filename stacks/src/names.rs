//! From the numbers of stacks to the frames of one trace.

use std::sync::Arc;

use rustc_hash::FxHashMap;

/// A function, and the line that it is at.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Call {
    /// Its name, or else its address.
    pub function: Arc<str>,
    /// Unknown without debug information.
    pub file: Option<Arc<str>>,
    /// Likewise.
    pub line: Option<u32>,
}

/// A call within another, both by their numbers in one trace.
pub struct Frame {
    /// From 0.
    pub number: u32,
    /// `None` for the outermost.
    pub caller: Option<u32>,
    /// What it is.
    pub call: Call,
}

/// Knows which frames one trace has had.
pub struct Namer {
    #[cfg(not(target_family = "wasm"))]
    symbols: crate::symbols::Symbols,
    /// The innermost frame of each stack.
    stacks: FxHashMap<u32, Option<u32>>,
    frames: FxHashMap<(Option<u32>, Call), u32>,
}

impl Namer {
    /// Stacks lose their innermost calls, as far as those are of `own_crate`, which takes them in `own_file`.
    /// That is a path from its `src`.
    #[cfg_attr(target_family = "wasm", expect(unused_variables))]
    pub fn new(own_crate: &'static str, own_file: &'static str) -> Self {
        Self {
            #[cfg(not(target_family = "wasm"))]
            symbols: crate::symbols::Symbols::new(own_crate, own_file),
            stacks: FxHashMap::default(),
            frames: FxHashMap::default(),
        }
    }

    /// The number of the innermost frame of a stack that was [taken](crate::take). `define` gets those that
    /// are new, each after its caller.
    pub fn name(&mut self, stack: u32, mut define: impl FnMut(Frame)) -> Option<u32> {
        *self.stacks.entry(stack).or_insert_with(|| {
            #[cfg(not(target_family = "wasm"))]
            let calls = self.symbols.calls_of(stack);
            #[cfg(target_family = "wasm")]
            let calls = Vec::<Call>::new();
            calls.into_iter().rev().fold(None, |caller, call| {
                let number = self.frames.len() as u32;
                Some(*self.frames.entry((caller, call)).or_insert_with_key(|(_, call)| {
                    define(Frame { number, caller, call: call.clone() });
                    number
                }))
            })
        })
    }
}
