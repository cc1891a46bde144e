//! Which buffers, and which marks, are of one sort.

use rustc_hash::FxHashMap;

use crate::history::{Buffer, History, Stack, Text};

/// Numbers the labels, so that those which differ only in their digits, such as `frame 9` and `frame 10`,
/// have one number.
#[derive(Default)]
pub(super) struct Families<'a> {
    of_labels: FxHashMap<&'a Text, u32>,
    of_stems: FxHashMap<String, u32>,
}

/// Buffers that the same calls have made for the same purpose.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Kin<'a> {
    pub site: &'a Text,
    stack: Option<Stack>,
    family: Option<u32>,
}

impl<'a> Families<'a> {
    pub fn of(&mut self, label: &'a Text) -> u32 {
        *self.of_labels.entry(label).or_insert_with(|| {
            let next = self.of_stems.len() as u32;
            *self.of_stems.entry(label.replace(|c: char| c.is_ascii_digit(), "")).or_insert(next)
        })
    }

    pub fn kin(&mut self, history: &History, buffer: &'a Buffer) -> Kin<'a> {
        let family = buffer.label.as_ref().map(|label| self.of(label));
        Kin { site: &buffer.site, stack: history.stacks.own(buffer.stack), family }
    }
}
