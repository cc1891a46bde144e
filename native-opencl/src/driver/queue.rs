//! In-order command queues, and the events of their commands.

use opencl_sys::*;

use super::{Context, Handle, Owned, Status, gpu};

/// Its unsafe methods have one condition: the bytes that a command names lie within their storage,
/// which lasts until the command is done, and whatever conflicts with it is ordered before or after.
pub(crate) struct CommandQueue(Owned);

/// The end of a command.
pub(crate) struct Event {
    pub handle: Owned,
    pub call: &'static str,
}

impl CommandQueue {
    pub fn new(context: &Context, is_timed: bool) -> Result<Self, Status> {
        let (device, context) = (context.gpu.id, context.raw());
        let flags = if is_timed { CL_QUEUE_PROFILING_ENABLE } else { 0 };
        // SAFETY: the device is the context's. OpenCL 1.2 has no newer call, and all drivers keep this.
        unsafe { create!(clCreateCommandQueue(context, device, flags), clReleaseCommandQueue) }
            .map(Self)
    }

    pub fn raw(&self) -> cl_command_queue {
        self.0.raw
    }

    pub fn flush(&self) -> Result<(), Status> {
        // SAFETY: the queue is live.
        unsafe { call!(clFlush(self.raw())) }
    }

    pub fn finish(&self) -> Result<(), Status> {
        // SAFETY: the queue is live.
        unsafe { call!(clFinish(self.raw())) }
    }

    /// An event that follows all that is in the queue now.
    pub fn marker(&self) -> Result<Event, Status> {
        // SAFETY: the queue is live.
        unsafe { enqueue!(clEnqueueMarkerWithWaitList(self.raw())) }
    }

    /// Holds later commands until `event`, whose own queue must have been flushed.
    pub fn follow(&self, event: &Event) -> Result<Event, Status> {
        // SAFETY: the wait list is one live event.
        unsafe { enqueue!(clEnqueueBarrierWithWaitList(self.raw()), after 1, &event.handle.raw) }
    }

    /// Either side may be the address of host memory.
    ///
    /// # Safety
    /// See [`CommandQueue`]. The sides do not overlap.
    pub unsafe fn copy(&self, from: Handle, to: Handle, bytes: usize) -> Result<Event, Status> {
        use Handle::{Address, Object};
        let (queue, later) = (self.raw(), CL_NON_BLOCKING);
        // SAFETY: the caller's.
        unsafe {
            match (from, to) {
                (Address(from), Address(to)) => {
                    enqueue!(clEnqueueSVMMemcpy(queue, later, to, from, bytes))
                }
                (Address(from), Object { memory, offset }) => {
                    enqueue!(clEnqueueWriteBuffer(queue, memory, later, offset, bytes, from))
                }
                (Object { memory, offset }, Address(to)) => {
                    enqueue!(clEnqueueReadBuffer(queue, memory, later, offset, bytes, to))
                }
                (Object { memory: from, offset: at }, Object { memory, offset }) => {
                    enqueue!(clEnqueueCopyBuffer(queue, from, memory, at, offset, bytes))
                }
            }
        }
    }

    /// The pattern's size is a power of two, and divides `bytes` and the place of `to`.
    ///
    /// # Safety
    /// See [`CommandQueue`].
    pub unsafe fn fill(&self, to: Handle, bytes: usize, pattern: &[u8]) -> Result<Event, Status> {
        let (queue, size, pattern) = (self.raw(), pattern.len(), pattern.as_ptr().cast());
        // SAFETY: the caller's. The driver copies the pattern before it returns.
        unsafe {
            match to {
                Handle::Address(to) => {
                    enqueue!(clEnqueueSVMMemFill(queue, to, pattern, size, bytes))
                }
                Handle::Object { memory, offset } => {
                    enqueue!(clEnqueueFillBuffer(queue, memory, pattern, size, offset, bytes))
                }
            }
        }
    }

    /// Moves shared virtual memory.
    ///
    /// # Safety
    /// See [`CommandQueue`]. The device has OpenCL 2.1: an older driver has no such entry.
    pub unsafe fn migrate(
        &self,
        start: Handle,
        bytes: usize,
        flags: cl_mem_migration_flags,
    ) -> Result<Event, Status> {
        let Handle::Address(address) = start else {
            return Err(Status { call: "clEnqueueSVMMigrateMem", code: CL_INVALID_VALUE });
        };
        let mut address = address.cast_const();
        // SAFETY: the caller's. The lists have one entry each.
        unsafe { enqueue!(clEnqueueSVMMigrateMem(self.raw(), 1, &mut address, &bytes, flags)) }
    }
}

impl Event {
    /// Whether the command has yet to end. If the driver will not tell, [`wait`](Self::wait) says why.
    pub fn is_pending(&self) -> bool {
        // SAFETY: the event is live.
        let state =
            unsafe { ask!(clGetEventInfo(self.handle.raw, CL_EVENT_COMMAND_EXECUTION_STATUS)) };
        state.is_ok_and(|state| gpu::number(&state) as cl_int > CL_COMPLETE)
    }

    /// When a command of a timed queue started and ended, in the device's nanoseconds.
    pub fn times(&self) -> Result<[u64; 2], Status> {
        let time = |which| {
            let (mut time, none) = (0u64, std::ptr::null_mut());
            let place = (&raw mut time).cast();
            // SAFETY: the event is live, and the answer has 8 bytes.
            unsafe { call!(clGetEventProfilingInfo(self.handle.raw, which, 8, place, none)) }?;
            Ok(time)
        };
        Ok([time(CL_PROFILING_COMMAND_START)?, time(CL_PROFILING_COMMAND_END)?])
    }

    /// Blocks until the command has ended. `Err` has the command's own failure, if the driver tells it.
    pub fn wait(&self) -> Result<(), Status> {
        let raw = self.handle.raw;
        // SAFETY: the event is live.
        let waited = unsafe { call!(clWaitForEvents(1, &raw)) };
        // SAFETY: as above. It is asked because not every driver fails the wait for a failed command.
        let state = unsafe { ask!(clGetEventInfo(raw, CL_EVENT_COMMAND_EXECUTION_STATUS)) };
        match state.map(|state| gpu::number(&state) as cl_int) {
            Ok(code @ ..0) => Err(Status { call: self.call, code }),
            state => waited.and(state.map(drop)),
        }
    }
}
