//! Bindings and workgroup memory. Outside them a read gives zero and a write is dropped.

use std::cell::Cell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::code::Update;
use super::halves::{narrow, widen};

/// A binding. Writable ones are atomic, because workgroups on other threads may race on them.
#[derive(Clone, Copy)]
pub(super) enum Memory<'a> {
    Read(&'a [u8]),
    Write(&'a [AtomicU32]),
}

impl Memory<'_> {
    pub fn bytes(self) -> u64 {
        match self {
            Self::Read(bytes) => bytes.len() as u64,
            Self::Write(words) => words.len() as u64 * 4,
        }
    }
}

/// Memory that can be read at a byte offset.
pub(super) trait Readable {
    fn load(&self, at: u64) -> u32;
    /// An f16, as the bits of an f32.
    fn load_half(&self, at: u64) -> u32;
}

/// A word that can be written through a shared reference.
pub(super) trait Slot {
    fn read(&self) -> u32;
    fn write(&self, word: u32);
    /// Replaces the word in one step, and returns the old one.
    fn replace_with(&self, new: impl Fn(u32) -> u32) -> u32;
    fn add(&self, word: u32) -> u32;
}

impl Slot for Cell<u32> {
    #[inline]
    fn read(&self) -> u32 {
        self.get()
    }

    #[inline]
    fn write(&self, word: u32) {
        self.set(word);
    }

    fn replace_with(&self, new: impl Fn(u32) -> u32) -> u32 {
        self.replace(new(self.get()))
    }

    #[inline]
    fn add(&self, word: u32) -> u32 {
        self.replace(self.get().wrapping_add(word))
    }
}

impl Slot for AtomicU32 {
    #[inline]
    fn read(&self) -> u32 {
        self.load(Relaxed)
    }

    #[inline]
    fn write(&self, word: u32) {
        self.store(word, Relaxed);
    }

    fn replace_with(&self, new: impl Fn(u32) -> u32) -> u32 {
        // Writing an unchanged word would take its cache line from the other cores.
        let changed = |old| Some(new(old)).filter(|&new| new != old);
        self.fetch_update(Relaxed, Relaxed, changed).unwrap_or_else(|old| old)
    }

    #[inline]
    fn add(&self, word: u32) -> u32 {
        self.fetch_add(word, Relaxed)
    }
}

#[inline]
fn containing<T>(items: &[T], at: u64) -> Option<&T> {
    items.get(usize::try_from(at / size_of::<T>() as u64).ok()?)
}

/// A binding that nothing writes.
pub(super) struct Frozen<'a>(pub &'a [u8]);

impl Readable for Frozen<'_> {
    #[inline]
    fn load(&self, at: u64) -> u32 {
        containing(self.0.as_chunks().0, at).map_or(0, |&word| u32::from_ne_bytes(word))
    }

    fn load_half(&self, at: u64) -> u32 {
        containing(self.0.as_chunks().0, at).map_or(0, |&half| widen(u16::from_ne_bytes(half)))
    }
}

pub(super) struct Slots<'a, S>(pub &'a [S]);

impl<S: Slot> Readable for Slots<'_, S> {
    #[inline]
    fn load(&self, at: u64) -> u32 {
        containing(self.0, at).map_or(0, S::read)
    }

    fn load_half(&self, at: u64) -> u32 {
        Frozen(&self.load(at).to_ne_bytes()).load_half(at % 4)
    }
}

impl<S: Slot> Slots<'_, S> {
    #[inline]
    pub fn store(&self, at: u64, word: u32) {
        if let Some(slot) = containing(self.0, at) {
            slot.write(word);
        }
    }

    /// Another thread may be writing the word's other half, and atomics cannot mix sizes.
    pub fn store_half(&self, at: u64, word: u32) {
        let Some(slot) = containing(self.0, at) else { return };
        let half = narrow(word).to_ne_bytes();
        slot.replace_with(|old| {
            let mut bytes = old.to_ne_bytes();
            bytes[(at & 2) as usize..][..2].copy_from_slice(&half);
            u32::from_ne_bytes(bytes)
        });
    }

    #[inline]
    pub fn update(&self, at: u64, update: Update, value: u32, compare: u32) -> u32 {
        containing(self.0, at).map_or(0, |slot| match update {
            Update::Add => slot.add(value),
            Update::With(new) => slot.replace_with(|old| new(old, value, compare)),
        })
    }
}
