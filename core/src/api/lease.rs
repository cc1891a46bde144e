//! Lending a buffer to code outside Tenure.

use std::{fmt, panic::Location};

use bytemuck::Pod;

use super::{
    buffer::Buffer,
    pending::{Maker, Pending},
    queue::Queue,
};
#[cfg(doc)]
use crate::{Device, DeviceOptions, Error, HandOver};
use crate::{
    backend::Region,
    ordering::allocation::{Held, RawBuffer},
    values::{Access, Caller, Result},
    work::{
        hand_over::{Departure, Visit},
        lease::NativeLease,
        read::Advance,
    },
};

/// A buffer lent to other code, which works on it in the order of one queue.
///
/// The backend's extension trait gives its pointer or handle. Work that the other code puts on the
/// queue's stream follows all of Tenure's earlier work on these bytes. Dropping the lease makes
/// Tenure's later work, and the reuse of the memory, follow all that it has put there by then.
///
/// Meanwhile the memory stays where it is, even if the buffer is freed. The lease's own queue may
/// go on using the buffer; conflicting work on another is [`Error::Held`].
///
/// On a device that was chosen for [drawing](Device::drawing), the other code is the application's
/// wgpu device, whatever the backend, and conflicting work is refused on every queue. Dropping a lease
/// for writing that is [a copy](crate::SlowPath::CopiedLease) waits until it is copied back.
#[must_use = "the lease ends when this is dropped"]
pub struct Lease {
    borrower: Borrower,
    queue: Queue,
}

enum Borrower {
    Native(NativeLease),
    Graphics(Box<Visit>),
}

enum Begun {
    Lent(Lease),
    OnItsWay(Box<(Departure, Queue)>),
}

impl Queue {
    /// Lends `buffer` for `access`, and starts the work that the borrower will follow. It waits as
    /// [`flush`](Self::flush) does, or if the queue is full. Where [the host orders](HandOver::HostOrdered)
    /// the hand-over or [copies](HandOver::Copied) the buffer, it also waits for the work on it.
    ///
    /// # Errors
    /// Those of every call to a queue, and [`Error::Unsupported`] for a copy that
    /// [is refused](DeviceOptions::refuse_copied_leases).
    #[track_caller]
    pub fn lease<T: Pod>(&self, buffer: &Buffer<T>, access: Access) -> Result<Lease> {
        match self.begin_lease(&buffer.raw, access, Location::caller())? {
            Begun::Lent(lease) => Ok(lease),
            Begun::OnItsWay(both) => Ok(Lease::to_graphics(both.0.wait()?, both.1)),
        }
    }

    /// Like [`lease`](Self::lease), but it never waits for the work on the buffer: the result is ready
    /// when the borrower may begin. The buffer is held from this call on.
    ///
    /// # Errors
    /// The result has those of `lease`.
    #[track_caller]
    pub fn lease_when_ready<T: Pod>(&self, buffer: &Buffer<T>, access: Access) -> Pending<Lease> {
        match self.begin_lease(&buffer.raw, access, Location::caller()) {
            Ok(Begun::Lent(lease)) => Pending::ready(Ok(lease)),
            Ok(Begun::OnItsWay(both)) => Pending::making(*both),
            Err(error) => Pending::ready(Err(error)),
        }
    }

    /// Lends `buffer` to code on the backend's own API, such as cuBLAS, even if the device was chosen for
    /// [drawing](Device::drawing). On any other device it is [`lease`](Self::lease).
    ///
    /// # Errors
    /// Those of every call to a queue.
    #[track_caller]
    pub fn lease_native<T: Pod>(&self, buffer: &Buffer<T>, access: Access) -> Result<Lease> {
        let caller = Location::caller();
        self.lend(self.core.hold_for_lease(&buffer.raw, access, false, caller)?, caller)
    }

    fn lend(&self, held: Held, caller: Caller) -> Result<Lease> {
        Ok(Lease { borrower: Borrower::Native(self.core.lend(held, caller)?), queue: self.clone() })
    }

    fn begin_lease(&self, raw: &RawBuffer, access: Access, caller: Caller) -> Result<Begun> {
        let link = self.core.device.link.get();
        let held = self.core.hold_for_lease(raw, access, link.is_some(), caller)?;
        match link.and_then(|link| Some((link, link.companion.as_ref()?))) {
            Some(both) if raw.bytes > 0 => {
                let departure = self.core.depart(both, held, caller)?;
                if departure.needs_no_wait() {
                    return Ok(Begun::Lent(Lease::to_graphics(departure.arrive()?, self.clone())));
                }
                Ok(Begun::OnItsWay(Box::new((departure, self.clone()))))
            }
            _ => self.lend(held, caller).map(Begun::Lent),
        }
    }
}

impl Maker<Lease> for (Departure, Queue) {
    fn advance(&mut self) -> Result<Advance> {
        self.0.advance()
    }

    fn finish(self: Box<Self>) -> Result<Lease> {
        Ok(Lease::to_graphics(self.0.arrive()?, self.1))
    }
}

impl Lease {
    fn to_graphics(visit: Visit, queue: Queue) -> Self {
        Self { borrower: Borrower::Graphics(Box::new(visit)), queue }
    }

    /// The queue in whose order the borrower works.
    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    /// What the borrower may do.
    pub fn access(&self) -> Access {
        self.held().access
    }

    /// The size of what is lent, in bytes.
    pub fn byte_len(&self) -> u64 {
        self.held().raw.bytes
    }

    fn held(&self) -> &Held {
        match &self.borrower {
            Borrower::Native(lease) => lease.held(),
            Borrower::Graphics(visit) => visit.held(),
        }
    }

    pub(crate) fn region(&self) -> Option<Region<'_>> {
        match &self.borrower {
            Borrower::Native(lease) => Some(lease.region()).filter(|region| region.bytes > 0),
            Borrower::Graphics(visit) => visit.region(),
        }
    }
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lease")
            .field("generation", &self.held().raw.generation)
            .field("access", &self.access())
            .finish()
    }
}
