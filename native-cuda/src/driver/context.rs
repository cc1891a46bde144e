//! A context: binding it for a call, and judging what a failure in it means.

use std::{
    ptr::null_mut,
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicBool, Ordering},
    },
};

use cudarc::driver::sys::CUcontext;
use parking_lot::Mutex;
use tenure_core::backend::{Fault, Object, Signal};

use super::{Api, Driver, FORKED, Failure, Gpu, Status, constants::stream, is_forked};

pub(crate) struct Context {
    pub gpu: Gpu,
    pub(super) api: &'static Api,
    handle: CUcontext,
    /// What keeps an adopted context alive. Without it this holds a count on the primary one.
    owner: Option<Object>,
    loss: OnceLock<String>,
    /// For each kind of [`Work`]: the driver has refused it while this context was not bound.
    needs_binding: [AtomicBool; 2],
    /// Whether allocations can be made for RDMA, once that is known.
    pub(super) has_rdma: OnceLock<bool>,
    /// The contexts whose streams copy from this one's memory.
    readers: Mutex<Vec<Weak<Context>>>,
    /// Tells of a loss that core has learnt of, for as long as the device has streams.
    pub witness: OnceLock<Weak<Signal>>,
}

/// The calls that take their context from their stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Work {
    Launch,
    /// The driver checks its pointers against the thread's context, if there is one.
    Copy,
}

// SAFETY: a context's handle may be used on any thread.
unsafe impl Send for Context {}
// SAFETY: and on several at once.
unsafe impl Sync for Context {}

impl Context {
    /// The context that the CUDA runtime, cuBLAS and PyTorch use too.
    pub fn primary(gpu: Gpu) -> Result<Arc<Self>, String> {
        // SAFETY: the pointer is to a local.
        let handle = gpu.driver.ask(null_mut(), |handle| unsafe {
            call!(gpu.driver.api, cuDevicePrimaryCtxRetain(handle, gpu.handle))
        })?;
        Ok(Self::new(gpu, handle, None))
    }

    /// # Safety
    /// `handle` is a context, and stays one until `owner` is dropped.
    pub unsafe fn adopt(
        driver: Driver,
        handle: CUcontext,
        owner: Object,
    ) -> Result<Arc<Self>, String> {
        let api = driver.api;
        // SAFETY: the caller vouches for the handle, and the pointers are to locals.
        let device = driver.ask(0, |device| unsafe {
            call!(api, cuCtxPushCurrent_v2(handle))?;
            let found = call!(api, cuCtxGetDevice(device));
            restore(|| call!(api, cuCtxPopCurrent_v2(&mut null_mut())));
            found
        })?;
        let gpu = driver.gpus()?.into_iter().find(|gpu| gpu.handle == device);
        Ok(Self::new(gpu.ok_or("the context's device is not listed")?, handle, Some(owner)))
    }

    fn new(gpu: Gpu, handle: CUcontext, owner: Option<Object>) -> Arc<Self> {
        let (loss, needs_binding, has_rdma, readers, witness) = Default::default();
        let api = gpu.driver.api;
        Arc::new(Self { gpu, api, handle, owner, loss, needs_binding, has_rdma, readers, witness })
    }

    pub fn handle(&self) -> CUcontext {
        self.handle
    }

    /// Makes calls with this context bound, and leaves the thread's own as it was.
    pub(super) fn bound<T>(
        &self,
        calls: impl FnOnce(&Api) -> Result<T, Failure>,
    ) -> Result<T, Fault> {
        refuse_if_forked()?;
        self.bind(calls).map_err(|failure| self.judge(failure))
    }

    /// Like [`bound`](Self::bound), for calls that would otherwise spoil a graph which any thread
    /// of the application is capturing.
    pub(super) fn relaxed<T>(
        &self,
        calls: impl FnOnce(&Api) -> Result<T, Failure>,
    ) -> Result<T, Fault> {
        self.bound(|api| {
            let mut mode = stream::CAPTURE_MODE_RELAXED;
            // SAFETY: the pointer is to a local.
            let mut exchange =
                || unsafe { call!(api, cuThreadExchangeStreamCaptureMode(&mut mode)) };
            exchange()?;
            let outcome = calls(api);
            restore(exchange);
            outcome
        })
    }

    /// Makes a call that takes its context from its stream. If the driver turns out to want one
    /// bound all the same, it gets one from then on.
    #[inline]
    pub(super) fn unbound(
        &self,
        work: Work,
        call: impl Fn(&Api) -> Result<(), Failure>,
    ) -> Result<(), Fault> {
        refuse_if_forked()?;
        let needs_binding = &self.needs_binding[work as usize];
        let blames_context = |status| match status {
            Status::INVALID_CONTEXT | Status::INVALID_HANDLE | Status::CONTEXT_IS_DESTROYED => true,
            Status::INVALID_VALUE => work == Work::Copy,
            _ => false,
        };
        if !needs_binding.load(Ordering::Relaxed) {
            match call(self.api) {
                Err(failure) if blames_context(failure.status) => {
                    needs_binding.store(true, Ordering::Relaxed);
                }
                outcome => return outcome.map_err(|failure| self.judge(failure)),
            }
        }
        self.bound(call)
    }

    /// Gives something back to the driver. There is nobody to tell of a failure but the log.
    pub(super) fn release(&self, call: impl Fn(&Api) -> Result<(), Failure>) {
        if is_forked() {
            return;
        }
        self.quiesce_if_lost();
        let mut was_made = false;
        let outcome = match self.relaxed(|api| call(api).inspect_err(|_| was_made = true)) {
            // A release that reports a loss may have happened all the same.
            Err(Fault::Lost(_)) if was_made => return,
            Err(Fault::Lost(_)) => self.bound(&call),
            Err(_) => self.relaxed(&call),
            Ok(()) => return,
        };
        if let Err(Fault::Refused(cause)) = outcome {
            log::warn!("the CUDA driver keeps a resource: {cause}");
        }
    }

    fn bind<T>(&self, calls: impl FnOnce(&Api) -> Result<T, Failure>) -> Result<T, Failure> {
        // SAFETY: the context is alive.
        unsafe { call!(self.api, cuCtxPushCurrent_v2(self.handle)) }?;
        let outcome = calls(self.api);
        // SAFETY: the pointer is to a temporary.
        restore(|| unsafe { call!(self.api, cuCtxPopCurrent_v2(&mut null_mut())) });
        outcome
    }

    #[cold]
    pub(super) fn judge(&self, failure: Failure) -> Fault {
        if failure.status == Status::OUT_OF_MEMORY {
            return Fault::OutOfMemory;
        }
        // No list of sticky errors stays complete, but a sticky one also fails a harmless call.
        // SAFETY: the pointers are to temporaries.
        let probe = || self.bind(|api| unsafe { call!(api, cuMemGetInfo_v2(&mut 0, &mut 0)) });
        let cause = failure.describe(self.api);
        if self.loss.get().is_some()
            || failure.status.is_fatal()
            || probe().is_err_and(|again| again.status == failure.status)
        {
            return Fault::Lost(self.lose(cause).into());
        }
        Fault::Refused(cause)
    }

    /// Returns the first cause.
    pub fn lose(&self, cause: String) -> &str {
        self.loss.get_or_init(|| cause)
    }

    /// Core frees a lost device's memory without waiting. A fault has ended this context's work,
    /// but not a peer's, and a device can be given up without one.
    pub fn quiesce_if_lost(&self) {
        let witness = self.witness.get().and_then(Weak::upgrade);
        if self.loss.get().is_none() && !witness.is_some_and(|signal| signal.is_lost()) {
            return;
        }
        let readers: Vec<_> = self.readers.lock().iter().filter_map(Weak::upgrade).collect();
        let _no_capture = super::graph::CAPTURES.lock();
        for context in readers.iter().map(|reader| &**reader).chain([self]) {
            // SAFETY: it has no arguments.
            drop(insist(|| context.bound(|api| unsafe { call!(api, cuCtxSynchronize()) })));
        }
    }

    /// Notes that `reader` copies from here, and the first time lets it do so directly. Where that
    /// is refused the driver stages the bytes.
    pub fn admit(&self, reader: &Arc<Self>) {
        let mut readers = self.readers.lock();
        if readers.iter().any(|known| known.as_ptr() == Arc::as_ptr(reader)) {
            return;
        }
        readers.retain(|known| known.strong_count() > 0);
        readers.push(Arc::downgrade(reader));
        drop(readers);
        if reader.gpu.handle != self.gpu.handle
            && let Err(fault) = self.open_to(reader)
        {
            log::info!("copies between two CUDA devices will pass through the host: {fault:?}");
        }
    }

    /// Lets a context of another GPU address this one's plain allocations.
    pub fn open_to(&self, peer: &Self) -> Result<(), Fault> {
        peer.relaxed(|api| {
            // SAFETY: both contexts are alive.
            match unsafe { call!(api, cuCtxEnablePeerAccess(self.handle, 0)) } {
                Err(Failure { status: Status::PEER_ACCESS_ALREADY_ENABLED, .. }) => Ok(()),
                outcome => outcome,
            }
        })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if is_forked() {
            // Its destructor would call the driver.
            std::mem::forget(self.owner.take());
        } else if self.owner.is_none() {
            // SAFETY: this holds one count, and all that was made in the context is gone.
            let release =
                || unsafe { call!(self.api, cuDevicePrimaryCtxRelease_v2(self.gpu.handle)) };
            // Never repeated: if a failed release counted after all, the next would take another
            // library's count.
            if let Err(failure) = release() {
                log::warn!("the CUDA context stays: {}", failure.describe(self.api));
            }
        }
    }
}

#[inline]
pub(super) fn refuse_if_forked() -> Result<(), Fault> {
    if is_forked() { Err(Fault::Lost(FORKED.into())) } else { Ok(()) }
}

/// Undoes a change to the thread. What it was made for has happened, so a failure cannot be returned.
fn restore(mut call: impl FnMut() -> Result<(), Failure>) {
    if let Err(failure) = call().or_else(|_| call()) {
        log::debug!("a thread's CUDA state was not restored: {failure:?}");
    }
}

/// Repeats what was refused, which had no effect.
pub(super) fn insist<T>(attempt: impl Fn() -> Result<T, Fault>) -> Result<T, Fault> {
    match attempt() {
        Err(Fault::Refused(_) | Fault::OutOfMemory) => attempt(),
        outcome => outcome,
    }
}
