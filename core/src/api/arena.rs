//! Many short-lived buffers out of one.

use std::{
    fmt,
    panic::Location,
    sync::atomic::{
        AtomicU64,
        Ordering::{AcqRel, Acquire},
    },
};

use bytemuck::Pod;

use super::{buffer::Buffer, queue::Queue};
use crate::{
    ordering::allocation::{Contents, RawBuffer},
    values::{BLOCK_ALIGNMENT, Error, Result, product},
    work::graph::{capture_zeros, refuse_reset},
};

/// A fixed amount of memory that hands out buffers by moving a cursor, and frees all at once.
///
/// Its buffers are views of one allocation, and share its generation. In errors they share a label too.
/// [`Buffer::free`] drops only the handle; the memory comes back at the next [`reset`](Self::reset).
///
/// On wgpu, a launch that reads one of them and writes another takes the
/// [shared binding](crate::SlowPath::SharedBinding) slow path: use two arenas.
pub struct Arena {
    whole: RawBuffer,
    used: AtomicU64,
}

impl Queue {
    /// An arena of `capacity` bytes, in the kind of memory that this queue makes buffers in.
    ///
    /// # Errors
    /// As for [`zeros`](Self::zeros).
    #[track_caller]
    pub fn arena(&self, capacity: u64) -> Result<Arena> {
        let spec = self.core.spec(capacity, Location::caller());
        let allocation = self.core.allocate(&spec, Contents::Arena)?;
        Ok(Arena { whole: RawBuffer::whole(allocation), used: AtomicU64::new(0) })
    }
}

impl Arena {
    /// A buffer of `len` zeros. Each buffer starts on a multiple of 256 bytes. Never waits.
    ///
    /// # Errors
    /// [`Error::ArenaFull`], [`Error::Overflow`], [`Error::DeviceLost`].
    #[inline]
    pub fn zeros<T: Pod>(&self, len: u64) -> Result<Buffer<T>> {
        self.take(len, Contents::Zeros)
    }

    /// Like [`zeros`](Self::zeros), but the buffer may hold the bytes of any earlier one.
    ///
    /// # Errors
    /// As for `zeros`.
    #[inline]
    pub fn unspecified<T: Pod>(&self, len: u64) -> Result<Buffer<T>> {
        self.take(len, Contents::Unspecified)
    }

    #[inline]
    fn take<T: Pod>(&self, len: u64, contents: Contents) -> Result<Buffer<T>> {
        self.whole.allocation.device.health.check()?;
        let (bytes, capacity) = (product(len, Buffer::<T>::ELEMENT_BYTES)?, self.capacity());
        let start = self.used.fetch_update(AcqRel, Acquire, |used| {
            let end = (bytes <= capacity - used)
                .then(|| (used + bytes).next_multiple_of(BLOCK_ALIGNMENT).min(capacity))?;
            // Before the cursor moves, or work on a later buffer could pass over these bytes.
            if contents == Contents::Zeros {
                self.whole.allocation.owe_zeros_until(end);
            }
            Some(end)
        });
        let start = start.map_err(|used| Error::ArenaFull { asked: bytes, used, capacity })?;
        // Before the buffer is made: moving it afterwards takes longer than all the rest.
        if contents == Contents::Zeros {
            capture_zeros(&self.whole, start, bytes);
        }
        Ok(Buffer::of_arena(&self.whole, if bytes == 0 { 0 } else { start }, bytes))
    }

    /// Kills every buffer that it has handed out, and starts again, in constant time but for those
    /// that have labels. Work in flight finishes before the next buffers' work touches the same bytes. Never waits.
    ///
    /// # Errors
    /// [`Error::Held`] if any of its buffers is held, [`Error::InCapture`] and [`Error::DeviceLost`].
    #[track_caller]
    pub fn reset(&mut self) -> Result<()> {
        refuse_reset(&self.whole)?;
        self.whole.generation = self.whole.allocation.reset(&self.whole, Location::caller())?;
        *self.used.get_mut() = 0;
        Ok(())
    }

    /// Names it, and so its buffers, in errors and traces.
    #[must_use]
    pub fn labelled(self, label: impl Into<std::sync::Arc<str>>) -> Self {
        self.whole.allocation.set_label(label.into());
        self
    }

    /// Its size in bytes.
    pub fn capacity(&self) -> u64 {
        self.whole.bytes
    }

    /// The bytes that are handed out, with their padding.
    pub fn used(&self) -> u64 {
        self.used.load(Acquire)
    }
}

impl fmt::Debug for Arena {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Arena")
            .field("used", &self.used())
            .field("capacity", &self.capacity())
            .finish()
    }
}
