//! Vulkan's memory and semaphores, imported.

use std::{
    ffi::c_void,
    os::fd::{AsRawFd, IntoRawFd, OwnedFd},
    ptr::null_mut,
    sync::Arc,
};

use cudarc::driver::sys::{CUexternalMemory, CUexternalSemaphore};
use tenure_core::backend::Fault;

use super::{
    Api, Context, Failure, Stream,
    api::{Descriptor, MappedBuffer, MemoryHandle, SemaphoreHandle, SignalValue},
    constants::{external, external_memory},
};

/// A dedicated allocation. The driver counts its users, so it does not depend on Vulkan's object.
pub(crate) struct ExternalMemory {
    context: Arc<Context>,
    handle: CUexternalMemory,
    /// Zero until it is mapped.
    pub address: u64,
}

/// A timeline semaphore.
pub(crate) struct Semaphore {
    context: Arc<Context>,
    handle: CUexternalSemaphore,
}

// SAFETY: the driver's handles may be used on any thread,
unsafe impl Send for ExternalMemory {}
// SAFETY: and only `drop` uses this one.
unsafe impl Sync for ExternalMemory {}
// SAFETY: likewise.
unsafe impl Send for Semaphore {}
// SAFETY: the driver takes signals and waits from many threads.
unsafe impl Sync for Semaphore {}

/// Gives `call` a copy of `descriptor`, which the driver owns if that succeeds.
fn import(
    context: &Context,
    descriptor: &OwnedFd,
    call: impl FnOnce(&Api, Descriptor) -> Result<(), Failure>,
) -> Result<(), Fault> {
    let copy = descriptor
        .try_clone()
        .map_err(|error| Fault::Refused(format!("no descriptor: {error}")))?;
    context.relaxed(|api| call(api, Descriptor(copy.as_raw_fd(), [0; 3])))?;
    let _ = copy.into_raw_fd();
    Ok(())
}

impl ExternalMemory {
    /// The first `bytes` of an allocation of `size`.
    pub fn import(
        context: &Arc<Context>,
        descriptor: &OwnedFd,
        size: u64,
        bytes: u64,
    ) -> Result<Self, Fault> {
        let mut own = null_mut();
        import(context, descriptor, |api, handle| {
            let (kind, flags) =
                (external::MEMORY_HANDLE_TYPE_OPAQUE_FD, external_memory::DEDICATED);
            let description = MemoryHandle { kind, handle, bytes: size, flags, reserved: [0; 16] };
            // SAFETY: the pointers are to locals.
            unsafe { call!(api, cuImportExternalMemory(&mut own, &description)) }
        })?;
        let mut memory = Self { context: context.clone(), handle: own, address: 0 };
        let buffer = MappedBuffer { offset: 0, bytes, reserved: [0; 17] };
        // SAFETY: the import is alive, and the pointers are to locals.
        context.relaxed(|api| unsafe {
            call!(api, cuExternalMemoryGetMappedBuffer(&mut memory.address, own, &buffer))
        })?;
        Ok(memory)
    }
}

impl Drop for ExternalMemory {
    fn drop(&mut self) {
        if self.address != 0 {
            // SAFETY: core drops memory only when no work uses it.
            self.context.release(|api| unsafe { call!(api, cuMemFree_v2(self.address)) });
        }
        // SAFETY: nothing is mapped onto it.
        self.context.release(|api| unsafe { call!(api, cuDestroyExternalMemory(self.handle)) });
    }
}

impl Semaphore {
    pub fn import(context: &Arc<Context>, descriptor: &OwnedFd) -> Result<Self, Fault> {
        let mut own = null_mut();
        import(context, descriptor, |api, handle| {
            let kind = external::SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD;
            let description = SemaphoreHandle { kind, handle, reserved: [0; 17] };
            // SAFETY: the pointers are to locals.
            unsafe { call!(api, cuImportExternalSemaphore(&mut own, &description)) }
        })?;
        Ok(Self { context: context.clone(), handle: own })
    }

    /// Whoever calls this or `wait` keeps the semaphore until the stream has finished.
    pub fn signal(&self, stream: &Stream, value: u64) -> Result<(), Fault> {
        let value = SignalValue(value, [0; 17]);
        // SAFETY: both handles are alive, and each array has one element.
        self.context.bound(|api| unsafe {
            call!(api, cuSignalExternalSemaphoresAsync(&self.handle, &value, 1, stream.handle()))
        })
    }

    pub fn wait(&self, stream: &Stream, value: u64) -> Result<(), Fault> {
        let value = SignalValue(value, [0; 17]);
        // SAFETY: both handles are alive, and each array has one element.
        self.context.bound(|api| unsafe {
            call!(api, cuWaitExternalSemaphoresAsync(&self.handle, &value, 1, stream.handle()))
        })
    }
}

impl Drop for Semaphore {
    fn drop(&mut self) {
        // SAFETY: no work uses it.
        self.context.release(|api| unsafe { call!(api, cuDestroyExternalSemaphore(self.handle)) });
    }
}

impl Stream {
    /// Holds later work until `wait` returns, on a thread of the driver's. It must not call CUDA. On a
    /// device that is lost first, it is never called or dropped.
    pub fn follow_host<F: FnOnce() + Send + 'static>(&self, wait: F) -> Result<(), Fault> {
        unsafe extern "C" fn run<F: FnOnce()>(wait: *mut c_void) {
            // SAFETY: it is the box that was made below, and the driver calls this once.
            unsafe { Box::from_raw(wait.cast::<F>())() }
        }
        let wait = Box::into_raw(Box::new(wait));
        // SAFETY: the stream is alive, and the function takes this argument.
        let launched = self.context.bound(|api| unsafe {
            call!(api, cuLaunchHostFunc(self.handle(), Some(run::<F>), wait.cast()))
        });
        // SAFETY: the driver has not taken it.
        launched.inspect_err(|_| drop(unsafe { Box::from_raw(wait) }))
    }
}
