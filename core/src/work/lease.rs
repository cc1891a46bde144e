//! Lending a buffer to code that works in the order of one of its device's streams.

use super::{
    queue::QueueCore,
    step::{Action, Intent, Use},
};
use crate::{
    backend::{Object, Region},
    ordering::allocation::{Held, RawBuffer},
    values::{Access, Caller, HoldKind, Patience, Result},
};

pub(crate) struct NativeLease {
    // Dropped first, so that the pool holds the last handle to its memory.
    memory: Object,
    offset: u64,
    queue: QueueCore,
    held: Held,
}

impl QueueCore {
    /// Holds `raw` for a lease. Unless that `is_exclusive`, this queue's work on it may go on.
    pub fn hold_for_lease(
        &self,
        raw: &RawBuffer,
        access: Access,
        is_exclusive: bool,
        caller: Caller,
    ) -> Result<Held> {
        self.refuse_in_capture("a lease")?;
        self.check_owner(raw)?;
        Held::take(raw, HoldKind::Lease, access, (!is_exclusive).then_some(self.stream.id), caller)
    }

    /// Makes its stream follow the earlier work on the held bytes.
    pub fn follow_for(&self, held: &Held, caller: Caller) -> Result<()> {
        let intent = if held.access == Access::Write { Intent::Modify } else { Intent::Read };
        self.run_step(Action::Lease, &[Use::of(&held.raw, intent)], caller).map(drop)
    }

    pub fn lend(&self, held: Held, caller: Caller) -> Result<NativeLease> {
        self.follow_for(&held, caller)?;
        let (memory, offset) = held.raw.memory()?.unwrap_or((self.device.no_memory.clone(), 0));
        let lease = NativeLease { memory, offset, queue: self.clone(), held };
        if self.device.rules.batch_size.is_some() {
            self.flush(Patience::MayWait)?;
        }
        Ok(lease)
    }
}

impl NativeLease {
    pub fn held(&self) -> &Held {
        &self.held
    }

    pub fn region(&self) -> Region<'_> {
        Region { memory: &self.memory, offset: self.offset, bytes: self.held.raw.bytes }
    }
}

impl Drop for NativeLease {
    fn drop(&mut self) {
        // Recorded before the stream is unlocked, or it could hide the stream's next work on these bytes.
        let mut stream = self.queue.stream.lock(&self.queue.device);
        self.held.record_work(stream.pass_foreign_work());
    }
}
