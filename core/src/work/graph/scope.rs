//! Which calls are captured: those of one thread to one queue, through any of its handles.
//!
//! A callback that Tenure happens to run on that thread is no part of the code that is captured.

use std::{cell::Cell, mem::ManuallyDrop, sync::Arc};

use super::{capture::Capture, replay::GraphCore};
use crate::{
    backend::Fence,
    foreign,
    ordering::{
        allocation::{Allocation, Contents, RawBuffer},
        device::DeviceCore,
    },
    values::{Caller, Error, Result},
    work::{queue::QueueCore, step::Step},
};

#[derive(Clone, Copy)]
struct Scope {
    device: u64,
    queue: u32,
    /// The [depth](foreign::depth) of the call that opened it.
    depth: u32,
}

/// It has no destructor, so calls work while the application's own thread-locals are dropped.
type Slot = Option<ManuallyDrop<Box<Capture>>>;

thread_local! {
    static SCOPE: Cell<Option<Scope>> = const { Cell::new(None) };
    static CAPTURE: Cell<Slot> = const { Cell::new(None) };
}

#[inline]
fn scope() -> Option<Scope> {
    SCOPE.get().filter(|scope| scope.depth == foreign::depth())
}

fn with_capture<R>(change: impl FnOnce(&mut Capture) -> R) -> Option<R> {
    let mut capture = ManuallyDrop::into_inner(CAPTURE.take()?);
    let result = change(&mut capture);
    CAPTURE.set(Some(ManuallyDrop::new(capture)));
    Some(result)
}

/// Puts back what the thread had before, also after a panic.
struct Outer(Option<Scope>, Slot);

impl Drop for Outer {
    fn drop(&mut self) {
        SCOPE.set(self.0);
        drop(CAPTURE.replace(self.1.take()).map(ManuallyDrop::into_inner));
    }
}

impl QueueCore {
    pub fn capture(&self, work: impl FnOnce() -> Result<()>, caller: Caller) -> Result<GraphCore> {
        self.device.health.check()?;
        let nested = Error::InCapture { what: "a second capture" };
        if scope().is_some() {
            return Err(nested);
        }
        let own = Scope { device: self.device.number, queue: self.id, depth: foreign::depth() };
        let capture = ManuallyDrop::new(Box::new(Capture::new(self.clone(), caller)));
        let outer = Outer(SCOPE.replace(Some(own)), CAPTURE.replace(Some(capture)));
        work()?;
        let capture = CAPTURE.take().map(ManuallyDrop::into_inner);
        drop(outer);
        capture.ok_or(nested)?.finish(caller)
    }

    /// Whether this thread's work on it goes into a graph.
    #[inline]
    pub fn is_capturing(&self) -> Result<bool> {
        match scope() {
            None => Ok(false),
            Some(scope) if scope.device == self.device.number => Ok(scope.queue == self.id),
            Some(_) => Err(Error::InCapture { what: "another device's work" }),
        }
    }

    #[inline]
    pub fn refuse_in_capture(&self, what: &'static str) -> Result<()> {
        if self.is_capturing()? { Err(Error::InCapture { what }) } else { Ok(()) }
    }

    #[cold]
    pub fn capture_step(&self, step: Step<'_>, caller: Caller) -> Result<Fence> {
        self.check_states(step.uses)?;
        with_capture(|capture| capture.add(step, caller)).transpose().map(|_| Fence::captured())
    }

    #[cold]
    pub fn capture_allocation(&self, allocation: &Arc<Allocation>, contents: Contents) {
        with_capture(|capture| capture.adopt(allocation, contents));
    }
}

/// Makes the bytes that `arena` is giving out read as zeros in every replay that uses them.
#[inline]
pub(crate) fn capture_zeros(arena: &RawBuffer, start: u64, bytes: u64) {
    if bytes > 0 && is_capturing_on(&arena.allocation.device) {
        with_capture(|capture| capture.owe_zeros(arena.arena_part(start, bytes)));
    }
}

/// After a reset, an arena would give others the bytes that a graph goes on writing.
pub(crate) fn refuse_reset(arena: &RawBuffer) -> Result<()> {
    if is_capturing_on(&arena.allocation.device)
        && with_capture(|it| it.borrows(arena)) == Some(true)
    {
        return Err(Error::InCapture {
            what: "the reset of an older arena that the capture has used",
        });
    }
    Ok(())
}

#[inline]
fn is_capturing_on(device: &DeviceCore) -> bool {
    scope().is_some_and(|scope| scope.device == device.number)
}

/// Refuses a wait that would have to cover captured work: for all of `device`, or for one buffer.
pub(crate) fn refuse_wait(device: &DeviceCore, buffer: Option<&RawBuffer>) -> Result<()> {
    let is_captured = is_capturing_on(device)
        && buffer.is_none_or(|raw| with_capture(|capture| capture.has(raw)) == Some(true));
    if is_captured { Fence::captured().test().map(drop) } else { Ok(()) }
}
