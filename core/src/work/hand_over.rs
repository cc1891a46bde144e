//! Lending a buffer to another device, which draws: in place if the two share its memory, and
//! otherwise as a copy.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use super::{lease::NativeLease, queue::QueueCore, read::Advance, transfer::Transfer};
use crate::{
    backend::{Graphics, Object, Region},
    foreign,
    ordering::{
        allocation::{Contents, Held, RawBuffer},
        device::{DeviceCore, Link},
    },
    trace::{Event, WaitReason},
    values::{Access, Caller, Error, HandOver, Named, Patience, Point, Result, SlowPath},
};

/// A buffer on its way to the device that draws.
pub(crate) struct Departure {
    way: Way,
    /// What has to end first.
    needs: Transfer,
    journey: Journey,
}

struct Journey {
    /// The queue that it was leased on, and one of the device that draws.
    home: QueueCore,
    companion: QueueCore,
    held: Held,
    caller: Caller,
}

enum Way {
    Shared(Shared),
    /// Through this buffer of the device that draws.
    Copied(RawBuffer),
}

struct Shared {
    graphics: Arc<dyn Graphics>,
    /// The queue of the signals and the waits.
    queue: QueueCore,
    by_semaphores: bool,
    /// As the device that draws has it.
    memory: Object,
    offset: u64,
}

/// A buffer that the device which draws has now.
pub(crate) struct Visit {
    way: Way,
    /// Of the copy, if there is one.
    lease: Option<NativeLease>,
    journey: Journey,
    number: u64,
}

impl QueueCore {
    /// Starts the work that the device which draws has to follow. Never waits for that.
    pub fn depart(
        &self,
        (link, companion): (&Link, &Arc<DeviceCore>),
        held: Held,
        caller: Caller,
    ) -> Result<Departure> {
        companion.health.check()?;
        let (raw, companion) = (&held.raw, QueueCore::first_of(companion));
        let (way, needs) = match self.share(link, raw)? {
            Some(shared) => {
                let mut fences = self.prepare(&held, Patience::MayWait, caller)?;
                fences.retain(|_| !shared.by_semaphores);
                fences.iter().try_for_each(|fence| fence.start())?;
                (Way::Shared(shared), Transfer::Submitted(fences))
            }
            None if link.refuses_copies => return Err(self.refuse_copy(link, raw)),
            None => {
                let copy = companion.temporary(raw.bytes, Contents::Unspecified, caller)?;
                copy.allocation.set_label(raw.allocation.label().unwrap_or("copied lease".into()));
                self.device.note_slow_path(SlowPath::CopiedLease, raw.bytes, caller);
                let transfer = companion.transfer(self, raw, &copy, caller)?;
                (Way::Copied(copy), transfer)
            }
        };
        Ok(Departure {
            way,
            needs,
            journey: Journey { home: self.clone(), companion, held, caller },
        })
    }

    fn share(&self, link: &Link, raw: &RawBuffer) -> Result<Option<Shared>> {
        let shared =
            link.sharing.as_ref().zip(raw.memory()?).and_then(|(sharing, (own, offset))| {
                let stream = self.device.stream(sharing.stream).clone();
                Some(Shared {
                    memory: self.device.backend.drawn_as(&own)?,
                    offset,
                    graphics: sharing.graphics.clone(),
                    queue: Self { stream, id: sharing.queue, ..self.clone() },
                    by_semaphores: link.drawing.hand_over == HandOver::Semaphores,
                })
            });
        Ok(shared)
    }

    #[cold]
    fn refuse_copy(&self, link: &Link, raw: &RawBuffer) -> Error {
        let remedy = match link.sharing {
            Some(_) => "make it on `queue.drawable()`",
            None => &link.drawing.reason,
        };
        let buffer = Named(&raw.allocation.label()).to_string();
        self.device.health.unsupported(format!(
            "drawing {buffer} without a copy, as its options demand; {remedy}"
        ))
    }
}

impl Departure {
    /// Whether the devices wait for each other, so that it can [arrive](Self::arrive) at once.
    pub fn needs_no_wait(&self) -> bool {
        matches!(&self.way, Way::Shared(shared) if shared.by_semaphores)
    }

    /// Never waits.
    pub fn advance(&mut self) -> Result<Advance> {
        self.needs.advance()
    }

    pub fn wait(mut self) -> Result<Visit> {
        self.needs.finish(WaitReason::Fence, self.journey.caller)?;
        self.arrive()
    }

    /// Once it has [advanced](Self::advance) to its end.
    pub fn arrive(self) -> Result<Visit> {
        static LEASES: AtomicU64 = AtomicU64::new(1);
        let Self { way, journey, .. } = self;
        let Journey { home, companion, held, caller } = &journey;
        let lease = match &way {
            Way::Shared(shared) => shared.acquire(&journey).map(|()| None)?,
            Way::Copied(copy) => {
                let held = companion.hold_for_lease(copy, held.access, false, caller)?;
                Some(companion.lend(held, caller)?)
            }
        };
        let number = LEASES.fetch_add(1, Ordering::Relaxed);
        home.device.recorder.emit(|| Event::HandOver {
            lease: number,
            buffer: held.raw.allocation.generation,
            bytes: held.raw.bytes,
            access: held.access,
            copied: lease.is_some(),
            site: (*caller).into(),
        });
        Ok(Visit { way, lease, journey, number })
    }
}

impl Shared {
    fn region(&self, held: &Held) -> Region<'_> {
        Region { memory: &self.memory, offset: self.offset, bytes: held.raw.bytes }
    }

    fn acquire(&self, Journey { companion, held, caller, .. }: &Journey) -> Result<()> {
        let QueueCore { stream, device, .. } = &self.queue;
        let computed = self.by_semaphores.then(|| {
            self.queue.follow_for(held, caller)?;
            let signalled = stream.lock(device).state.backend.signal_graphics();
            // Only a flush would tell of a fault in the work that the drawing waits for.
            self.queue.flush(Patience::NeverWaits).and(signalled.map_err(|it| device.explain(it)))
        });
        let acquired = self.graphics.acquire(self.region(held), computed.transpose()?);
        acquired.map_err(|fault| companion.device.explain(fault))
    }

    /// Returns the point that follows the drawing, unless that has been waited for.
    fn release(&self, Journey { companion, held, .. }: &mut Journey) -> Option<Point> {
        let released = self.graphics.release(self.region(held));
        let drawn = released.map_err(|fault| companion.device.explain(fault)).ok()?;
        let QueueCore { stream, device, .. } = &self.queue;
        let mut locked = stream.lock(device);
        if let Err(fault) = locked.state.backend.follow_graphics(drawn) {
            drop((locked, device.explain(fault)));
            self.graphics.wait(drawn);
            return None;
        }
        let point = locked.pass_foreign_work();
        held.record_work(point);
        drop(locked);
        // So that the pool learns when the memory is free. A failure comes again in the next call.
        drop(self.queue.flush(Patience::NeverWaits));
        Some(point)
    }
}

impl Journey {
    fn copy_back(&self, copy: &RawBuffer) -> Result<()> {
        let Self { home, companion, held, caller } = self;
        home.device.note_slow_path(SlowPath::CopiedLease, copy.bytes, caller);
        home.transfer(companion, copy, &held.raw, caller)?.finish(WaitReason::Read, caller)
    }
}

impl Visit {
    pub fn held(&self) -> &Held {
        &self.journey.held
    }

    pub fn region(&self) -> Option<Region<'_>> {
        match &self.way {
            Way::Shared(shared) => Some(shared.region(self.held())),
            Way::Copied(_) => self.lease.as_ref().map(NativeLease::region),
        }
    }

    fn end(&mut self) -> Option<Point> {
        self.lease = None;
        match &self.way {
            Way::Shared(shared) => return shared.release(&mut self.journey),
            Way::Copied(copy) if self.held().access == Access::Write => {
                // Nobody can miss what a buffer that is gone would have held.
                if let Err(error) = self.journey.copy_back(copy)
                    && self.held().raw.check().is_ok()
                {
                    log::error!("what was written under a lease is lost: {error}");
                }
            }
            Way::Copied(_) => {}
        }
        None
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        // As foreign code, it is no part of a capture that this thread has open.
        let fence = foreign::contain(|| self.end()).flatten();
        self.journey.home.device.recorder.emit(|| Event::HandBack { lease: self.number, fence });
    }
}
