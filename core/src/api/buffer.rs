//! Typed handles to ranges of an allocation.

use std::{
    fmt,
    marker::PhantomData,
    ops::{Bound, Range, RangeBounds},
    panic::Location,
    sync::{Arc, atomic::Ordering},
};

use bytemuck::Pod;

use super::{device::Device, pending::Pending};
use crate::{
    foreign::{Foreign, Mutex},
    ordering::allocation::{Allocation, RawBuffer},
    trace::Event,
    values::{Access, BLOCK_ALIGNMENT, Ending, Error, MemoryKind, Result, element_bytes, overlap},
    work::graph::refuse_wait,
};

/// Elements of type `T` on a device.
///
/// A buffer is a handle: clones and [views](Self::view) share the memory, which is freed when the
/// last of them is dropped, or by [`free`](Self::free). Neither waits for work that uses it.
pub struct Buffer<T> {
    pub(crate) raw: RawBuffer,
    /// It counts among the views of its allocation.
    is_view: bool,
    element: PhantomData<fn() -> T>,
}

impl<T: Pod> Buffer<T> {
    pub(crate) const ELEMENT_BYTES: u64 = element_bytes::<T>();

    /// The number of elements.
    pub fn len(&self) -> u64 {
        self.raw.bytes / Self::ELEMENT_BYTES
    }

    /// Whether it has no elements. An empty buffer holds no memory, and works everywhere.
    pub fn is_empty(&self) -> bool {
        self.raw.bytes == 0
    }

    /// Its size in bytes.
    pub fn byte_len(&self) -> u64 {
        self.raw.bytes
    }

    /// How many bytes into its allocation it starts.
    pub fn byte_offset(&self) -> u64 {
        self.raw.offset
    }

    /// Whether it covers all of its allocation.
    pub fn spans_allocation(&self) -> bool {
        self.raw.range() == (0..self.raw.allocation.bytes())
    }

    /// The elements in `range`, sharing the memory. Any range works with every call.
    ///
    /// # Errors
    /// [`Error::OutOfRange`], [`Error::Dead`].
    pub fn view(&self, range: impl RangeBounds<u64>) -> Result<Self> {
        self.part(range).map(Self::new)
    }

    pub(crate) fn part(&self, range: impl RangeBounds<u64>) -> Result<RawBuffer> {
        self.check()?;
        let Range { start, end } = bounds(range, self.len(), || self.label())?;
        let size = Self::ELEMENT_BYTES;
        Ok(self.raw.part(start * size, (end - start) * size))
    }

    /// The same bytes as elements of another type.
    ///
    /// # Errors
    /// [`Error::BadCast`] unless they are whole, aligned elements of `U`; [`Error::Dead`].
    pub fn cast<U: Pod>(&self) -> Result<Buffer<U>> {
        self.check()?;
        check_cast::<U>(self.raw.skewed_offset(), self.raw.bytes)?;
        Ok(Buffer::new(self.raw.clone()))
    }

    /// A handle through which, and through whose views, nothing can write.
    #[must_use]
    pub fn read_only(&self) -> Self {
        Self::new(RawBuffer { writable: false, ..self.raw.clone() })
    }

    /// Whether writing through this handle is refused.
    pub fn is_read_only(&self) -> bool {
        !self.raw.writable
    }

    /// Names the whole allocation in errors and traces, and returns the buffer. In traces, each buffer of
    /// an [arena](crate::Arena) has a label of its own.
    #[must_use]
    #[track_caller]
    pub fn labelled(self, label: impl Into<Arc<str>>) -> Self {
        let allocation = &self.raw.allocation;
        match allocation.is_arena() {
            true => allocation.label_part(&self.raw, label.into(), Location::caller()),
            false => allocation.set_label(label.into()),
        }
        self
    }

    /// The allocation's label.
    pub fn label(&self) -> Option<Arc<str>> {
        self.raw.allocation.label()
    }

    /// A number that its views share, and that no other buffer of the device has had or will have.
    pub fn generation(&self) -> u64 {
        self.raw.generation
    }

    /// The kind of memory that holds it.
    pub fn kind(&self) -> MemoryKind {
        self.raw.allocation.kind
    }

    /// The device that holds it.
    pub fn device(&self) -> Device {
        Device { core: self.raw.allocation.device.clone() }
    }

    /// Whether its address is known to be a multiple of `bytes`, which it never is beyond 256.
    pub fn is_aligned_to(&self, bytes: u64) -> bool {
        BLOCK_ALIGNMENT.is_multiple_of(bytes) && self.raw.skewed_offset().is_multiple_of(bytes)
    }

    /// Whether the two have a byte in common, even if one is [borrowed](Device::borrow).
    pub fn overlaps<U>(&self, other: &Buffer<U>) -> bool {
        let ([ours, theirs], raws) = ([self.raw.root(), other.raw.root()], [&self.raw, &other.raw]);
        let [a, b] = [(&ours, raws[0]), (&theirs, raws[1])]
            .map(|(root, raw)| root.offset..root.offset + raw.bytes);
        ours.allocation == theirs.allocation && overlap(&a, &b)
    }

    /// Succeeds while the buffer can be used.
    ///
    /// # Errors
    /// [`Error::Dead`] or [`Error::DeviceLost`], which say why it cannot.
    pub fn check(&self) -> Result<()> {
        self.raw.check()
    }

    /// Is ready when the work submitted so far allows `access` to these bytes: a read waits for
    /// the last writes, and a write for all earlier work.
    ///
    /// Tenure's own calls never need this.
    pub fn ready(&self, access: Access) -> Pending<()> {
        let raw = &self.raw;
        match refuse_wait(&raw.allocation.device, Some(raw)).and_then(|()| raw.hazards(access)) {
            Ok(fences) => Pending::after(fences, ()),
            Err(error) => Pending::ready(Err(error)),
        }
    }

    /// Calls `callback` once the allocation is freed and the work on it is done, or a lost device
    /// is trimmed. It has run by the time that work's fences are reached. It may run on any thread,
    /// and may call Tenure, waits included. If it panics, nothing else is affected.
    ///
    /// # Errors
    /// [`Error::Dead`], and then it is never called.
    pub fn on_release(&self, callback: impl FnOnce() + Send + 'static) -> Result<()> {
        let callback = Foreign::new(callback);
        let mut state = self.raw.allocation.state.lock();
        self.raw
            .live(&mut state)?
            .add_release_callback(Arc::new(Mutex::new(OnDrop(Some(callback)))));
        Ok(())
    }

    /// Frees the whole allocation now, whatever other handles exist: they are dead from here on.
    /// Work that is already submitted still runs. Freeing a dead buffer does nothing.
    #[track_caller]
    pub fn free(self) {
        if !self.raw.allocation.is_arena() {
            self.raw.allocation.end(Ending::Freed, Location::caller());
        }
    }
}

struct OnDrop<F: FnOnce() + 'static>(Option<Foreign<F>>);

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|callback| callback.consume(|callback| callback()));
    }
}

/// `range` as indices, if it lies within `len` elements.
pub(crate) fn bounds(
    range: impl RangeBounds<u64>,
    len: u64,
    label: impl FnOnce() -> Option<Arc<str>>,
) -> Result<Range<u64>> {
    let start = match range.start_bound() {
        Bound::Included(start) => *start,
        Bound::Excluded(start) => start.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(end) => end.saturating_add(1),
        Bound::Excluded(end) => *end,
        Bound::Unbounded => len,
    };
    if start > end || end > len {
        return Err(Error::OutOfRange { label: label(), start, end, len });
    }
    Ok(start..end)
}

/// Refuses bytes that are not whole, aligned elements of `T`.
pub fn check_cast<T: Pod>(offset: u64, bytes: u64) -> Result<()> {
    let (to, size, alignment) = (std::any::type_name::<T>(), size_of::<T>(), align_of::<T>());
    if !bytes.is_multiple_of(Buffer::<T>::ELEMENT_BYTES) || !offset.is_multiple_of(alignment as u64)
    {
        return Err(Error::BadCast { to, offset, bytes, size, alignment });
    }
    Ok(())
}

impl<T> Buffer<T> {
    /// The first handle to an allocation.
    #[inline]
    pub(crate) fn whole(allocation: Arc<Allocation>) -> Self {
        Self { raw: RawBuffer::whole(allocation), is_view: false, element: PhantomData }
    }

    /// A part of `whole`, which is an arena.
    #[inline]
    pub(crate) fn of_arena(whole: &RawBuffer, start: u64, bytes: u64) -> Self {
        trace_handles(&whole.allocation, 1);
        Self { raw: whole.arena_part(start, bytes), is_view: false, element: PhantomData }
    }

    #[inline]
    pub(crate) fn new(raw: RawBuffer) -> Self {
        let is_view = raw.bytes != raw.allocation.bytes() && !raw.allocation.is_arena();
        if is_view {
            raw.allocation.views.fetch_add(1, Ordering::Relaxed);
        }
        trace_handles(&raw.allocation, 0);
        Self { raw, is_view, element: PhantomData }
    }
}

/// Tells the trace what keeps the allocation alive, once its handles have changed by that many.
#[inline]
fn trace_handles(allocation: &Arc<Allocation>, change: isize) {
    let references = Arc::strong_count(allocation);
    if references > 1 || change > 0 {
        allocation.device.recorder.emit(|| {
            let staying = references.saturating_add_signed(change) as u32;
            let views = match allocation.is_arena() {
                true => staying.saturating_sub(1),
                false => allocation.views.load(Ordering::Relaxed),
            };
            let handles = staying.saturating_sub(views);
            Event::Handles { buffer: allocation.generation, handles, views }
        });
    }
}

impl<T> Drop for Buffer<T> {
    #[inline]
    fn drop(&mut self) {
        if self.is_view {
            self.raw.allocation.views.fetch_sub(1, Ordering::Relaxed);
        }
        trace_handles(&self.raw.allocation, -1);
    }
}

impl<T> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        Self::new(self.raw.clone())
    }
}

impl<T: Pod> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer")
            .field("label", &self.label())
            .field("generation", &self.generation())
            .field("len", &self.len())
            .field("byte_offset", &self.byte_offset())
            .finish_non_exhaustive()
    }
}
