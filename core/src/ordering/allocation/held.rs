//! The holder's end of a hold.

use super::{Allocation, live::Live, raw::RawBuffer};
use crate::{
    ordering::holds::Hold,
    trace::Event,
    values::{Access, Caller, HoldKind, Point, Result, StreamId},
};

/// Ends its hold when dropped. The memory stays until the last hold ends, even if the buffer is freed.
#[derive(Debug)]
#[must_use]
pub struct Held {
    pub(crate) raw: RawBuffer,
    pub(crate) access: Access,
    /// The end of the holder's own work on the device.
    work: Option<Point>,
    kind: HoldKind,
}

impl Held {
    /// Holds `raw`. The work of `stream`, if there is one, may go on.
    pub(crate) fn take(
        raw: &RawBuffer,
        kind: HoldKind,
        access: Access,
        stream: Option<StreamId>,
        caller: Caller,
    ) -> Result<Self> {
        let (allocation, bytes) = (&raw.allocation, raw.range());
        allocation.device.health.check()?;
        if access == Access::Write {
            raw.check_writable()?;
        }
        // Only a claim's writes go through a queue, which lets earlier reads go first.
        let writes_unseen = access == Access::Write && kind != HoldKind::Claim;
        let mut state =
            allocation.lock_for_change(&if writes_unseen { raw.range() } else { 0..0 }, caller);
        let live = raw.live(&mut state)?;
        if kind != HoldKind::Claim {
            live.refuse_temporary()?;
        }
        live.refuse_hold(|holds| holds.conflict(&raw.pass, &bytes, access, stream))?;
        Ok(Self::enter(live, raw, Hold { kind, access, bytes, stream, taken_at: caller }))
    }

    /// Lists a hold that has been checked. It must not be dropped while the allocation is locked.
    pub(crate) fn enter(live: &mut Live, raw: &RawBuffer, hold: Hold) -> Self {
        let Hold { kind, access, taken_at, .. } = hold;
        let Allocation { device, generation, .. } = &*raw.allocation;
        if kind.is_traced() {
            device.recorder.emit(|| Event::Hold {
                buffer: *generation,
                kind,
                access,
                site: taken_at.into(),
            });
        }
        let pass = live.holds_mut().insert(hold, &raw.pass);
        Self { raw: RawBuffer { pass, ..raw.clone() }, access, work: None, kind }
    }

    /// The held bytes, through which the holder may do what others may not.
    pub fn buffer(&self) -> &RawBuffer {
        &self.raw
    }

    /// What the holder may do.
    pub fn access(&self) -> Access {
        self.access
    }

    /// Makes later work on the held bytes follow the holder's own, which ends at `point`.
    pub(crate) fn record_work(&mut self, point: Point) {
        let allocation = &self.raw.allocation;
        if let Some(live) = &mut allocation.state.lock().live {
            let bytes = allocation.extent(&self.raw.range());
            live.tracker.record(bytes, self.access, point, |at| allocation.device.is_done(at));
        }
        self.work = Some(point);
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let (allocation, kind, fence) = (&self.raw.allocation, self.kind, self.work);
        let mut state = allocation.state.lock();
        if let Some(live) = &mut state.live {
            live.holds_mut().remove(&self.raw.pass);
            if kind.is_traced() {
                let buffer = allocation.generation;
                allocation.device.recorder.emit(|| Event::HoldEnd { buffer, kind, fence });
            }
        }
        allocation.release_if_ended(state);
    }
}
