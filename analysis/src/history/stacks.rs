//! Call stacks, as one tree of frames, and which of those are the user's own code.

use std::{fmt, num::NonZeroU32};

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{History, Text, Tool};

/// Beyond either of these, stacks lose their innermost frames.
const MOST_NODES: usize = 8 << 20;
const MOST_DEPTH: u16 = 2048;

/// Folders of other people's code, with `/` for either separator.
const LIBRARIES: [&str; 13] = [
    "/site-packages/",
    "/dist-packages/",
    "/lib/python",
    "/Lib/",
    "/torch/",
    "/torchinductor_",
    "/<frozen ",
    "/<eval_with_key>",
    "/registry/src/",
    "/git/checkouts/",
    "/vendor/",
    "/rustc/",
    "/rustlib/",
];

/// A stack of one history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stack(NonZeroU32);

/// A function, and the line that it was at.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Frame {
    /// Its name, or else its address.
    pub function: Text,
    /// Unknown without debug information.
    pub file: Option<Text>,
    /// Likewise.
    pub line: Option<u32>,
    /// Whether it is in the user's own code.
    pub own: bool,
}

/// Every stack of a history.
#[derive(Default)]
pub struct Stacks {
    frames: Vec<Frame>,
    frame_numbers: FxHashMap<Frame, FrameNumber>,
    nodes: Vec<Node>,
    known: FxHashMap<(Option<Stack>, FrameNumber), Stack>,
    /// By the numbers that a trace gives them.
    traced: FxHashMap<u32, Stack>,
    /// The call site to show for the one that was recorded.
    sites: FxHashMap<(Stack, Text), Text>,
    pub(super) are_cut: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct FrameNumber(u32);

#[derive(Clone, Copy)]
struct Node {
    frame: FrameNumber,
    caller: Option<Stack>,
    /// The same stack with only the user's own frames.
    own: Option<Stack>,
    depth: u16,
}

impl Stacks {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// The innermost first.
    pub fn frames(&self, stack: Option<Stack>) -> impl Iterator<Item = &Frame> + Clone {
        let nodes = std::iter::successors(stack.map(|it| self.node(it)), |node| {
            node.caller.map(|caller| self.node(caller))
        });
        nodes.map(|node| &self.frames[node.frame.0 as usize])
    }

    /// `stack` without the frames of libraries, unless it has no others.
    pub fn own(&self, stack: Option<Stack>) -> Option<Stack> {
        self.node(stack?).own.or(stack)
    }

    pub(crate) fn list(&self, stack: Option<Stack>) -> Vec<Frame> {
        self.frames(stack).cloned().collect()
    }

    /// The stack of `caller`, when that has called `frame`.
    pub(crate) fn push(&mut self, caller: Option<Stack>, frame: FrameNumber) -> Option<Stack> {
        if let Some(known) = self.known.get(&(caller, frame)) {
            return Some(*known);
        }
        let outer = caller.map(|caller| self.node(caller));
        let (depth, outer_own) = outer.map_or((0, None), |node| (node.depth + 1, node.own));
        if depth == MOST_DEPTH || self.nodes.len() >= MOST_NODES {
            self.are_cut = true;
            return caller;
        }
        let is_own = self.frames[frame.0 as usize].own;
        let own =
            if is_own && outer_own != caller { self.push(outer_own, frame) } else { outer_own };
        let stack = Stack(NonZeroU32::MIN.saturating_add(self.nodes.len() as u32));
        let own = if is_own && outer_own == caller { Some(stack) } else { own };
        self.nodes.push(Node { frame, caller, own, depth });
        self.known.insert((caller, frame), stack);
        Some(stack)
    }

    pub(super) fn traced(&self, number: Option<u32>) -> Option<Stack> {
        self.traced.get(&number?).copied()
    }

    pub(super) fn define(&mut self, number: u32, caller: Option<u32>, frame: FrameNumber) {
        let stack = self.push(self.traced(caller), frame);
        self.traced.extend(stack.map(|stack| (number, stack)));
    }

    fn node(&self, stack: Stack) -> Node {
        self.nodes[stack.0.get() as usize - 1]
    }
}

impl History {
    pub(crate) fn frame(
        &mut self,
        function: &str,
        file: Option<&str>,
        line: Option<u32>,
    ) -> FrameNumber {
        // The C library and the loader have relative paths, or those of where they were built.
        let is_own_c = |file: &str| {
            self.source.tool == Tool::Vulkan
                && !["./", "../", "/usr/", "/build/"].iter().any(|folder| file.starts_with(folder))
                && !file.ends_with("vk_mem_alloc.h")
        };
        let own = file.is_some_and(|file| {
            (file.ends_with(".rs") || is_python(file) || is_own_c(file)) && !is_library(file)
        });
        let (function, file) =
            (self.texts.intern(without_generics(function)), file.map(|it| self.texts.intern(it)));
        let Stacks { frames, frame_numbers, .. } = &mut self.stacks;
        *frame_numbers.entry(Frame { function, file, line, own }).or_insert_with_key(|frame| {
            frames.push(frame.clone());
            FrameNumber(frames.len() as u32 - 1)
        })
    }

    /// `site`, unless that is in a library and `stack` has a line of the user's own.
    pub(super) fn own_site(&mut self, site: impl fmt::Display, stack: Option<Stack>) -> Text {
        let site = self.texts.intern(site);
        let Some(own) = self.stacks.own(stack) else { return site };
        if let Some(known) = self.stacks.sites.get(&(own, site.clone())) {
            return known.clone();
        }
        let is_shown = |frame: &&Frame| match self.source.tool {
            // The site is only the name of Vulkan's call, so even a bare function tells more.
            Tool::Vulkan => frame.own || !is_graphics_library(&frame.function),
            _ => frame.own && is_library(&site),
        };
        let place = self.stacks.frames(Some(own)).find(is_shown).map(Frame::place);
        let shown = place.map_or_else(|| site.clone(), |place| self.texts.intern(place));
        self.stacks.sites.insert((own, site), shown.clone());
        shown
    }
}

/// Without the arguments at its end, which are often longer than the rest.
fn without_generics(function: &str) -> &str {
    let (bytes, mut depth) = (function.as_bytes(), 0);
    let opening = (1..bytes.len()).rev().find(|&at| {
        depth +=
            i32::from(bytes[at] == b'>' && bytes[at - 1] != b'-') - i32::from(bytes[at] == b'<');
        depth == 0
    });
    match opening.filter(|at| bytes[*at] == b'<') {
        Some(at) => function[..at].trim_end_matches("::"),
        None => function,
    }
}

fn is_graphics_library(function: &str) -> bool {
    const CRATES: [&str; 9] =
        ["ash", "wgpu", "wgpu_core", "wgpu_hal", "gpu_allocator", "vk", "core", "std", "alloc"];
    let first = function.trim_start_matches('<').split("::").next().unwrap_or_default();
    let is_call = |prefix: &str| {
        first.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(char::is_uppercase))
    };
    CRATES.contains(&first)
        || first.starts_with("libvulkan")
        || ["vk", "vma", "Vma"].into_iter().any(is_call)
}

/// Code from a prompt or a notebook is in a file such as `<stdin>`.
pub(crate) fn is_python(file: &str) -> bool {
    file.ends_with(".py") || file.ends_with('>')
}

pub(crate) fn is_library(path: &str) -> bool {
    let path = format!("/{}", path.replace('\\', "/"));
    LIBRARIES.iter().any(|folder| path.contains(folder))
}

impl Frame {
    /// `file:line`, or else the function.
    pub fn place(&self) -> String {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => format!("{file}:{line}"),
            (file, _) => file.as_ref().unwrap_or(&self.function).to_string(),
        }
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.file {
            Some(_) => write!(f, "{} at {}", self.function, self.place()),
            None => self.function.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_loses_only_its_generic_arguments() {
        for (whole, shown) in
            [("a::f::<fn() -> B<C>>", "a::f"), ("f<u8>", "f"), ("<A as B<C>>::f", "<A as B<C>>::f")]
        {
            assert_eq!(without_generics(whole), shown);
        }
        for name in ["<module>", "operator>", "operator<", "é", ""] {
            assert_eq!(without_generics(name), name);
        }
    }
}
