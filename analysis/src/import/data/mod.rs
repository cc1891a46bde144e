//! Python's plain data, from a pickle or from JSON, in less memory than its file.
//!
//! Values are one word each, and refer to flat tables, so nothing recurses. Text, short lists and small dicts
//! are stored once however often they come, and a snapshot is mostly the same stacks over and over.

mod builder;
mod json;
mod pickle;

use std::{cell::Cell, io::Read};

use crate::workload::Problem;

pub(super) const MAX_FILE_BYTES: u64 = 4 << 30;
const MAX_DEPTH: usize = 64;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum DataFault {
    #[error("it is over the limit of 4 GiB for a snapshot; record with a smaller `max_entries`")]
    TooLarge,
    #[error(
        "the file has too many values for its size, which no snapshot does; check that it is the right file"
    )]
    TooManyValues,
    #[error("there is not enough memory to open it; record with a smaller `max_entries`")]
    NoMemory,
    #[error("the file nests deeper than the limit of 64 levels, which no snapshot does")]
    TooDeep,
    #[error("the pickle repeats its own parts to over 8 values a byte, which no snapshot does")]
    TooRepetitive,
    #[error(
        "the pickle has protocol {0}, and this Tenure reads up to 5; dump it with `protocol=4`"
    )]
    NewerProtocol(u8),
    #[error(
        "at byte {0} the pickle asks to run Python code, which is never done; a snapshot from \
         `torch.cuda.memory._dump_snapshot` holds only data"
    )]
    Code(u64),
    #[error("the pickle is damaged at byte {0}; copy it again, as a binary file")]
    Damaged(u64),
    #[error("the JSON is damaged: {0}; write it again with `json.dump`")]
    BadJson(String),
}

/// The kind in its lowest bits, and above them a number, an index, or a start and a length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Value(u64);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Data that no snapshot's reader needs, such as a float, a negative number or `None`.
    Other,
    Number,
    /// Among the bytes.
    Text,
    /// Among the items.
    List,
    /// Among the lists that have a table each, because they were made piece by piece.
    LongList,
    /// Among the items: the list of its keys, and then its values.
    Dict,
}

#[derive(Default)]
pub(super) struct Data {
    bytes: Vec<u8>,
    items: Vec<Value>,
    long_lists: Vec<Vec<Value>>,
    /// In the order of their ends.
    dicts: Vec<Value>,
    /// `None` if the file is cut off.
    pub root: Option<Value>,
    visits_left: Cell<u64>,
}

/// A dict whose keys are text.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a> {
    data: &'a Data,
    keys: &'a [Value],
    values: &'a [Value],
}

impl Value {
    pub const OTHER: Self = Self(Kind::Other as u64);
    const KIND_BITS: u32 = 3;
    const LENGTH_BITS: u32 = 22;
    const MOST_LENGTH: usize = (1 << Self::LENGTH_BITS) - 1;

    fn new(kind: Kind, content: u64) -> Self {
        Self(content.min(u64::MAX >> Self::KIND_BITS) << Self::KIND_BITS | kind as u64)
    }

    fn span(kind: Kind, start: usize, length: usize) -> Self {
        Self::new(kind, (start as u64) << Self::LENGTH_BITS | length as u64)
    }

    fn content(self, kind: Kind) -> Option<u64> {
        (self.0 % (1 << Self::KIND_BITS) == kind as u64).then_some(self.0 >> Self::KIND_BITS)
    }

    fn within<T>(self, kind: Kind, table: &[T]) -> Option<&[T]> {
        let content = self.content(kind)?;
        Some(
            &table[(content >> Self::LENGTH_BITS) as usize..]
                [..content as usize & Self::MOST_LENGTH],
        )
    }

    pub fn number(self) -> Option<u64> {
        self.content(Kind::Number)
    }

    pub fn is_list(self) -> bool {
        self.content(Kind::List).or(self.content(Kind::LongList)).is_some()
    }
}

impl Data {
    /// Whatever would import, call or build an object is refused.
    pub fn of_pickle(input: impl Read) -> Result<Self, Problem> {
        pickle::read(input)
    }

    pub fn of_json(input: impl Read) -> Result<Self, Problem> {
        json::read(input)
    }

    /// The items of a list, and none of anything else.
    pub fn items(&self, list: Value) -> Result<&[Value], DataFault> {
        let items = self.list(list).unwrap_or_default();
        self.visit(items.len()).map(|()| items)
    }

    /// The fields of a dict, and none of anything else.
    pub fn fields(&self, dict: Value) -> Result<Fields<'_>, DataFault> {
        let (keys, values) = self.pairs(dict).unwrap_or_default();
        self.visit(values.len()).map(|()| Fields { data: self, keys, values })
    }

    /// Every dict that is whole.
    pub fn dicts(&self) -> &[Value] {
        &self.dicts
    }

    /// Empty if it is no text.
    pub fn text(&self, value: Value) -> &[u8] {
        value.within(Kind::Text, &self.bytes).unwrap_or_default()
    }

    fn list(&self, list: Value) -> Option<&[Value]> {
        let long = list.content(Kind::LongList).map(|index| &*self.long_lists[index as usize]);
        long.or_else(|| list.within(Kind::List, &self.items))
    }

    fn pairs(&self, dict: Value) -> Option<(&[Value], &[Value])> {
        match dict.within(Kind::Dict, &self.items)? {
            [] => Some((&[], &[])),
            [keys, values @ ..] => Some((self.list(*keys)?, values)),
        }
    }

    fn visit(&self, values: usize) -> Result<(), DataFault> {
        let left = self.visits_left.get().checked_sub(values as u64 + 1);
        left.map(|left| self.visits_left.set(left)).ok_or(DataFault::TooRepetitive)
    }
}

impl<'a> Fields<'a> {
    /// [`Value::OTHER`] if there is none.
    pub fn get(&self, key: &str) -> Value {
        let index = self.keys.iter().rposition(|known| self.data.text(*known) == key.as_bytes());
        index.map_or(Value::OTHER, |index| self.values[index])
    }

    pub fn number(&self, key: &str) -> Option<u64> {
        self.get(key).number()
    }

    /// Empty if there is none.
    pub fn text(&self, key: &str) -> &'a [u8] {
        self.data.text(self.get(key))
    }

    pub fn items(&self, key: &str) -> Result<&'a [Value], DataFault> {
        self.data.items(self.get(key))
    }
}
