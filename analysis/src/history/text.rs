//! Labels, call sites and kernel names: stored once, and safe to show anywhere.

use std::{
    borrow::Borrow,
    fmt::{self, Write},
    hash::{Hash, Hasher},
    ops::Deref,
    sync::Arc,
};

use rustc_hash::FxHashSet;
use serde::{Serialize, Serializer};

/// Longer text loses its middle, so that a path keeps its file and line.
const MAX_CHARS: usize = 300;
const KEPT_AT_END: usize = 120;

/// Text from a trace, in one word. Two of one history are equal if they are the same allocation.
#[derive(Clone)]
pub struct Text(Arc<Box<str>>);

#[derive(Default)]
pub(super) struct Texts {
    known: FxHashSet<ByContent>,
    scratch: String,
}

struct ByContent(Text);

impl Texts {
    pub fn intern(&mut self, text: impl fmt::Display) -> Text {
        self.scratch.clear();
        write!(self.scratch, "{text}").ok();
        if let Some(known) = self.known.get(self.scratch.as_str()) {
            return known.0.clone();
        }
        let text = printable(&self.scratch);
        if let Some(known) = self.known.get(text.as_str()) {
            return known.0.clone();
        }
        let text = Text(Arc::new(text.into()));
        self.known.insert(ByContent(text.clone()));
        text
    }

    pub fn forget_unused(&mut self) {
        self.known.retain(|text| Arc::strong_count(&text.0.0) > 1);
    }

    #[cfg(test)]
    pub fn len(&self) -> usize {
        self.known.len()
    }
}

/// `text` without what a terminal would obey, or what would reorder the text around it.
pub fn printable(text: &str) -> String {
    let is_command =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let characters = || text.chars().map(|c| if is_command(c) { '\u{fffd}' } else { c });
    match text.chars().count() {
        ..=MAX_CHARS => characters().collect(),
        length => {
            let start = characters().take(MAX_CHARS - KEPT_AT_END - 1);
            start.chain(['…']).chain(characters().skip(length - KEPT_AT_END)).collect()
        }
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Text {}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl Borrow<str> for ByContent {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl PartialEq for ByContent {
    fn eq(&self, other: &Self) -> bool {
        *self.0 == *other.0
    }
}

impl Eq for ByContent {}

impl Hash for ByContent {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (*self.0).hash(state);
    }
}
