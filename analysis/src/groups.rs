//! The memory of one moment, summed by label, call site or stack.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::history::{History, Portion, Stack, Text, Tool};

/// What the buffers of a group have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum By {
    /// Their label, or else their call site.
    Label,
    /// Their call site.
    Site,
    /// The user's own frames in their stack, or else their call site.
    Stack,
}

/// Buffers that have something in common.
#[derive(Clone, Debug)]
pub struct Group {
    /// That thing, which is the same in another run of the program.
    pub name: String,
    /// Whether the name is of places in the source, whose ends tell most.
    pub is_place: bool,
    /// Their sizes, summed.
    pub bytes: u64,
    /// How many they are.
    pub buffers: u64,
    /// The index of the oldest among its snapshot's buffers.
    pub oldest: usize,
}

#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    Label(&'a Text),
    Site(&'a Text),
    Stack(Stack),
}

impl By {
    /// With their names.
    pub const ALL: [(Self, &str); 3] =
        [(Self::Label, "label"), (Self::Site, "site"), (Self::Stack, "stack")];
    /// Between the frames in the name of a stack, which has the innermost first.
    pub const CALLED_FROM: &str = " < ";

    /// PyTorch has no labels but the names of functions.
    pub fn suiting(history: &History) -> Self {
        if history.source.tool == Tool::PyTorch { Self::Site } else { Self::Label }
    }

    /// The largest first.
    pub fn group<'a>(
        self,
        history: &History,
        portions: impl Iterator<Item = Portion<'a>>,
    ) -> Vec<Group> {
        let (mut groups, mut indices) = (Vec::new(), FxHashMap::default());
        for Portion { buffer: oldest, bytes, label, site, stack, .. } in portions {
            let key = match (self, label, history.stacks.own(stack)) {
                (Self::Label, Some(label), _) => Key::Label(label),
                (Self::Stack, _, Some(stack)) => Key::Stack(stack),
                _ => Key::Site(site),
            };
            let index = *indices.entry(key).or_insert_with_key(|key| {
                let is_place = !matches!(key, Key::Label(_));
                groups.push(Group {
                    name: key.name(history),
                    is_place,
                    bytes: 0,
                    buffers: 0,
                    oldest,
                });
                groups.len() - 1
            });
            let group = &mut groups[index];
            (group.bytes, group.buffers) = (group.bytes.saturating_add(bytes), group.buffers + 1);
        }
        groups.sort_by_key(|group| Reverse(group.bytes));
        groups
    }
}

impl Key<'_> {
    fn name(&self, history: &History) -> String {
        match self {
            Self::Label(text) | Self::Site(text) => text.to_string(),
            Self::Stack(stack) => {
                let places: Vec<_> =
                    history.stacks.frames(Some(*stack)).map(|it| it.place()).collect();
                places.join(By::CALLED_FROM)
            }
        }
    }
}
