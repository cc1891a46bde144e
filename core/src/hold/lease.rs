//! Lending a buffer to code outside Tenure.

use std::{fmt, panic::Location};

use bytemuck::Pod;

use super::{Held, HoldKind};
use crate::{
    Access, Buffer, Queue, Result,
    backend::{Object, Region},
    lane::{Intent, Use},
    trace::Verb,
};

/// A buffer lent to other code, which works on it in the order of one queue.
///
/// The backend's extension trait gives its pointer or handle. Work that the other code puts on the
/// queue's stream follows all of Tenure's earlier work on these bytes. Dropping the lease makes
/// Tenure's later work, and the reuse of the memory, follow all that it has put there by then.
///
/// Meanwhile the memory stays where it is, even if the buffer is freed. The lease's own queue may
/// go on using the buffer; conflicting work on another is [`Error::Held`](crate::Error::Held).
#[must_use = "the lease ends when this is dropped"]
pub struct Lease {
    // Dropped first, so that the pool holds the last handle to its memory.
    memory: Object,
    offset: u64,
    queue: Queue,
    held: Held,
}

impl Queue {
    /// Lends `buffer` for `access`, and starts the work that the borrower will follow. Never waits.
    ///
    /// # Errors
    /// Those of every call to a queue.
    #[track_caller]
    pub fn lease<T: Pod>(&self, buffer: &Buffer<T>, access: Access) -> Result<Lease> {
        let (span, caller) = (&buffer.span, Location::caller());
        let uses =
            [Use::of(span, if access == Access::Write { Intent::Modify } else { Intent::Read })];
        let (mut memory, mut offset) = (self.device.no_memory.clone(), 0);
        let (_, held) = self.begin(&uses, caller)?.submit_then(
            &self.submission(Verb::Lease, &uses, caller),
            |_, regions| {
                (memory, offset) = (regions[0].memory.clone(), regions[0].offset);
                Ok(())
            },
            |locked, _| {
                let (live, lane) = (locked.live(&uses[0])?, Some(self.lane.number));
                Ok(Held::enter(live, span, HoldKind::Lease, access, lane, caller))
            },
        )?;
        let lease = Lease { memory, offset, queue: self.clone(), held };
        if self.device.rules.batch_size.is_some() {
            self.flush()?;
        }
        Ok(lease)
    }
}

impl Lease {
    /// The queue in whose order the borrower works.
    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    /// What the borrower may do.
    pub fn access(&self) -> Access {
        self.held.access
    }

    /// The size of what is lent, in bytes.
    pub fn byte_len(&self) -> u64 {
        self.held.span.bytes
    }

    pub(crate) fn region(&self) -> Option<Region<'_>> {
        let bytes = self.held.span.bytes;
        (bytes > 0).then_some(Region { memory: &self.memory, offset: self.offset, bytes })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // Recorded before the lane is unlocked, or it could hide the lane's next work on these bytes.
        let mut lane = self.queue.lane.lock(&self.queue.device);
        self.held.record_work(lane.pass_foreign_work());
    }
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let generation = &self.held.span.generation;
        f.debug_struct("Lease")
            .field("generation", generation)
            .field("access", &self.access())
            .finish()
    }
}
