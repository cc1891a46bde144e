//! Lending a buffer to code outside Tenure.

use std::{fmt, panic::Location};

use bytemuck::Pod;

use super::{buffer::Buffer, queue::Queue};
use crate::{
    backend::{Object, Region},
    ordering::allocation::Held,
    values::{Access, HoldKind, Result},
    work::step::{Action, Intent, Use},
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
    /// Lends `buffer` for `access`, and starts the work that the borrower will follow. It waits only as
    /// [`flush`](Self::flush) does, or if the queue is full.
    ///
    /// # Errors
    /// Those of every call to a queue.
    #[track_caller]
    pub fn lease<T: Pod>(&self, buffer: &Buffer<T>, access: Access) -> Result<Lease> {
        let (queue, caller) = (&self.core, Location::caller());
        queue.refuse_in_capture("a lease")?;
        queue.check_owner(&buffer.raw)?;
        let held = Held::take(&buffer.raw, HoldKind::Lease, access, Some(queue.stream.id), caller)?;
        let intent = if access == Access::Write { Intent::Modify } else { Intent::Read };
        queue.run_step(Action::Lease, &[Use::of(&held.raw, intent)], caller)?;
        let (memory, offset) = held.raw.memory()?.unwrap_or((queue.device.no_memory.clone(), 0));
        let lease = Lease { memory, offset, queue: self.clone(), held };
        if queue.device.rules.batch_size.is_some() {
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
        self.held.raw.bytes
    }

    pub(crate) fn region(&self) -> Option<Region<'_>> {
        let bytes = self.held.raw.bytes;
        (bytes > 0).then_some(Region { memory: &self.memory, offset: self.offset, bytes })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // Recorded before the stream is unlocked, or it could hide the stream's next work on these bytes.
        let mut stream = self.queue.core.stream.lock(&self.queue.core.device);
        self.held.record_work(stream.pass_foreign_work());
    }
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let generation = &self.held.raw.generation;
        f.debug_struct("Lease")
            .field("generation", generation)
            .field("access", &self.access())
            .finish()
    }
}
