//! A buffer without its element type.

use std::{fmt, ops::Range, sync::Arc};

use super::{Allocation, Root, State, live::Live};
#[cfg(doc)]
use crate::Buffer;
use crate::{
    backend::{Fence, Object},
    ordering::holds::Pass,
    values::{Access, Error, Result, overlap},
};

/// A range of an allocation: a [`Buffer`] without its element type.
#[derive(Clone)]
pub struct RawBuffer {
    pub(crate) allocation: Arc<Allocation>,
    pub(crate) generation: u64,
    pub(crate) offset: u64,
    pub(crate) bytes: u64,
    pub(crate) writable: bool,
    /// It ends where a buffer of an arena does.
    pub(crate) ends_arena_buffer: bool,
    /// The hold that it was got through, if any.
    pub(crate) pass: Pass,
}

impl RawBuffer {
    #[inline]
    pub(crate) fn whole(allocation: Arc<Allocation>) -> Self {
        let (generation, bytes) = (allocation.generation, allocation.bytes());
        let (writable, ends_arena_buffer, pass) = (true, false, Pass::default());
        Self { allocation, generation, offset: 0, bytes, writable, ends_arena_buffer, pass }
    }

    pub(crate) fn range(&self) -> Range<u64> {
        self.offset..self.offset + self.bytes
    }

    /// `bytes` from `start` on, which the caller has checked.
    #[inline]
    pub(crate) fn part(&self, start: u64, bytes: u64) -> Self {
        let ends_arena_buffer = self.ends_arena_buffer && start + bytes == self.bytes;
        Self { offset: self.offset + start, bytes, ends_arena_buffer, ..self.clone() }
    }

    /// One buffer of the arena that this is all of.
    #[inline]
    pub(crate) fn arena_part(&self, start: u64, bytes: u64) -> Self {
        Self { ends_arena_buffer: true, ..self.part(start, bytes) }
    }

    /// Whether it is all of an allocation that holds nothing else.
    pub(crate) fn is_whole(&self) -> bool {
        self.range() == (0..self.allocation.bytes()) && !self.allocation.is_arena()
    }

    pub(crate) fn ends_allocation(&self) -> bool {
        self.offset + self.bytes == self.allocation.bytes()
    }

    /// The rest of the word that it ends in.
    pub(crate) fn padding(&self) -> Range<u64> {
        self.range().end..self.range().end.next_multiple_of(4)
    }

    /// Whether its [padding](Self::padding) is memory of the pool's that no buffer has.
    pub(crate) fn owns_padding(&self) -> bool {
        self.ends_arena_buffer || (self.ends_allocation() && self.allocation.origin().is_none())
    }

    /// A number that is as well aligned as its address, up to 256.
    #[inline]
    pub(crate) fn skewed_offset(&self) -> u64 {
        self.offset + self.allocation.origin().map_or(0, |origin| origin.skew.into())
    }

    pub(crate) fn shares_allocation(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.allocation, &other.allocation)
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.shares_allocation(other) && overlap(&self.range(), &other.range())
    }

    pub(crate) fn root(&self) -> Root {
        let Allocation { device, generation, .. } = &*self.allocation;
        match self.allocation.origin().and_then(|origin| origin.lender.as_ref()) {
            Some(lender) => Root { offset: lender.offset + self.offset, ..**lender },
            None => Root { allocation: (device.number, *generation), offset: self.offset },
        }
    }

    /// The living part of `state`, which is its allocation's.
    #[inline]
    pub(crate) fn live<'a>(&self, state: &'a mut State) -> Result<&'a mut Live> {
        let live = self.allocation.live(state, self.generation)?;
        let (end, bytes) = (self.offset + self.bytes, self.allocation.bytes());
        if end > bytes {
            return Err(Error::Truncated { label: live.label(), end, bytes });
        }
        Ok(live)
    }

    /// Succeeds while it can be used.
    ///
    /// # Errors
    /// As for [`Buffer::check`].
    pub fn check(&self) -> Result<()> {
        self.allocation.device.health.check()?;
        self.live(&mut self.allocation.state.lock()).map(drop)
    }

    #[inline]
    pub(crate) fn check_writable(&self) -> Result<()> {
        if self.writable { Ok(()) } else { Err(Error::ReadOnly { label: self.allocation.label() }) }
    }

    /// Its memory object and where it starts in that, unless its allocation is empty. They stay so
    /// only under a hold that is not a claim.
    pub(crate) fn memory(&self) -> Result<Option<(Object, u64)>> {
        let mut state = self.allocation.state.lock();
        let place = self.live(&mut state)?.place.as_ref();
        Ok(place.map(|place| (place.memory.clone(), place.offset + self.offset)))
    }

    /// The work that an access would have to follow.
    pub(crate) fn hazards(&self, access: Access) -> Result<Vec<Fence>> {
        let device = &self.allocation.device;
        device.health.check()?;
        let points =
            self.live(&mut self.allocation.state.lock())?.tracker.hazards(self.range(), access);
        Ok(device.fences_at(&points))
    }
}

impl fmt::Debug for RawBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RawBuffer")
            .field("generation", &self.generation)
            .field("bytes", &self.range())
            .finish()
    }
}
