//! The handle to a device.

use std::{fmt, sync::Arc};

use super::{launch::Kernel, pending::Pending, queue::Queue};
#[cfg(doc)]
use crate::{Capabilities, Error};
use crate::{
    memory::pressure::{Pressure, PressureHook},
    ordering::device::DeviceCore,
    trace::Recording,
    values::{DeviceInfo, Drawing, DriverMemory, Result, Stats},
    work::{
        graph::refuse_wait,
        kernel::{Compiled, KernelSource},
        queue::QueueCore,
    },
};

/// A GPU, or the host standing in for one. Clones refer to the same device.
///
/// Its queues, kernels and buffers keep it open, so all of them may be dropped in any order. The
/// last one closes it; on a GPU that waits for the work in flight.
#[derive(Clone)]
pub struct Device {
    pub(crate) core: Arc<DeviceCore>,
}

impl Device {
    /// Its name, its backend and what it can do.
    pub fn info(&self) -> &DeviceInfo {
        &self.core.info
    }

    /// The most that its pool may reserve.
    pub fn budget(&self) -> Option<u64> {
        self.core.allocator.budget()
    }

    /// Its first queue. Every call gives the same one.
    pub fn queue(&self) -> Queue {
        Queue { core: QueueCore::first_of(&self.core) }
    }

    /// Another queue. Where the device has [concurrent queues](Capabilities::concurrent_queues),
    /// its work overlaps with that of the others, as far as the bytes that they touch allow.
    ///
    /// # Errors
    /// [`Error::Driver`], [`Error::DeviceLost`].
    pub fn new_queue(&self) -> Result<Queue> {
        Ok(Queue { core: QueueCore::new(&self.core, self.core.place_queue(None)?) })
    }

    /// Compiles a kernel.
    ///
    /// # Errors
    /// [`Error::Compile`] with the line and column, [`Error::TooLarge`] if it is over a limit, and
    /// [`Error::Unsupported`] if the source has no form that this device runs.
    #[track_caller]
    pub fn kernel(&self, source: KernelSource) -> Result<Kernel> {
        Ok(Kernel(Arc::new(Compiled::new(&self.core, source, std::panic::Location::caller())?)))
    }

    /// What draws its buffers, if it was chosen to compute for an application's wgpu device.
    pub fn drawing(&self) -> Option<&Drawing> {
        self.core.link.get().map(|link| &link.drawing)
    }

    /// Is ready when all the work submitted so far, on every queue, is done.
    pub fn idle(&self) -> Pending<()> {
        match self.check().and_then(|()| refuse_wait(&self.core, None)) {
            Ok(()) => Pending::after(
                self.core.streams().map(|stream| stream.latest_fence()).collect(),
                (),
            ),
            Err(error) => Pending::ready(Err(error)),
        }
    }

    /// Gives idle memory and staging back to the driver, and returns the bytes that left the pool.
    /// It does not wait: to include memory that work still uses, wait for [`idle`](Self::idle) first.
    pub fn trim(&self) -> u64 {
        let companion = self.core.link.get().and_then(|link| link.companion.as_ref());
        let trim = |device: &Arc<DeviceCore>| {
            device.streams().for_each(|stream| stream.trim(device));
            device.allocator.trim()
        };
        companion.into_iter().for_each(|companion| _ = trim(companion));
        trim(&self.core)
    }

    /// Its counters, now.
    pub fn stats(&self) -> Stats {
        self.core.stats()
    }

    /// What the driver has really given, where wgpu packs buffers into blocks of its own: on Vulkan
    /// and DirectX 12. It takes time in proportion to the number of buffers and textures.
    pub fn driver_memory(&self) -> Option<DriverMemory> {
        self.core.backend.driver_memory()
    }

    /// The size in bytes of the largest buffer that the pool, the budget and the device's limits
    /// allow now. The driver may still refuse it if other programs hold the memory.
    pub fn largest_allocation(&self) -> u64 {
        self.core.allocator.largest_allocation()
    }

    /// Calls `callback` before an allocation fails, on the thread that allocates, with no lock
    /// held. As long as it frees buffers, the allocation is tried again. If it panics, nothing
    /// else is affected.
    pub fn on_pressure(&self, callback: impl Fn(Pressure) + Send + Sync + 'static) -> PressureHook {
        self.core.allocator.hooks.add(callback)
    }

    /// Succeeds while the device works.
    ///
    /// # Errors
    /// [`Error::DeviceLost`], with the first cause.
    pub fn check(&self) -> Result<()> {
        self.core.health.check()
    }

    /// Streams a [trace](crate::trace) to `output`, beginning with all that is live now.
    ///
    /// # Errors
    /// [`Error::Recording`] if its thread cannot start.
    pub fn record(&self, output: impl std::io::Write + Send + 'static) -> Result<Recording> {
        Recording::start(&self.core.as_subject(), self.core.health.name.clone(), Box::new(output))
    }

    /// Lets `tenure attach` follow this device until it closes, as `TENURE_ATTACH=1` does. Only
    /// this user can connect, and a slow or dead viewer never holds the program up.
    ///
    /// # Errors
    /// [`Error::Recording`] if the socket or pipe cannot be made.
    #[cfg(any(unix, windows))]
    pub fn allow_attach(&self) -> Result<()> {
        crate::trace::attach::listen(&self.core.as_subject())
    }

    /// Puts a named moment, such as the start of a frame or a step, in the trace.
    pub fn mark(&self, label: &str) {
        self.core.recorder.mark(label);
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.core, &other.core)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.core.health.name).finish()
    }
}
