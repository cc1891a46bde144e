//! The sender's side of a share: the memory that the peer gets, and the hold on the buffer.

use std::{
    os::fd::OwnedFd,
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use parking_lot::Mutex;

use super::{
    SealedMemory, Traced,
    link::{Chore, Link},
    memory::Transit,
    message::{Offer, Shape},
};
use crate::{
    Access, BackendKind, Device, Element, Ending, Error, Fence, HoldKind, MemoryKind, Queue,
    Result, SlowPath,
    allocation::Live,
    backend::{Fault, HostMemory, Object},
    device::DeviceCore,
    hold::Held,
    pool::BlockId,
    queue::ReadBack,
    site::Caller,
    span::Span,
};

/// Memory that peers may have mapped. Dropping it tells them to let go.
pub(super) struct Exported {
    pub id: u64,
    pub descriptor: Arc<OwnedFd>,
    bytes: u64,
    /// Present if it is not the buffer's own memory, but holds a copy.
    mirror: Option<HostMemory>,
    known_to: Mutex<Vec<Weak<Link>>>,
}

/// What a buffer keeps from one share for the next, so that a peer maps it once.
#[derive(Default)]
pub(super) struct Exports(Mutex<Option<Arc<Exported>>>);

/// How a share ended.
#[derive(Default)]
pub(super) struct Outcome {
    pub result: OnceLock<Result<()>>,
    /// The peer has released it, so the result no longer depends on the link.
    pub is_released: AtomicBool,
}

/// A share that is out.
pub(super) struct Lent {
    _traced: Traced,
    held: Held,
    /// The mirror that it has to itself, and the place for it afterwards.
    mirror: Option<(Arc<Exported>, Arc<Exports>)>,
    outcome: Arc<Outcome>,
    caller: Caller,
}

impl Exported {
    fn new(descriptor: Arc<OwnedFd>, bytes: u64, mirror: Option<HostMemory>) -> Arc<Self> {
        static MADE: AtomicU64 = AtomicU64::new(1);
        let id = MADE.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self { id, descriptor, bytes, mirror, known_to: Mutex::default() })
    }

    pub fn introduce_to(&self, link: &Arc<Link>) {
        let mut links = self.known_to.lock();
        links.retain(|known| known.strong_count() > 0 && known.as_ptr() != Arc::as_ptr(link));
        links.push(Arc::downgrade(link));
    }

    fn transit(&self, bytes: u64) -> Option<Transit> {
        self.mirror.clone()?.part(0, bytes).map(Transit)
    }
}

impl Drop for Exported {
    fn drop(&mut self) {
        let links = self.known_to.get_mut().iter().filter_map(Weak::upgrade);
        links.for_each(|link| link.forget(self.id));
    }
}

impl Exports {
    fn of(live: &mut Live) -> Arc<Self> {
        live.keepsake().unwrap_or_else(|| {
            let exports = Arc::new(Self::default());
            live.keep(exports.clone());
            exports
        })
    }

    fn own_memory(
        &self,
        device: &DeviceCore,
        memory: &Object,
        block: BlockId,
    ) -> Result<Arc<Exported>, Fault> {
        let exported = match &mut *self.0.lock() {
            Some(exported) => exported.clone(),
            none => none
                .insert(Exported::new(
                    device.backend.export(memory)?,
                    device.block_bytes(block),
                    None,
                ))
                .clone(),
        };
        Ok(exported)
    }

    fn mirror(&self, bytes: u64) -> Result<Arc<Exported>, Fault> {
        let kept = self.0.lock().take();
        if let Some(kept) = kept.filter(|mirror| mirror.bytes >= bytes) {
            return Ok(kept);
        }
        let memory = SealedMemory::create(bytes)?;
        Ok(Exported::new(SealedMemory::descriptor_of(&memory)?, bytes, Some(memory)))
    }
}

/// Holds `span`, and has `link` offer it once the work on it  is done.
pub(super) fn send(
    link: &Arc<Link>,
    span: &Span,
    (element, shape): (Element, Shape),
    access: Access,
    caller: Caller,
) -> Result<Arc<Outcome>> {
    let queue = queue_of(span);
    let (device, allocation) = (&queue.device, &span.allocation);
    let (held, (exports, own, owes_zeros)) =
        Held::take(span, HoldKind::Share, access, caller, |live| {
            // An arena holds other buffers too, so neither its memory nor a mirror is shown twice.
            if allocation.is_arena() {
                return (Arc::default(), None, false);
            }
            let own = live.place.as_ref().filter(|_| allocation.kind == MemoryKind::Shareable);
            let own = own.map(|place| place.memory.clone()).zip(live.block());
            (Exports::of(live), own, live.uncleared_from < span.range().end)
        })?;
    let mut offer = Offer {
        share: 0,
        memory: 0,
        memory_bytes: 0,
        offset: 0,
        bytes: span.bytes,
        generation: span.generation,
        access,
        element,
        shape,
        device: None,
    };
    let explain = |fault| device.health.explain(fault);
    let (exported, first) = match own {
        _ if span.bytes == 0 => (None, None),
        Some((memory, block)) => {
            let exported = exports.own_memory(device, &memory, block).map_err(explain)?;
            if owes_zeros {
                queue.touch(&held.span, caller)?;
            }
            offer.offset = span.offset;
            offer.device =
                device.info.identity.clone().filter(|_| device.info.backend != BackendKind::Host);
            (Some(exported), after(held.span.hazards(access)?)?)
        }
        None => {
            let mirror = exports.mirror(span.bytes).map_err(explain)?;
            device.note_slow_path(SlowPath::CopiedShare, span.bytes, caller);
            let (read, to) =
                (ReadBack::start(&queue, &held.span, caller)?, mirror.transit(span.bytes));
            (Some(mirror), to.map(|to| Box::new(move || copy_out(&read, to)) as Chore))
        }
    };
    if let Some(exported) = &exported {
        (offer.memory, offer.memory_bytes) = (exported.id, exported.bytes);
    }
    let outcome = Arc::<Outcome>::default();
    let lent = Lent {
        _traced: Traced::new(span, &link.socket.peer, false, access, caller),
        held,
        mirror: exported.clone().filter(|memory| memory.mirror.is_some()).zip(Some(exports)),
        outcome: outcome.clone(),
        caller,
    };
    link.lend(offer, exported.as_deref(), first, lent).map(|()| outcome)
}

pub(super) fn queue_of(span: &Span) -> Queue {
    Device { core: span.allocation.device.clone() }.queue()
}

/// Starts the work, and gives the wait for it, if it needs any.
pub(super) fn after(fences: Vec<Fence>) -> Result<Option<Chore>> {
    let mut is_done = true;
    for fence in &fences {
        is_done &= fence.is_reached()?;
    }
    Ok((!is_done)
        .then(|| Box::new(move || fences.iter().try_for_each(|fence| fence.sleep(None))) as Chore))
}

pub(super) fn copy_out(read: &ReadBack, mut to: Transit) -> Result<()> {
    while let Some(fence) = read.advance(to.bytes_mut())? {
        fence.sleep(None)?;
    }
    Ok(())
}

impl Lent {
    /// Notes the peer's release. Returns whether taking it back may wait for the device.
    pub fn note_release(&self) -> bool {
        self.outcome.is_released.store(true, Ordering::Release);
        self.mirror.is_some() && self.held.access == Access::Write
    }

    pub fn take_back(mut self) {
        let (span, mut outcome) = (&self.held.span, Ok(()));
        if let Some((mirror, exports)) = self.mirror.take() {
            // A buffer that was freed meanwhile has no use for the changes.
            if self.held.access == Access::Write
                && !matches!(span.check(), Err(Error::Dead { .. }))
                && let Some(changed) = mirror.transit(span.bytes)
            {
                outcome = queue_of(span).write_bytes(span, changed.bytes(), self.caller).map(drop);
            }
            let _spare = exports.0.lock().replace(mirror);
        }
        match outcome {
            Ok(()) => self.finish(Ok(())),
            Err(error) => self.abandon(error, true),
        }
    }

    /// It will never be released. If the peer `was_at_work` and could write, its bytes mean nothing.
    pub fn abandon(self, error: Error, was_at_work: bool) {
        if was_at_work && self.held.access == Access::Write {
            self.kill(self.caller);
        }
        self.finish(Err(error));
    }

    /// The peer keeps the memory, and may go on using it.
    pub fn revoke(self, error: Error, caller: Caller) {
        self.kill(caller);
        self.finish(Err(error));
    }

    /// An arena's buffer cannot die alone, and need not: the peer has only had a copy.
    fn kill(&self, caller: Caller) {
        let allocation = &self.held.span.allocation;
        if !allocation.is_arena() {
            allocation.end(Ending::Revoked, caller);
        }
    }

    fn finish(self, result: Result<()>) {
        let outcome = self.outcome.clone();
        drop(self);
        outcome.result.get_or_init(|| result);
    }
}
