//! Making values, within the memory that a file of that size can need.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Data, DataFault, Kind, MAX_FILE_BYTES, Value};

/// A file may take this much memory for each of its bytes, and this much besides. Snapshots take under 2.
const MEMORY_PER_BYTE: u64 = 3;
const MEMORY_AT_FIRST: u64 = 32 << 20;
/// A walk may visit this many values for each byte of the file. Snapshots need under one.
const VISITS_PER_BYTE: u64 = 8;
/// Longer text loses its middle.
pub(super) const MOST_TEXT_BYTES: usize = 1024;
/// Python adds so many items to a list at a time.
pub(super) const BATCH: usize = 1000;
/// A frame has this many fields. Larger dicts are events and blocks, which all differ.
const MOST_SHARED_FIELDS: usize = 3;

/// Adds parts to a container. `None` if that is of the wrong kind.
pub(super) type Put<T> = fn(&mut Builder, Value, &[T]) -> Result<Option<Value>, DataFault>;

#[derive(Default)]
pub(super) struct Builder {
    data: Data,
    /// By the hash of their content.
    shared: FxHashMap<u64, Value>,
    /// The bytes that it, and its user, have taken.
    memory: u64,
    scratch: Vec<Value>,
}

impl Value {
    pub(super) const EMPTY_LIST: Self = Self(Kind::List as u64);
    pub(super) const EMPTY_DICT: Self = Self(Kind::Dict as u64);

    pub(super) fn of_number(number: i64) -> Self {
        number.try_into().map_or(Self::OTHER, |number| Self::new(Kind::Number, number))
    }
}

impl Builder {
    /// Whether it may go on, with `read` bytes of the file behind it.
    #[inline]
    pub fn check(&self, read: u64) -> Result<(), DataFault> {
        if read > MAX_FILE_BYTES {
            return Err(DataFault::TooLarge);
        }
        let most = MEMORY_AT_FIRST + MEMORY_PER_BYTE * read;
        if self.memory > most { Err(DataFault::TooManyValues) } else { Ok(()) }
    }

    pub fn finish(self, root: Option<Value>, read: u64) -> Data {
        Data { root, visits_left: (VISITS_PER_BYTE * read).into(), ..self.data }
    }

    /// Adds to a table of its user's.
    #[inline]
    pub fn push<T: Copy>(&mut self, table: &mut Vec<T>, item: T) -> Result<(), DataFault> {
        extend(&mut self.memory, table, &[item]).map(drop)
    }

    pub fn text(&mut self, text: &[u8]) -> Result<Value, DataFault> {
        if text.len() > MOST_TEXT_BYTES {
            let half = MOST_TEXT_BYTES / 2;
            return self.text(&[&text[..half], &text[text.len() - half..]].concat());
        }
        let Self { data, shared, memory, .. } = self;
        share(shared, memory, Kind::Text, &mut data.bytes, text).map(|(value, _)| value)
    }

    /// `list` with `items` at its end. `None` if it is no list.
    pub fn append(&mut self, list: Value, items: &[Value]) -> Result<Option<Value>, DataFault> {
        let Self { data, shared, memory, .. } = self;
        if list == Value::EMPTY_LIST && items.len() < BATCH {
            return share(shared, memory, Kind::List, &mut data.items, items).map(|it| Some(it.0));
        }
        let index = match (list.content(Kind::LongList), list.within(Kind::List, &data.items)) {
            (Some(index), _) => index as usize,
            (None, Some(earlier)) => {
                let mut long = Vec::new();
                extend(memory, &mut long, earlier)?;
                data.long_lists.try_reserve(1).map_err(|_| DataFault::NoMemory)?;
                data.long_lists.push(long);
                *memory += 2 * size_of::<Vec<Value>>() as u64;
                data.long_lists.len() - 1
            }
            (None, None) => return Ok(None),
        };
        extend(memory, &mut data.long_lists[index], items)?;
        Ok(Some(Value::new(Kind::LongList, index as u64)))
    }

    /// `dict` with more keys and values, which come by turns. `None` if it is no dict.
    pub fn set(&mut self, dict: Value, pairs: &[[Value; 2]]) -> Result<Option<Value>, DataFault> {
        let Some((old_keys, old_values)) = self.data.pairs(dict) else { return Ok(None) };
        let (mut both, number) = (std::mem::take(&mut self.scratch), old_keys.len() + pairs.len());
        if number >= Value::MOST_LENGTH {
            return Err(DataFault::TooManyValues);
        }
        both.clear();
        both.extend(old_keys.iter().copied().chain(pairs.iter().map(|pair| pair[0])));
        both.push(Value::OTHER);
        both.extend(old_values.iter().copied().chain(pairs.iter().map(|pair| pair[1])));
        let (keys, content) = both.split_at_mut(number);
        content[0] = self.append(Value::EMPTY_LIST, keys)?.unwrap_or(Value::OTHER);

        let Self { data, shared, memory, .. } = self;
        let (value, is_new) = match number {
            ..=MOST_SHARED_FIELDS => share(shared, memory, Kind::Dict, &mut data.items, content)?,
            _ => (
                Value::span(Kind::Dict, extend(memory, &mut data.items, content)?, content.len()),
                true,
            ),
        };
        if is_new {
            // It takes the place of the part of it that came before.
            data.dicts.pop_if(|last| *last == dict);
            extend(memory, &mut data.dicts, &[value])?;
        }
        self.scratch = both;
        Ok(Some(value))
    }
}

/// The value with that content, and whether it is new.
fn share<T: Copy + Eq + Hash>(
    shared: &mut FxHashMap<u64, Value>,
    memory: &mut u64,
    kind: Kind,
    table: &mut Vec<T>,
    content: &[T],
) -> Result<(Value, bool), DataFault> {
    if content.is_empty() {
        return Ok((Value::span(kind, 0, 0), false));
    }
    let hash = FxBuildHasher.hash_one((kind as u8, content));
    if let Some(known) = shared.get(&hash).filter(|it| it.within(kind, table) == Some(content)) {
        return Ok((*known, false));
    }
    let value = Value::span(kind, extend(memory, table, content)?, content.len());
    shared.try_reserve(1).map_err(|_| DataFault::NoMemory)?;
    shared.insert(hash, value);
    *memory += size_of::<(u64, Value)>() as u64;
    Ok((value, true))
}

/// Returns where `items` begin.
#[inline]
fn extend<T: Copy>(memory: &mut u64, table: &mut Vec<T>, items: &[T]) -> Result<usize, DataFault> {
    table.try_reserve(items.len()).map_err(|_| DataFault::NoMemory)?;
    table.extend_from_slice(items);
    *memory += size_of_val(items) as u64;
    Ok(table.len() - items.len())
}
