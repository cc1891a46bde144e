//! The receiver's side of a share: the peer's memory, and buffers in it.
#![allow(unsafe_code)]

use std::{
    collections::{BTreeMap, btree_map::Entry},
    fmt,
    panic::Location,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use bytemuck::Pod;

#[cfg(doc)]
use tenure_core::Error;
use tenure_core::{
    Access, BackendKind, Buffer, Element, HoldKind, Queue, Result, SlowPath,
    backend::{Backend, ExternalHandle, HostMemory, Object},
    extension::{self, Attachment, Caller, Mutex, RawBuffer, Remains, TracedShare},
};

use crate::{
    SealedMemory,
    export::after,
    link::{Chore, Delivery, Link},
    memory::Transit,
    message::Offer,
    system::Descriptor,
};

/// Memory of the peer's, which is mapped once for all its shares.
pub(crate) struct Memory {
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
        descriptor: ExternalHandle,
        mapped: Mutex<BTreeMap<u64, Object>>,
    },
}

impl Memory {
    /// `Err` completes "it sent ...".
    pub fn new(offer: &Offer, descriptor: Descriptor) -> Result<Self, String> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let place = match offer.device.clone() {
            Some(identity) => Place::Device {
                identity,
                descriptor: Arc::new(descriptor),
                mapped: Mutex::default(),
            },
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

/// The attachment of a received buffer.
struct Opened {
    _traced: TracedShare,
    writable: bool,
    caller: Caller,
    /// Taken when the buffer is freed, with the place for a copy's changes.
    ticket: Mutex<Option<(Arc<Ticket>, Option<Transit>)>>,
}

impl Parcel {
    pub(crate) fn new(link: &Arc<Link>, delivery: Delivery) -> Self {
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

    /// The [identity](tenure_core::DeviceOptions::identity()) of the CUDA device that has it, and that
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
        queue.device().check()?;
        if let Some(wanted) = Element::of::<T>()
            && wanted != offer.element
            && ![wanted, offer.element].contains(&Element::U8)
        {
            let problem =
                format!("it holds {}, not {wanted}: open it as that, and cast it", offer.element);
            return Err(extension::unshareable(problem));
        }
        let writable = offer.access == Access::Write;
        // Marked first, and not locked meanwhile: making a copy may call the application for memory.
        let mut opened_at = self.opened_at.lock();
        if let Some(taken_at) = *opened_at {
            return Err(extension::held(HoldKind::Share, taken_at));
        }
        *opened_at = writable.then_some(caller);
        drop(opened_at);
        self.open_as(queue, caller).inspect_err(|_| *self.opened_at.lock() = None)
    }

    fn open_as<T: Pod>(&self, queue: &Queue, caller: Caller) -> Result<Buffer<T>> {
        let Offer { access, offset, bytes, .. } = self.delivery.offer;
        extension::check_cast::<T>(offset, bytes)?;
        let ((raw, home), writable) = (self.place_on(queue, caller)?, access == Access::Write);
        let opened = Opened {
            _traced: raw.trace_share(self.ticket.link.socket.peer.clone(), true, access, caller),
            writable,
            caller,
            ticket: Mutex::new(Some((self.ticket.clone(), home.filter(|_| writable)))),
        };
        raw.attach(|| opened)?;
        extension::typed(raw, access)
    }

    /// Also gives the original, if the result is a copy.
    fn place_on(&self, queue: &Queue, caller: Caller) -> Result<(RawBuffer, Option<Transit>)> {
        let (&Offer { offset, bytes, .. }, device) = (&self.delivery.offer, queue.device());
        let Some(memory) = &self.delivery.memory else {
            return Ok((extension::upload_temporary(queue, &[], caller)?, None));
        };
        match (&memory.place, device.info().backend) {
            (Place::Host(_), BackendKind::Host) => {}
            (Place::Host(whole), _) => {
                let original = whole.clone().part(offset, bytes).map(Transit);
                let copy = extension::upload_temporary(
                    queue,
                    original.as_ref().map_or(&[], Transit::bytes),
                    caller,
                )?;
                copy.note_slow_path(SlowPath::CopiedShare, caller);
                return Ok((copy, original));
            }
            (Place::Device { identity, .. }, BackendKind::Cuda)
                if device.info().identity.as_ref() == Some(identity) => {}
            (Place::Device { identity, .. }, _) => {
                let what = format!("the buffer from {}", self.ticket.link.socket.peer);
                let owner = format!("the CUDA device with the identity {identity:?}");
                return Err(extension::wrong_device(what, owner, &device));
            }
        }
        let open = |backend: &dyn Backend, device_number| match &memory.place {
            Place::Host(whole) => backend.wrap(whole.clone()),
            Place::Device { descriptor, mapped, .. } => match mapped.lock().entry(device_number) {
                Entry::Occupied(known) => Ok(known.get().clone()),
                Entry::Vacant(place) => {
                    Ok(place.insert(backend.import(descriptor, memory.bytes)?).clone())
                }
            },
        };
        // SAFETY: the message was checked to lie within the memory. The protocol gives each byte to one
        // writer or to any number of readers, and a writable share is opened once.
        let raw = unsafe {
            extension::adopt_shared(&device, open, (memory.number, offset..offset + bytes), caller)
        };
        Ok((raw?, None))
    }
}

impl Attachment for Opened {
    /// A copy that may have changed goes home first.
    fn needs_contents(&self) -> bool {
        matches!(*self.ticket.lock(), Some((_, Some(_))))
    }

    /// Releases the share once the buffer's work is done. The link's thread waits for that, because
    /// it must happen even if the device is lost meanwhile.
    fn on_free(&self, remains: Remains) {
        let Some((ticket, home)) = self.ticket.lock().take() else { return };
        let (link, caller, writable) = (ticket.link.clone(), self.caller, self.writable);
        let last_step = match remains {
            Remains::Work(fences) => fences.and_then(after),
            Remains::Contents(copy) => Ok(home.map(|mut home| {
                Box::new(move || copy.read(caller)?.finish(home.bytes_mut())) as Chore
            })),
        };
        let release = move |outcome: Result<()>| {
            ticket.spoiled.fetch_or(writable && outcome.is_err(), Ordering::Relaxed);
        };
        match last_step {
            Ok(Some(step)) => link.run_later(move || release(step())),
            done => release(done.map(drop)),
        }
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
