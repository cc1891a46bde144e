//! Devices, their contexts, and which context each thread has bound.

use std::cell::RefCell;
use std::thread::ThreadId;

use rustc_hash::FxHashMap;

use crate::abi::*;
use crate::driver::{Driver, Locked};
use crate::memory::{Meter, Pool};
use crate::objection::Offence;
use crate::schedule::{self, Slot};

#[derive(Default)]
pub struct Device {
    pub primary_retains: u64,
    pub primary_flags: u32,
    /// The sticky error, which outlives contexts.
    pub lost: Option<CUresult>,
    /// Bytes taken outside the pool.
    pub meter: Meter,
    pub pool: Pool,
}

/// A context's handle with its device, which nearly every use needs too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner {
    pub handle: CUcontext,
    pub device: usize,
}

impl Owner {
    /// A primary context keeps its handle when it is reset.
    pub fn primary(device: usize) -> Self {
        Self { handle: CUcontext(0x1000 + 16 * device as u64), device }
    }
}

impl std::fmt::Display for Owner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "context {:#x} of device {}", self.handle.0, self.device)
    }
}

pub struct Context {
    pub owner: Owner,
    pub id: u64,
    pub flags: u32,
    pub legacy_stream: Slot,
    pub thread_streams: FxHashMap<ThreadId, Slot>,
    /// Contexts whose allocations this one may touch.
    pub peers: Vec<CUcontext>,
}

/// The calling thread's stack of contexts.
pub fn with_stack<T>(action: impl FnOnce(&mut Vec<CUcontext>) -> T) -> T {
    // Never dropped, because callers use the driver from their own thread-local destructors.
    thread_local! {
        static STACK: RefCell<std::mem::ManuallyDrop<Vec<CUcontext>>> =
            const { RefCell::new(std::mem::ManuallyDrop::new(Vec::new())) };
    }
    STACK.with_borrow_mut(|stack| action(stack))
}

impl Driver {
    pub fn device(&self, ordinal: CUdevice) -> Status<usize> {
        let index =
            usize::try_from(ordinal).ok().filter(|&index| index < self.settings.visible_count());
        index.ok_or(CUresult::INVALID_DEVICE)
    }

    pub fn health(&self, device: usize) -> Status {
        self.devices[device].lost.map_or(Ok(()), Err)
    }

    /// Every wait on a lost device fails, so the caller can no longer learn what has finished.
    pub fn is_any_device_lost(&self) -> bool {
        self.devices.iter().any(|device| device.lost.is_some())
    }

    pub fn context(&mut self, handle: CUcontext) -> Status<&mut Context> {
        self.contexts.get_mut(&handle).ok_or(CUresult::INVALID_CONTEXT)
    }

    /// The thread's context, even if its device is lost.
    pub fn bound_context(&self) -> Status<Owner> {
        let handle = with_stack(|stack| stack.last().copied()).ok_or(CUresult::INVALID_CONTEXT)?;
        Ok(self.contexts.get(&handle).ok_or(CUresult::CONTEXT_IS_DESTROYED)?.owner)
    }

    /// The thread's context, fit for work.
    pub fn current(&self) -> Status<Owner> {
        let owner = self.bound_context()?;
        self.health(owner.device).map(|()| owner)
    }

    /// Objects unless the thread has bound the context that owns `what`.
    pub fn require_bound(&mut self, owner: Owner, what: &str) -> Status {
        let bound = match self.bound_context() {
            Ok(bound) if bound == owner => return Ok(()),
            Ok(bound) => bound.to_string(),
            Err(_) => "none".into(),
        };
        let why = format!("the {what} belongs to {owner}, but the thread's context is {bound}");
        self.refuse(Offence::WrongContext, CUresult::INVALID_CONTEXT, why)
    }

    pub fn create_context(&mut self, owner: Owner, flags: u32) {
        let context = Context {
            owner,
            id: self.new_handle(),
            flags,
            legacy_stream: self.streams.create(CUstream::LEGACY, owner, 0, 0),
            thread_streams: FxHashMap::default(),
            peers: Vec::new(),
        };
        self.contexts.insert(owner.handle, context);
    }

    /// Destroys an idle context with all that it owns.
    pub fn discard_context(&mut self, owner: Owner) {
        self.contexts.remove(&owner.handle);
        for context in self.contexts.values_mut() {
            context.peers.retain(|&peer| peer != owner.handle);
        }
        self.captures.retain(|capture| capture.owner != owner);
        self.streams.destroy_context(owner);
        self.events.retain(|_, event| event.owner != owner);
        self.external_memories.retain(|_, memory| memory.owner != owner);
        self.external_semaphores.retain(|_, semaphore| semaphore.owner != owner);
        self.modules.retain(|_, module| module.owner != Some(owner));
        self.functions.retain(|_, function| function.owner != Some(owner));
        let owned = self.memory.mappings().filter(|mapping| mapping.owner == Some(owner));
        for start in owned.map(|mapping| mapping.start).collect::<Vec<_>>() {
            self.remove_mapping(start);
        }
    }
}

/// Finishes the work of a context that is about to end.
pub fn drain(d: &mut Locked, owner: Owner) {
    d.streams.release_context(owner);
    // Other threads can add work while this one waits.
    while let work = d.streams.work_of(owner)
        && !work.is_within(&d.streams.host)
    {
        schedule::wait(d, &work);
        d.learn(&work);
    }
}
