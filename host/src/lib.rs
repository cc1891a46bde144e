//! The host backend: ordinary memory, and a thread behind each queue.
//!
//! Internal to Tenure, with no promise of compatibility: use the `tenure` crate.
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

use parking_lot::Mutex;
use stream::{Attempt, Worker};

use tenure_core::{
    BackendKind, Device, DeviceInfo, DeviceOptions, Fence, MemoryKind, Result,
    backend::{
        self, Backend, Code, Deadline, Direction, Fault, HostMemory, Object, Rules, Signal, is_done,
    },
    extension,
};

/// Describes the host as a device.
pub fn info() -> DeviceInfo {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut info = DeviceInfo::new(BackendKind::Host, 0, "Host".into(), format!("{cores} cores"));
    info.architecture = Some(std::env::consts::ARCH.into());
    info.software = true;
    let capabilities = &mut info.capabilities;
    capabilities.memory_kinds =
        vec![MemoryKind::Device, MemoryKind::Pinned, MemoryKind::Mapped, MemoryKind::Unified];
    #[cfg(any(target_os = "linux", windows))]
    capabilities.memory_kinds.push(MemoryKind::Shareable);
    capabilities.host_visible_kinds = capabilities.memory_kinds.clone();
    (capabilities.wraps_host_memory, capabilities.timestamps) = (true, true);
    (capabilities.concurrent_queues, capabilities.f16, capabilities.subgroups) = (true, true, true);
    (capabilities.f64, capabilities.int64) = (true, true);
    (capabilities.float_atomics, capabilities.immediates) = (true, true);
    // Those of a large GPU, so that what runs on one runs here. WGSL counts bytes in 32 bits.
    let limits = &mut capabilities.limits;
    limits.buffer_bytes = (1 << 40).min(isize::MAX as u64 / 4 * 4);
    limits.storage_binding_bytes = u64::from(u32::MAX) / 4 * 4;
    (limits.storage_bindings, limits.uniform_bindings, limits.bind_groups) = (64, 64, 8);
    limits.workgroups = [i32::MAX as u32, 65_535, 65_535];
    (limits.workgroup_size, limits.workgroup_invocations) = ([1024; 3], 1024);
    limits.workgroup_bytes = 64 << 10;
    limits.immediate_bytes = tenure_core::backend::Argument::MAX_WGSL_VALUE as u64;
    info
}

/// Opens the host as a device.
///
/// # Errors
/// [`Error::Unavailable`](tenure_core::Error::Unavailable) for any index but 0, and
/// [`Error::Driver`](tenure_core::Error::Driver) if no thread can be started.
pub fn open(options: &DeviceOptions) -> Result<Device> {
    if let Some(index @ 1..) = options.index {
        return Err(extension::unavailable(
            BackendKind::Host,
            format!("it has only device 0, not {index}"),
        ));
    }
    let mut rules = Rules::default();
    rules.fresh_memory_is_zero = true;
    extension::open(Host(Arc::default()), info(), rules, options)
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

    /// A kernel's own work, and all that follows it, cannot end while it waits.
    fn refuse_wait_for_own_kernel(&self, fence: Fence) -> Result<(), Fault> {
        let mut needed = if stream::is_in_kernel() { vec![fence] } else { return Ok(()) };
        let mut seen = Vec::new();
        while let Some(fence) = needed.pop() {
            if let (Some(worker), Ok(false)) = (self.worker_of(fence), is_done(fence)) {
                if worker.is_running_here() {
                    let problem =
                        "a kernel would wait for work that follows it; wait after it returns";
                    return Err(Fault::Refused(problem.into()));
                }
                let new = worker
                    .waits_up_to(fence)
                    .into_iter()
                    .filter(|wait| !seen.contains(wait))
                    .collect::<Vec<_>>();
                seen.extend(&new);
                needed.extend(new);
            }
        }
        Ok(())
    }

    fn worker_of(&self, fence: Fence) -> Option<Arc<Worker>> {
        let mut workers = self.all_workers().into_iter();
        workers.find(|worker| worker.signal.owns(fence))
    }
}

#[allow(unsafe_code)]
// SAFETY: each memory object is an allocation of its own, or what core has given it to wrap. A
// stream runs its steps in order, and signals each submission once it has run.
unsafe impl Backend for Host {
    fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<Object, Fault> {
        self.0.faults.on_call()?;
        if self.0.faults.exhausted.load(Ordering::SeqCst) {
            return Err(Fault::OutOfMemory);
        }
        match kind {
            #[cfg(any(target_os = "linux", windows))]
            MemoryKind::Shareable => Ok(Arc::new(tenure_share::SealedMemory::create(bytes)?)),
            _ => memory::zeroed(bytes),
        }
    }

    #[cfg(any(target_os = "linux", windows))]
    fn export(&self, memory: &Object) -> Result<backend::ExternalHandle, Fault> {
        self.0.faults.on_call()?;
        Ok(tenure_share::SealedMemory::descriptor_of(backend::downcast(memory)?)?)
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
    fn before_blocking(&self, fence: Fence, deadline: Option<Deadline>) -> Result<(), Fault> {
        if deadline.is_some() {
            return Ok(());
        }
        self.0.refuse_wait_for_own_kernel(fence)?;
        let mut needed = vec![fence];
        while self.0.paused.load(Ordering::SeqCst)
            && let Some(&fence) = needed.last()
            && let Some(worker) = self.0.worker_of(fence)
        {
            let unreached = || matches!(is_done(fence), Ok(false));
            match unreached().then(|| worker.run_next(unreached)) {
                Some(Attempt::Blocked(first)) => needed.push(first),
                Some(Attempt::Ran) => worker.signal.wait_for_releases(),
                Some(Attempt::Empty) => std::thread::yield_now(),
                None => drop(needed.pop()),
            }
        }
        Ok(())
    }
}
