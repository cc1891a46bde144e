//! The buffers of arenas, as far as they have labels.

use std::{collections::BTreeMap, ops::Range};

use super::{
    NEVER, Stack, Text, Time,
    spans::{Span, Spans},
};

/// One of an arena's buffers.
#[derive(Clone, Debug)]
pub struct Part {
    /// The generation of its arena.
    pub(super) arena: u64,
    pub(super) bytes: u64,
    pub(super) label: Text,
    pub(super) site: Text,
    pub(super) stack: Option<Stack>,
    pub(super) offset: u64,
    pub(super) life: Range<Time>,
}

#[derive(Default)]
pub(super) struct Parts {
    all: Spans<Part>,
    /// Indices, by arena and offset.
    open: BTreeMap<(u64, u64), usize>,
}

impl Parts {
    pub fn begin(&mut self, part: Part) {
        self.end(part.life.start, part.arena, part.offset);
        self.open.insert((part.arena, part.offset), self.all.push(part));
    }

    pub fn end(&mut self, now: Time, arena: u64, offset: u64) {
        self.open.remove(&(arena, offset)).into_iter().for_each(|index| self.all.close(index, now));
    }

    pub fn end_all(&mut self, now: Time) {
        std::mem::take(&mut self.open).into_values().for_each(|index| self.all.close(index, now));
    }

    /// By arena and offset.
    pub fn at(&self, time: Time) -> Vec<Part> {
        let mut parts: Vec<_> = self.all.at(time).into_iter().cloned().collect();
        parts.sort_unstable_by_key(|part| (part.arena, part.offset));
        parts
    }

    pub fn forget_before(&mut self, time: Time) {
        self.all.retain(|part| part.life.end >= time);
        let open = self.all.iter().enumerate().filter(|(_, part)| part.life.end == NEVER);
        self.open = open.map(|(index, part)| ((part.arena, part.offset), index)).collect();
    }
}

impl Span for Part {
    fn life(&self) -> Range<Time> {
        self.life.clone()
    }

    fn set_end(&mut self, end: Time) {
        self.life.end = end;
    }
}
