//! Buffers in memory that the device did not allocate: the caller's, or another device's.

use std::panic::Location;

use bytemuck::Pod;

use super::HoldKind;
use crate::{
    Access, Buffer, Device, Error, MemoryKind, Pending, Result,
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
    /// [`Error::Unsupported`] unless the device [wraps host memory](crate::Capabilities::wraps_host_memory).
    #[track_caller]
    pub fn wrap<T: Pod>(&self, owner: impl AsMut<[T]> + Send + 'static) -> Result<Buffer<T>> {
        self.wrap_memory(HostMemory::of(owner), None, Location::caller()).map(Buffer::new)
    }

    pub(crate) fn wrap_memory(
        &self,
        memory: HostMemory,
        lender: Option<&Span>,
        caller: Caller,
    ) -> Result<Span> {
        let (core, bytes) = (&self.core, memory.byte_len() as u64);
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
            skew: memory.as_ptr().addr() as u8,
            lender: lender.map(|span| Box::new(span.root())),
        };
        let memory = core.backend.wrap(memory).map_err(|fault| core.health.explain(fault))?;
        let grant = core.admit_foreign(&order, memory, 0)?;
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
    /// is [host-visible](crate::Capabilities::host_visible_kinds), and it wraps host memory.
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
            let Some((memory, fences)) = in_place else {
                let (name, kind, owner) =
                    (Named(&buffer.label()).to_string(), buffer.kind(), &lender.core.health.name);
                return Err(self.core.health.unsupported(format!(
                    "reaching {name}, in {kind} memory of {owner}; transfer it"
                )));
            };
            let here = self.wrap_memory(memory.keeping(held), Some(span), caller)?;
            Ok::<_, Error>(Pending::after(fences, Buffer::new(Span { writable, ..here })))
        };
        start().unwrap_or_else(|error| Pending::ready(Err(error)))
    }
}
