//! The sender's side of a share: the memory that the peer gets, and the hold on the buffer.
#![allow(unsafe_code)]

use std::sync::{
    Arc, OnceLock, Weak,
    atomic::{AtomicBool, AtomicU64, Ordering},
};

use tenure_core::{
    Access, BackendKind, Error, Fence, HoldKind, Result, SlowPath,
    backend::{Fault, HostMemory, sleep_until_done},
    extension::{Attachment, Caller, Held, Layout, Mutex, RawBuffer, TracedShare, explain},
};

use crate::{
    SealedMemory,
    link::{Chore, Link},
    memory::Transit,
    message::Offer,
    system::Descriptor,
};

/// Memory that peers may have mapped. Dropping it tells them to let go.
pub(crate) struct Exported {
    pub id: u64,
    pub descriptor: Arc<Descriptor>,
    bytes: u64,
    /// Present if it is not the buffer's own memory, but holds a copy.
    mirror: Option<HostMemory>,
    known_to: Mutex<Vec<Weak<Link>>>,
}

/// What a buffer keeps from one share for the next, so that a peer maps it once.
#[derive(Default)]
pub(crate) struct Exports(Mutex<Option<Arc<Exported>>>);

/// How a share ended.
#[derive(Default)]
pub(crate) struct Outcome {
    pub result: OnceLock<Result<()>>,
    /// The peer has released it, so the result no longer depends on the link.
    pub is_released: AtomicBool,
}

/// A share that is out.
pub(crate) struct Lent {
    _traced: TracedShare,
    held: Held,
    /// The mirror that it has to itself, and the place for it afterwards.
    mirror: Option<(Arc<Exported>, Arc<Exports>)>,
    outcome: Arc<Outcome>,
    caller: Caller,
}

impl Exported {
    fn new(descriptor: Arc<Descriptor>, bytes: u64, mirror: Option<HostMemory>) -> Arc<Self> {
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

impl Attachment for Exports {}

impl Exports {
    fn own_memory(&self, held: &Held) -> Result<Arc<Exported>> {
        let kept = &mut *self.0.lock();
        if let Some(exported) = kept {
            return Ok(exported.clone());
        }
        // SAFETY: the protocol lets a peer use only what it is sent, which is held and prepared.
        let (handle, bytes) = unsafe { held.export() }?;
        let refusal =
            |_| explain(&held.buffer().device(), Fault::Unsupported("descriptors".into()));
        Ok(kept.insert(Exported::new(handle.downcast().map_err(refusal)?, bytes, None)).clone())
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

/// Holds `raw`, and has `link` offer it once the work on it is done. Also returns the share's number.
pub(crate) fn send(
    link: &Arc<Link>,
    raw: &RawBuffer,
    layout: Layout,
    access: Access,
    caller: Caller,
) -> Result<(u64, Arc<Outcome>)> {
    let (device, held) = (raw.device(), raw.hold(HoldKind::Share, access, caller)?);
    // An arena holds other buffers too, so neither its memory nor a mirror is shown twice.
    let exports = raw.attach(Exports::default)?.unwrap_or_default();
    let Layout { element, shape, bytes } = layout;
    let mut offer = Offer {
        share: 0,
        memory: 0,
        memory_bytes: 0,
        offset: 0,
        bytes,
        generation: raw.generation(),
        access,
        element,
        shape,
        device: None,
    };
    let (exported, first) = if bytes == 0 {
        (None, None)
    } else if held.is_exportable() {
        offer.offset = raw.byte_offset();
        offer.device =
            device.info().identity.clone().filter(|_| device.info().backend != BackendKind::Host);
        (Some(exports.own_memory(&held)?), after(held.prepare(caller)?)?)
    } else {
        let mirror = exports.mirror(bytes).map_err(|fault| explain(&device, fault))?;
        raw.note_slow_path(SlowPath::CopiedShare, caller);
        let (read, to) = (held.buffer().read(caller)?, mirror.transit(bytes));
        (Some(mirror), to.map(|mut to| Box::new(move || read.finish(to.bytes_mut())) as Chore))
    };
    if let Some(exported) = &exported {
        (offer.memory, offer.memory_bytes) = (exported.id, exported.bytes);
    }
    let outcome = Arc::<Outcome>::default();
    let lent = Lent {
        _traced: raw.trace_share(link.socket.peer.clone(), false, access, caller),
        held,
        mirror: exported.clone().filter(|memory| memory.mirror.is_some()).zip(Some(exports)),
        outcome: outcome.clone(),
        caller,
    };
    link.lend(offer, exported.as_deref(), first, lent).map(|number| (number, outcome))
}

/// Starts the work, and gives the wait for it, if it needs any.
pub(crate) fn after(fences: Vec<Fence>) -> Result<Option<Chore>> {
    let mut is_done = true;
    for fence in &fences {
        is_done &= fence.is_reached()?;
    }
    Ok((!is_done)
        .then(|| Box::new(move || fences.into_iter().try_for_each(sleep_until_done)) as Chore))
}

impl Lent {
    /// Notes the peer's release. Returns whether taking it back may wait for the device.
    pub fn note_release(&self) -> bool {
        self.outcome.is_released.store(true, Ordering::Release);
        self.mirror.is_some() && self.held.access() == Access::Write
    }

    pub fn take_back(mut self) {
        let (raw, mut outcome) = (self.held.buffer(), Ok(()));
        if let Some((mirror, exports)) = self.mirror.take() {
            // A buffer that was freed meanwhile has no use for the changes.
            if self.held.access() == Access::Write
                && !matches!(raw.check(), Err(Error::Dead { .. }))
                && let Some(changed) = mirror.transit(raw.byte_len())
            {
                outcome = raw.write(changed.bytes(), self.caller).map(drop);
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
        if was_at_work && self.held.access() == Access::Write {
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
        self.held.buffer().revoke(caller);
    }

    fn finish(self, result: Result<()>) {
        let outcome = self.outcome.clone();
        drop(self);
        outcome.result.get_or_init(|| result);
    }
}
