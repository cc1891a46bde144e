//! The host backend: ordinary memory, and a thread behind each queue.
//!
//! A browser has no threads, so there work runs within the call that submits it.

mod control;
mod kernel;
mod memory;
#[cfg_attr(target_family = "wasm", path = "inline.rs")]
#[cfg_attr(not(target_family = "wasm"), path = "threads.rs")]
mod runner;
mod step;
mod stream;

use std::sync::{
    Arc, Weak,
    atomic::{AtomicBool, Ordering},
};

pub use control::{Control, Failure};
pub use kernel::{HostKernel, Value};
use parking_lot::Mutex;
use stream::{Attempt, Worker};

use crate::{
    BackendKind, Device, DeviceInfo, DeviceOptions, Fence, Limits, MemoryKind, Result,
    backend::{self, Backend, Code, Direction, Fault, HostMemory, Object, Rules, Signal},
    units::KIB,
};

/// Describes the host as a device.
pub fn info() -> DeviceInfo {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut info = DeviceInfo::new(BackendKind::Host, 0, "Host".into(), format!("{cores} cores"));
    info.architecture = Some(std::env::consts::ARCH.into());
    info.software = true;
    let capabilities = &mut info.capabilities;
    capabilities.memory_kinds = MemoryKind::ALL.into();
    capabilities
        .memory_kinds
        .retain(|kind| *kind != MemoryKind::Shareable || cfg!(target_os = "linux"));
    capabilities.host_visible_kinds = capabilities.memory_kinds.clone();
    capabilities.wraps_host_memory = true;
    (capabilities.concurrent_queues, capabilities.f16, capabilities.subgroups) = (true, true, true);
    // Those of a large GPU, so that what runs on one runs here. WGSL counts bytes in 32 bits.
    capabilities.limits = Limits {
        buffer_bytes: (1 << 40).min(isize::MAX as u64 / 4 * 4),
        storage_binding_bytes: u64::from(u32::MAX) / 4 * 4,
        storage_bindings: 64,
        uniform_bindings: 64,
        bind_groups: 8,
        workgroups: [i32::MAX as u32, 65_535, 65_535],
        workgroup_size: [1024; 3],
        workgroup_invocations: 1024,
        workgroup_bytes: 64 * KIB,
        ..Limits::PORTABLE
    };
    info
}

/// Opens the host as a device.
///
/// # Errors
/// [`Error::Unavailable`](crate::Error::Unavailable) for any index but 0, and
/// [`Error::Driver`](crate::Error::Driver) if no thread can be started.
pub fn open(options: &DeviceOptions) -> Result<Device> {
    if let Some(index @ 1..) = options.index {
        return Err(backend::unavailable(
            BackendKind::Host,
            format!("it has only device 0, not {index}"),
        ));
    }
    let rules = Rules { fresh_memory_is_zero: true, ..Rules::default() };
    backend::open(Host(Arc::default()), info(), rules, options)
}

struct Host(Arc<Machine>);

/// What the backend, its threads and its controls share.
#[derive(Default)]
struct Machine {
    workers: Mutex<Vec<Weak<Worker>>>,
    paused: AtomicBool,
    faults: control::Faults,
}

impl Machine {
    fn all_workers(&self) -> Vec<Arc<Worker>> {
        self.workers.lock().iter().filter_map(Weak::upgrade).collect()
    }

    fn worker_of(&self, fence: Fence) -> Option<Arc<Worker>> {
        let mut workers = self.all_workers().into_iter();
        workers.find(|worker| std::ptr::eq(worker.signal.timeline(), fence.timeline))
    }
}

impl Backend for Host {
    fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<Object, Fault> {
        self.0.faults.on_call()?;
        if self.0.faults.exhausted.load(Ordering::SeqCst) {
            return Err(Fault::OutOfMemory);
        }
        match kind {
            #[cfg(target_os = "linux")]
            MemoryKind::Shareable => Ok(Arc::new(crate::share::SealedMemory::create(bytes)?)),
            _ => memory::zeroed(bytes),
        }
    }

    #[cfg(target_os = "linux")]
    fn export(&self, memory: &Object) -> Result<Arc<std::os::fd::OwnedFd>, Fault> {
        self.0.faults.on_call()?;
        crate::share::SealedMemory::descriptor_of(backend::downcast(memory)?)
    }

    fn host_memory(&self, memory: &Object) -> Option<HostMemory> {
        memory.downcast_ref().cloned()
    }

    fn wrap(&self, memory: HostMemory) -> Result<Object, Fault> {
        self.0.faults.on_call()?;
        Ok(Arc::new(memory))
    }

    fn staging(&self, _direction: Direction, bytes: u64) -> Result<Object, Fault> {
        self.0.faults.on_call()?;
        memory::zeroed(bytes)
    }

    fn read_staging(&self, staging: &Object, at: u64, into: &mut [u8]) -> Result<(), Fault> {
        self.0.faults.on_call()?;
        step::read_staging(staging, at, into)
    }

    fn compile(&self, code: Code<'_>) -> Result<Object, Fault> {
        self.0.faults.on_call()?;
        Ok(Arc::new(kernel::Program::new(code)?))
    }

    fn stream(&self, signal: Signal) -> Result<Box<dyn backend::Stream>, Fault> {
        self.0.faults.on_call()?;
        Ok(Box::new(stream::Stream::start(&self.0, signal)?))
    }

    /// While the device is paused, runs the work that `fence` needs on this thread.
    fn before_blocking(&self, fence: Fence) {
        let mut needed = vec![fence];
        while self.0.paused.load(Ordering::SeqCst)
            && let Some(&fence) = needed.last()
            && let Some(worker) = self.0.worker_of(fence)
        {
            let unreached = || matches!(fence.timeline.test(fence.value), Ok(false));
            match unreached().then(|| worker.run_next(unreached)) {
                Some(Attempt::Blocked(first)) => needed.push(first),
                Some(Attempt::Ran) => {}
                Some(Attempt::Empty) => std::thread::yield_now(),
                None => drop(needed.pop()),
            }
        }
    }
}
