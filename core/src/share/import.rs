//! The receiver's side of a share: the peer's memory, and buffers in it.

use std::{
    fmt,
    os::fd::{AsFd, OwnedFd},
    panic::Location,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use bytemuck::Pod;
use parking_lot::Mutex;

use super::{
    SealedMemory, Traced,
    export::{after, copy_out, queue_of},
    link::{Chore, Delivery, Link},
    memory::Transit,
    message::Offer,
};
use crate::{
    Access, BackendKind, Buffer, Element, Error, HoldKind, MemoryKind, Queue, Result, SlowPath,
    allocation::{Allocation, Contents, Live, Origin, Root},
    allocator::Order,
    backend::{HostMemory, Object},
    buffer::check_cast,
    queue::ReadBack,
    site::Caller,
    span::Span,
};

/// Memory of the peer's, which is mapped once for all its shares.
pub(super) struct Memory {
    /// No other in this process has had it.
    number: u64,
    bytes: u64,
    place: Place,
}

enum Place {
    Host(HostMemory),
    /// With its mapping on each device that has opened it, by the device's number.
    Device {
        identity: String,
        descriptor: OwnedFd,
        mapped: Mutex<Vec<(u64, Object)>>,
    },
}

impl Memory {
    /// `Err` completes "it sent ...".
    pub fn new(offer: &Offer, descriptor: OwnedFd) -> Result<Self, String> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let place = match offer.device.clone() {
            Some(identity) => Place::Device { identity, descriptor, mapped: Mutex::default() },
            None => Place::Host(SealedMemory::open(&descriptor, offer.memory_bytes)?),
        };
        Ok(Self { number: MADE.fetch_add(1, Ordering::Relaxed), bytes: offer.memory_bytes, place })
    }

    pub fn agrees_with(&self, offer: &Offer) -> bool {
        let identity = match &self.place {
            Place::Host(_) => None,
            Place::Device { identity, .. } => Some(identity),
        };
        (self.bytes, identity) == (offer.memory_bytes, offer.device.as_ref())
    }
}

/// A buffer that another process has sent, with all its writes done.
///
/// The sender gets it back once this and the buffers [opened](Self::open) from it are dropped, and
/// the work on those is done. Its bytes stay even if the sender frees it, or dies.
pub struct Parcel {
    delivery: Delivery,
    ticket: Arc<Ticket>,
    /// Where it was opened, if it is writable.
    opened_at: Mutex<Option<Caller>>,
}

/// Releases a share when dropped.
struct Ticket {
    link: Arc<Link>,
    share: u64,
    spoiled: AtomicBool,
}

/// The keepsake of a received buffer.
pub(super) struct Opened {
    _traced: Traced,
    writable: bool,
    caller: Caller,
    /// Taken when the buffer is freed, with the place for a copy's changes.
    ticket: Mutex<Option<(Arc<Ticket>, Option<Transit>)>>,
}

impl Parcel {
    pub(super) fn new(link: &Arc<Link>, delivery: Delivery) -> Self {
        let (link, share) = (link.clone(), delivery.offer.share);
        let ticket = Arc::new(Ticket { link, share, spoiled: AtomicBool::new(false) });
        Self { delivery, ticket, opened_at: Mutex::default() }
    }

    /// The type of its elements. Structs travel as bytes, with their size as the last dimension.
    pub fn element(&self) -> Element {
        self.delivery.offer.element
    }

    /// Its lengths, outermost first. The elements lie in that order with no gaps.
    pub fn shape(&self) -> &[u64] {
        &self.delivery.offer.shape
    }

    /// Its size in bytes.
    pub fn byte_len(&self) -> u64 {
        self.delivery.offer.bytes
    }

    /// What this process may do with it.
    pub fn access(&self) -> Access {
        self.delivery.offer.access
    }

    /// Its [generation](Buffer::generation) in the sender.
    pub fn generation(&self) -> u64 {
        self.delivery.offer.generation
    }

    /// The [identity](crate::DeviceOptions::identity()) of the CUDA device that has it, and that
    /// alone can open it. `None` if it is in host memory, which any device can.
    pub fn device_identity(&self) -> Option<&str> {
        self.delivery.offer.device.as_deref()
    }

    /// It as a buffer of `queue`'s device: in place on the host and on its own CUDA device, and
    /// otherwise [as a copy](SlowPath::CopiedShare), whose changes go back when it is freed.
    ///
    /// # Errors
    /// [`Error::BadShare`] or [`Error::BadCast`] if `T` is not its element (bytes and structs go with
    /// any), [`Error::WrongDevice`], and [`Error::Held`] if it is writable and was opened before.
    #[track_caller]
    pub fn open<T: Pod>(&self, queue: &Queue) -> Result<Buffer<T>> {
        let (offer, caller) = (&self.delivery.offer, Location::caller());
        queue.device.health.check()?;
        if let Some(wanted) = Element::of::<T>()
            && wanted != offer.element
            && ![wanted, offer.element].contains(&Element::U8)
        {
            let problem =
                format!("it holds {}, not {wanted}: open it as that, and cast it", offer.element);
            return Err(Error::BadShare { problem });
        }
        check_cast::<T>(offer.offset, offer.bytes)?;
        let (writable, mut opened_at) = (offer.access == Access::Write, self.opened_at.lock());
        if let Some(taken_at) = *opened_at {
            return Err(Error::Held {
                label: None,
                by: HoldKind::Share,
                taken_at: taken_at.into(),
            });
        }
        let (span, home) = self.place_on(queue, caller)?;
        *opened_at = writable.then_some(caller);
        let opened = Opened {
            _traced: Traced::new(&span, &self.ticket.link.socket.peer, true, offer.access, caller),
            writable,
            caller,
            ticket: Mutex::new(Some((self.ticket.clone(), home.filter(|_| writable)))),
        };
        span.live(&mut span.allocation.state.lock())?.keep(Arc::new(opened));
        Ok(Buffer::new(Span { writable, ..span }))
    }

    /// Also gives the original, if the result is a copy.
    fn place_on(&self, queue: &Queue, caller: Caller) -> Result<(Span, Option<Transit>)> {
        let (Offer { offset, bytes, .. }, device) = (&self.delivery.offer, &queue.device);
        let Some(memory) = &self.delivery.memory else {
            return Ok((queue.temporary(0, Contents::Unspecified, caller)?, None));
        };
        let explain = |fault| device.health.explain(fault);
        let object = match &memory.place {
            Place::Host(whole) if device.info.backend == BackendKind::Host => {
                device.backend.wrap(whole.clone()).map_err(explain)?
            }
            Place::Host(whole) => {
                let original = whole.clone().part(*offset, *bytes).map(Transit);
                let copy = queue.temporary(*bytes, Contents::Unspecified, caller)?;
                device.note_slow_path(SlowPath::CopiedShare, *bytes, caller);
                queue.write_bytes(&copy, original.as_ref().map_or(&[], Transit::bytes), caller)?;
                return Ok((copy, original));
            }
            Place::Device { identity, .. }
                if device.info.backend != BackendKind::Cuda
                    || device.info.identity.as_ref() != Some(identity) =>
            {
                return Err(Error::WrongDevice {
                    what: format!("the buffer from {}", self.ticket.link.socket.peer),
                    owner: format!("the CUDA device with the identity {identity:?}").into(),
                    user: device.health.name.clone(),
                });
            }
            Place::Device { descriptor, mapped, .. } => {
                let mut mapped = mapped.lock();
                match mapped.iter().find(|(number, _)| *number == device.number) {
                    Some((_, object)) => object.clone(),
                    None => {
                        let object = device
                            .backend
                            .import(descriptor.as_fd(), memory.bytes)
                            .map_err(explain)?;
                        mapped.push((device.number, object.clone()));
                        object
                    }
                }
            }
        };
        let order = Order { kind: MemoryKind::Shareable, ..queue.order(*bytes, caller) };
        let grant = device.admit_foreign(&order, object, *offset)?;
        // No device has this number, so `overlaps` compares these with each other alone.
        let root = Root { allocation: (u64::MAX, memory.number), offset: *offset };
        let origin = Origin { skew: *offset as u8, lender: Some(Box::new(root)) };
        Ok((
            Span::whole(Allocation::from_grant(
                device,
                &order,
                grant,
                Contents::Unspecified,
                origin,
            )),
            None,
        ))
    }
}

/// Sees a buffer's living part on its way to the pool. A copy that may have changed is kept back,
/// until it has been copied home.
#[inline]
pub(crate) fn before_release(allocation: &Allocation, live: Live) -> Option<Live> {
    match live.keepsake::<Opened>() {
        Some(opened) if !allocation.device.health.is_forked() => opened.leave(allocation, live),
        _ => Some(live),
    }
}

impl Opened {
    /// Releases the share once the buffer's work is done. The link's thread waits for that, because
    /// it must happen even if the device is lost meanwhile.
    #[cold]
    fn leave(&self, allocation: &Allocation, live: Live) -> Option<Live> {
        let Some((ticket, home)) = self.ticket.lock().take() else { return Some(live) };
        let (device, caller, writable) = (&allocation.device, self.caller, self.writable);
        let (last_step, live) = match home {
            Some(home) => {
                let copy = Span::whole(allocation.heir(live, caller));
                let copy_home =
                    move || copy_out(&*ReadBack::start(&queue_of(&copy), &copy, caller)?, home);
                (Ok(Some(Box::new(copy_home) as Chore)), None)
            }
            None => {
                let work = live.tracker.hazards(0..u64::MAX, Access::Write);
                let fences = work.iter().filter_map(|point| device.fence_at(*point)).collect();
                (device.health.check().and_then(|()| after(fences)), Some(live))
            }
        };
        let link = ticket.link.clone();
        let release = move |outcome: Result<()>| {
            ticket.spoiled.fetch_or(writable && outcome.is_err(), Ordering::Relaxed);
        };
        match last_step {
            Ok(Some(step)) => link.run_later(move || release(step())),
            done => release(done.map(drop)),
        }
        live
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.link.release(self.share, *self.spoiled.get_mut());
    }
}

impl fmt::Debug for Parcel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Parcel")
            .field("element", &self.element())
            .field("shape", &self.shape())
            .field("access", &self.access())
            .finish_non_exhaustive()
    }
}
