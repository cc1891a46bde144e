//! The backend's side of the contract.

use std::{
    any::Any,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tenure_core::{
    Fence, MemoryKind,
    backend::{
        self, Backend, Code, Commands, Deadline, Direction, Fault, Graphics, HostMemory, Object,
        Region, Signal, StreamId, downcast,
    },
    trace::{Census, Count},
};

use crate::{
    bytes::ByteMover,
    compiler::Installation,
    completion::Progress,
    driver::{self, Allocation, Context, Pinned, Range, Unloader},
    events::Clock,
    graph::Graph,
    kernel::Program,
    memory::{Adopted, Backing, Memory},
    stream::Stream,
};

/// From this many pages on, asking for the free memory costs less than failing page by page.
const MANY_PAGES: u64 = 64;

/// What the backend must know of a device.
pub(crate) struct Traits {
    /// 90 stands for `sm_90`.
    pub architecture: u32,
    /// `Err` says what to install.
    pub nvrtc: Result<&'static Installation, String>,
    pub memory_bytes: u64,
    pub page_bytes: Option<u64>,
    pub shareable_unit: Option<u64>,
    pub max_pitch: u64,
    pub multiprocessors: u32,
    /// Its memory is the host's, of which more can be had than is free.
    pub integrated: bool,
    /// The host may touch unified memory while kernels run.
    pub shares_unified_memory: bool,
}

pub(crate) struct Cuda(pub Arc<Shared>);

/// What all processes use of a device with this much memory.
struct DriverTotal(Arc<Context>, u64);

impl Census for DriverTotal {
    fn take(&self, count: &mut Count) {
        let Self(context, capacity) = self;
        count.driver_bytes =
            context.free_bytes().ok().map(|free| (capacity.saturating_sub(free), *capacity));
    }
}

/// What a device's streams have in common.
pub(crate) struct Shared {
    pub context: Arc<Context>,
    pub traits: Traits,
    pub bytes: ByteMover,
    pub unloader: Arc<Unloader>,
    pub clock: Arc<Clock>,
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux shares"))]
    graphics: Option<Arc<dyn Graphics>>,
    streams: Mutex<FxHashMap<StreamId, Weak<Progress>>>,
}

impl Cuda {
    pub fn new(context: Arc<Context>, traits: Traits, graphics: Option<Arc<dyn Graphics>>) -> Self {
        let (unloader, streams) = (Unloader::new(&context), Mutex::default());
        let (bytes, clock) = (ByteMover::new(&unloader, &traits), Clock::new(&context));
        Self(Arc::new(Shared { context, traits, bytes, unloader, clock, graphics, streams }))
    }

    pub fn open_stream(&self, stream: driver::Stream, signal: Signal) -> Box<dyn backend::Stream> {
        Box::new(self.new_stream(stream, signal))
    }

    pub fn new_stream(&self, stream: driver::Stream, signal: Signal) -> Stream {
        let id = signal.stream();
        let progress = Progress::new(stream, signal);
        self.0.streams.lock().insert(id, Arc::downgrade(&progress));
        Stream::new(self.0.clone(), progress)
    }
}

impl Shared {
    pub fn stream(&self, id: StreamId) -> Result<Arc<Progress>, Fault> {
        let stream = self.streams.lock().get(&id).and_then(Weak::upgrade);
        stream.ok_or_else(|| Fault::Refused("a stream has closed".into()))
    }

    #[cfg(target_os = "linux")]
    fn shareable_unit(&self) -> Result<u64, Fault> {
        let what = "sharing its memory by descriptors; send a buffer of ordinary memory, as a copy";
        self.traits.shareable_unit.ok_or_else(|| Fault::Unsupported(what.into()))
    }
}

#[allow(unsafe_code)]
// SAFETY: each memory object is the driver's allocation of its own, or what core has given it to wrap
// or to borrow. A mark is signalled once the event that was recorded after its work has happened.
unsafe impl Backend for Cuda {
    fn census(&self) -> Option<Box<dyn Census>> {
        Some(Box::new(DriverTotal(self.0.context.clone(), self.0.traits.memory_bytes)))
    }

    fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<Object, Fault> {
        let context = &self.0.context;
        Ok(Arc::new(match kind {
            MemoryKind::Device => Memory::Device(Allocation::new(context, bytes, false)?),
            MemoryKind::Unified => {
                Memory::Unified(Arc::new(Allocation::new(context, bytes, true)?))
            }
            MemoryKind::Pinned => Memory::Pinned(Arc::new(Pinned::new(context, bytes)?)),
            #[cfg(target_os = "linux")]
            MemoryKind::Shareable => Memory::Shareable(driver::Shareable::create(
                context,
                bytes,
                self.0.shareable_unit()?,
            )?),
            #[cfg(target_os = "linux")]
            MemoryKind::Drawable if let Some(graphics) = &self.0.graphics => {
                Memory::Drawable(crate::drawing::Drawable::new(context, &**graphics, bytes)?)
            }
            other => return Err(Fault::Unsupported(format!("{other} memory"))),
        }))
    }

    fn reserve(&self, bytes: u64) -> Result<Object, Fault> {
        let page = self.0.traits.page_bytes.ok_or(Fault::OutOfMemory)?;
        Ok(Arc::new(Memory::Paged(Range::reserve(&self.0.context, bytes, page)?)))
    }

    fn map(&self, pages: Region<'_>, handle_bytes: u64) -> Result<(), Fault> {
        let Shared { context, traits, .. } = &*self.0;
        let Memory::Paged(range) = downcast(pages.memory)? else {
            return Err(Fault::Unsupported("mapping outside an address range".into()));
        };
        let are_many = traits.page_bytes.is_some_and(|page| pages.bytes / page >= MANY_PAGES);
        if are_many && !traits.integrated && context.free_bytes()? < pages.bytes {
            return Err(Fault::OutOfMemory);
        }
        range.map(pages.offset, pages.bytes, handle_bytes)
    }

    fn unmap(&self, pages: Region<'_>) {
        if let Ok(Memory::Paged(range)) = downcast(pages.memory) {
            range.unmap(pages.offset, pages.bytes);
        }
    }

    fn staging(&self, _direction: Direction, bytes: u64) -> Result<Object, Fault> {
        Ok(Arc::new(Pinned::new(&self.0.context, bytes)?))
    }

    fn read_staging(&self, staging: &Object, at: u64, into: &mut [u8]) -> Result<(), Fault> {
        downcast::<Pinned>(staging)?.read(at, into)
    }

    fn compile(&self, code: Code<'_>) -> Result<Object, Fault> {
        Ok(Arc::new(Program::new(&self.0, code)?))
    }

    fn prepare(&self, commands: Commands<'_>) -> Result<Option<Object>, Fault> {
        Ok(Some(Arc::new(Graph::new(&self.0, commands)?)))
    }

    fn stream(&self, signal: Signal) -> Result<Box<dyn backend::Stream>, Fault> {
        Ok(self.open_stream(driver::Stream::new(&self.0.context)?, signal))
    }

    fn host_memory(&self, memory: &Object) -> Option<HostMemory> {
        match downcast(memory).ok()? {
            Memory::Pinned(pinned) => pinned.host_memory(),
            Memory::Unified(unified) if self.0.traits.shares_unified_memory => {
                unified.host_memory()
            }
            Memory::Adopted(Adopted { backing: Backing::Host(memory), .. }) => Some(memory.clone()),
            _ => None,
        }
    }

    fn wrap(&self, memory: HostMemory) -> Result<Object, Fault> {
        Ok(Arc::new(Memory::Adopted(self.0.wrap(memory)?)))
    }

    fn borrow(
        &self,
        lender: &dyn Backend,
        memory: &Object,
        loan: Object,
    ) -> Result<Option<Object>, Fault> {
        let Some(lender) = (lender as &dyn Any).downcast_ref::<Self>() else { return Ok(None) };
        let borrowed = Shared::borrow(&self.0, &lender.0.context, memory, loan)?;
        Ok(borrowed.map(|memory| Arc::new(Memory::Adopted(memory)) as Object))
    }

    #[cfg(target_os = "linux")]
    fn export(&self, memory: &Object) -> Result<backend::ExternalHandle, Fault> {
        match downcast(memory)? {
            Memory::Shareable(memory) => Ok(Arc::new(memory.export()?)),
            _ => Err(Fault::Refused("the memory is not shareable".into())),
        }
    }

    #[cfg(target_os = "linux")]
    fn import(&self, handle: &backend::ExternalHandle, bytes: u64) -> Result<Object, Fault> {
        let descriptor = std::os::fd::AsFd::as_fd(downcast::<std::os::fd::OwnedFd>(handle)?);
        let unit = self.0.shareable_unit()?;
        let is_possible =
            (1..=self.0.traits.memory_bytes).contains(&bytes) && bytes.is_multiple_of(unit);
        let imported = match is_possible {
            true => driver::Shareable::import(&self.0.context, descriptor, bytes, unit),
            false => Err(Fault::Refused("none has that size".into())),
        };
        match imported {
            Ok(memory) => Ok(Arc::new(Memory::Shareable(memory))),
            Err(Fault::Refused(cause)) => Err(Fault::Refused(format!(
                "the descriptor cannot be mapped as this device's allocation of {bytes} bytes: {cause}"
            ))),
            Err(fault) => Err(fault),
        }
    }

    #[cfg(target_os = "linux")]
    fn drawn_as(&self, memory: &Object) -> Option<Object> {
        let Memory::Drawable(memory) = downcast(memory).ok()? else { return None };
        Some(memory.drawn_as.clone())
    }

    fn is_peer(&self, other: &dyn Backend) -> bool {
        let other = (other as &dyn Any).downcast_ref::<Self>();
        other.is_some_and(|other| self.0.context.gpu.reaches(&other.0.context.gpu))
    }

    fn before_blocking(&self, fence: Fence, deadline: Option<Deadline>) -> Result<(), Fault> {
        backend::linger(|| deadline.is_none() && matches!(backend::is_done(fence), Ok(false)));
        Ok(())
    }
}
