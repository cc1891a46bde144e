//! A buffer's elements as a slice on the host.
#![allow(unsafe_code)]

use std::{
    fmt,
    ops::{Deref, DerefMut},
    panic::Location,
};

use bytemuck::Pod;

use super::{buffer::Buffer, pending::Pending, queue::Queue};
use crate::{
    backend::{Fence, HostMemory},
    ordering::allocation::Held,
    values::{Access, Caller, Error, HoldKind, Patience, Result, zeroed_vec},
    work::{host_access::host_memory_of, read::ReadBack, write::Write},
};

/// A buffer's elements, to read. While it lives, writing to them is [`Error::Held`].
#[must_use = "the mapping ends when this is dropped"]
pub struct Mapping<T> {
    // Dropped first, so that the pool holds the last handle to its memory.
    elements: Elements<T>,
    held: Held,
}

enum Elements<T> {
    InPlace(HostMemory),
    Staged(Vec<T>),
}

/// A buffer's elements, to change. While it lives, any other use of them is [`Error::Held`].
///
/// Staged changes go to the device when it is dropped or [unmapped](Self::unmap).
#[must_use = "the mapping ends when this is dropped"]
pub struct MappingMut<T: Pod> {
    mapping: Mapping<T>,
    queue: Queue,
    changed: bool,
    caller: Caller,
}

impl Queue {
    /// The elements of `buffer`, once the writes to them are done.
    ///
    /// Memory that the [host can address](crate::Capabilities::host_visible_kinds) is used in place,
    /// and only conflicting work is waited for. Other memory is read through this queue.
    ///
    /// # Errors
    /// The result has those of [`read`](Self::read).
    #[track_caller]
    pub fn map<T: Pod>(&self, buffer: &Buffer<T>) -> Pending<Mapping<T>> {
        self.map_as(buffer, Access::Read, true, |mapping| mapping, Mapping::staged_bytes)
    }

    /// Like [`map`](Self::map), to change the elements, once all work on them is done.
    ///
    /// # Errors
    /// Also [`Error::ReadOnly`].
    #[track_caller]
    pub fn map_mut<T: Pod>(&self, buffer: &Buffer<T>) -> Pending<MappingMut<T>> {
        self.map_for_writing(buffer, true)
    }

    /// Like [`map_mut`](Self::map_mut), for a caller that sets every element. Nothing is read back,
    /// so each begins as either its present value or zero.
    ///
    /// # Errors
    /// As for `map_mut`.
    #[track_caller]
    pub fn map_to_overwrite<T: Pod>(&self, buffer: &Buffer<T>) -> Pending<MappingMut<T>> {
        self.map_for_writing(buffer, false)
    }

    #[track_caller]
    fn map_for_writing<T: Pod>(&self, buffer: &Buffer<T>, keep: bool) -> Pending<MappingMut<T>> {
        let (queue, caller) = (self.clone(), Location::caller());
        let guard = |mapping| MappingMut { mapping, queue, changed: false, caller };
        self.map_as(buffer, Access::Write, keep, guard, |guard| guard.mapping.staged_bytes())
    }

    #[track_caller]
    fn map_as<T: Pod, Guard>(
        &self,
        buffer: &Buffer<T>,
        access: Access,
        keep: bool,
        guard: impl FnOnce(Mapping<T>) -> Guard,
        staged_bytes: fn(&mut Guard) -> &mut [u8],
    ) -> Pending<Guard> {
        let caller = Location::caller();
        let start = || {
            self.core.refuse_in_capture("a mapping")?;
            self.core.check_owner(&buffer.raw)?;
            let held = Held::take(&buffer.raw, HoldKind::Mapping, access, None, caller)?;
            if let Some(memory) = host_memory_of(&held.raw)? {
                let fences = self.core.prepare(&held, Patience::MayWait, caller)?;
                return Ok(Pending::after(
                    fences,
                    guard(Mapping { elements: Elements::InPlace(memory), held }),
                ));
            }
            let elements = Elements::Staged(zeroed_vec(buffer.byte_len())?);
            let read = keep.then(|| ReadBack::start(&self.core, &held.raw, caller));
            let guard = guard(Mapping { elements, held });
            Ok::<_, Error>(match read.transpose()? {
                Some(read) => Pending::reading(read, guard, staged_bytes),
                None => Pending::ready(Ok(guard)),
            })
        };
        start().unwrap_or_else(|error| Pending::ready(Err(error)))
    }
}

impl<T: Pod> Mapping<T> {
    /// Whether this is the buffer's own memory, and not a copy.
    pub fn is_in_place(&self) -> bool {
        matches!(self.elements, Elements::InPlace(_))
    }

    fn staged_bytes(&mut self) -> &mut [u8] {
        match &mut self.elements {
            Elements::Staged(elements) => bytemuck::cast_slice_mut(elements),
            Elements::InPlace(_) => &mut [],
        }
    }
}

impl<T: Pod> Deref for Mapping<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match &self.elements {
            Elements::Staged(elements) => elements,
            Elements::InPlace(memory) => {
                // SAFETY: the caller got this guard only after the earlier writes were done, and
                // its hold refuses later ones.
                bytemuck::cast_slice(unsafe {
                    std::slice::from_raw_parts(memory.as_ptr(), memory.byte_len())
                })
            }
        }
    }
}

impl<T: Pod> MappingMut<T> {
    /// Whether this is the buffer's own memory, and not a copy.
    pub fn is_in_place(&self) -> bool {
        self.mapping.is_in_place()
    }

    /// Ends the mapping as dropping it does, but tells whether the changes were accepted.
    ///
    /// # Errors
    /// Those of [`Queue::write`].
    pub fn unmap(mut self) -> Result<Fence> {
        self.write_back()
    }

    fn write_back(&mut self) -> Result<Fence> {
        let raw = &self.mapping.held.raw;
        match &self.mapping.elements {
            Elements::Staged(elements) if std::mem::take(&mut self.changed) => self
                .queue
                .core
                .run_now(&Write { to: raw, data: bytemuck::cast_slice(elements) }, self.caller),
            _ => raw.check().map(|()| self.queue.fence()),
        }
    }
}

impl<T: Pod> Deref for MappingMut<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.mapping
    }
}

impl<T: Pod> DerefMut for MappingMut<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        match &mut self.mapping.elements {
            Elements::Staged(elements) => {
                self.changed = true;
                elements
            }
            Elements::InPlace(memory) => {
                // SAFETY: the caller got this guard only after all earlier work on these bytes was
                // done, and its hold refuses any other use.
                bytemuck::cast_slice_mut(unsafe {
                    std::slice::from_raw_parts_mut(memory.as_ptr(), memory.byte_len())
                })
            }
        }
    }
}

impl<T: Pod> Drop for MappingMut<T> {
    fn drop(&mut self) {
        if self.changed
            && let Err(error @ Error::Driver { .. }) = self.write_back()
        {
            // Nobody can be told, and the buffer must not go on with half of its changes.
            self.queue
                .core
                .device
                .health
                .lose(&format!("a mapping could not be written back: {error}"));
        }
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for Mapping<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for MappingMut<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
