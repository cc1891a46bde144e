//! Buffers in memory that the device did not allocate: the caller's, or another device's.

use std::{panic::Location, sync::Arc};

use bytemuck::Pod;

use super::{Held, HoldKind};
use crate::{
    Access, Buffer, Device, Error, Fence, MemoryKind, Pending, Result,
    allocation::{Allocation, Contents, Origin},
    allocator::{Order, Purpose},
    backend::HostMemory,
    error::{Named, within},
    site::Caller,
    span::Span,
};

impl Device {
    /// Makes the elements of `owner`, such as a `Vec`, a buffer without copying them. It is
    /// [pinned](MemoryKind::Pinned), and outside the budget. `owner` is dropped, on any thread, once
    /// the buffer is freed and the work on it is done; [map](crate::Queue::map) it to see the elements.
    ///
    /// # Errors
    /// [`Error::Unsupported`] unless the device [wraps host memory](crate::Capabilities::wraps_host_memory);
    /// [`Error::Driver`] if its driver cannot pin these pages.
    #[track_caller]
    pub fn wrap<T: Pod>(&self, owner: impl AsMut<[T]> + Send + 'static) -> Result<Buffer<T>> {
        self.wrap_memory(HostMemory::of(owner), None, Location::caller()).map(Buffer::new)
    }

    /// With a `lender`, `memory` is all of its allocation, and the result only its bytes.
    pub(crate) fn wrap_memory(
        &self,
        memory: HostMemory,
        lender: Option<&Span>,
        caller: Caller,
    ) -> Result<Span> {
        let (core, all) = (&self.core, (0, memory.byte_len() as u64));
        let (offset, bytes) = lender.map_or(all, |span| (span.offset, span.bytes));
        if !core.info.capabilities.wraps_host_memory {
            return Err(core
                .health
                .unsupported("using host memory in place; upload or transfer it"));
        }
        within(
            "a buffer's size in bytes",
            bytes,
            core.info.capabilities.limits.buffer_bytes,
            "wrap it in parts",
        )?;
        let order = Order {
            bytes,
            kind: MemoryKind::Pinned,
            timeline: 0,
            purpose: Purpose::Buffer,
            caller,
        };
        if bytes == 0 {
            return Allocation::new(core, &order, Contents::Unspecified).map(Span::whole);
        }
        let origin = Origin {
            skew: (memory.as_ptr().addr() as u64 + offset) as u8,
            lender: lender.map(|span| Box::new(span.root())),
        };
        let memory = core.backend.wrap(memory).map_err(|fault| core.health.explain(fault))?;
        let grant = core.admit_foreign(&order, memory, offset)?;
        Ok(Span::whole(Allocation::from_grant(core, &order, grant, Contents::Unspecified, origin)))
    }

    /// The same memory as `buffer`, of another device, as a buffer of this one. It is ready when the
    /// lender's conflicting work is done.
    ///
    /// The loan lasts until the result is freed and this device's work on it is done. Meanwhile,
    /// what conflicts with `access` is [`Error::Held`] on the lender's side.
    ///
    /// # Errors
    /// The result is [`Error::Unsupported`] if this device cannot reach that memory. It can if that
    /// is [host-visible](crate::Capabilities::host_visible_kinds), and it wraps host memory; or if
    /// both are CUDA devices, on one GPU or with peer access.
    #[track_caller]
    pub fn borrow<T: Pod>(&self, buffer: &Buffer<T>, access: Access) -> Pending<Buffer<T>> {
        let (span, lender, caller) = (&buffer.span, buffer.device(), Location::caller());
        let start = || {
            let writable = access == Access::Write;
            if lender == *self || buffer.is_empty() {
                span.check()
                    .and_then(|()| if writable { span.check_writable() } else { Ok(()) })?;
                let here = if lender == *self {
                    span.clone()
                } else {
                    self.queue().zeros::<T>(0)?.span.clone()
                };
                return Ok(Pending::ready(Ok(Buffer::new(Span { writable, ..here }))));
            }
            let (held, in_place) =
                lender.queue().hold_for_host(span, HoldKind::Loan, access, caller)?;
            let (here, fences) = match in_place.map(|(_, fences)| fences) {
                Some(fences) => (self.borrow_through_host(held, caller)?, fences),
                None => self.borrow_from_peer(held, caller)?,
            };
            Ok::<_, Error>(Pending::after(fences, Buffer::new(Span { writable, ..here })))
        };
        start().unwrap_or_else(|error| Pending::ready(Err(error)))
    }

    /// The backend gets the whole allocation, so that two loans never overlap in part: a driver
    /// that pins host memory takes each byte once.
    fn borrow_through_host(&self, held: Held, caller: Caller) -> Result<Span> {
        let (span, allocation) = (held.span.clone(), held.span.allocation.clone());
        let all = span
            .live(&mut allocation.state.lock())?
            .host_memory(&allocation, 0..allocation.bytes());
        let all = all.ok_or_else(|| self.out_of_reach(&span))?;
        self.wrap_memory(all.keeping(held), Some(&span), caller)
    }

    /// Also gives the lender's work that the loan must follow.
    fn borrow_from_peer(&self, held: Held, caller: Caller) -> Result<(Span, Vec<Fence>)> {
        let (span, access, held) = (held.span.clone(), held.access, Arc::new(held));
        let (core, allocation) = (&self.core, &span.allocation);
        let (place, owes_zeros) = {
            let mut state = allocation.state.lock();
            let live = span.live(&mut state)?;
            let place = live.place.as_ref().map(|place| (place.memory.clone(), place.offset));
            (place, live.uncleared_from < span.range().end)
        };
        let (memory, start) = place.ok_or_else(|| self.out_of_reach(&span))?;
        let borrowed = core.backend.borrow(&*allocation.device.backend, &memory, held.clone());
        let borrowed = borrowed.map_err(|fault| core.health.explain(fault))?;
        let borrowed = borrowed.ok_or_else(|| self.out_of_reach(&span))?;
        if owes_zeros {
            Self { core: allocation.device.clone() }.queue().touch(&span, caller)?;
        }
        let fences = span.hazards(access)?;
        // Only its owner can share it in place.
        let kind = match allocation.kind {
            MemoryKind::Shareable => MemoryKind::Device,
            kind => kind,
        };
        let order =
            Order { bytes: span.bytes, kind, timeline: 0, purpose: Purpose::Buffer, caller };
        let origin =
            Origin { skew: span.skewed_offset() as u8, lender: Some(Box::new(span.root())) };
        let grant = core.admit_foreign(&order, borrowed, start + span.offset)?;
        let here = Allocation::from_grant(core, &order, grant, Contents::Unspecified, origin);
        Ok((Span::whole(here), fences))
    }

    fn out_of_reach(&self, span: &Span) -> Error {
        let Allocation { device, kind, .. } = &*span.allocation;
        let (label, owner) = (span.allocation.label(), &device.health.name);
        let what = format!("reaching {}, in {kind} memory of {owner}; transfer it", Named(&label));
        self.core.health.unsupported(what)
    }
}
