//! All of the driver's state, behind one lock, and the gate that every call passes.

use std::cell::Cell;
use std::sync::LazyLock;

use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;

use crate::abi::*;
use crate::api::{Entry, Event, ExternalMemory, ExternalSemaphore, Function, Graph, Module};
use crate::context::{Context, Device};
use crate::memory::{AddressSpace, Watches};
use crate::objection::Offence;
use crate::process;
use crate::schedule::{Capture, Engine, Streams};
use crate::settings::{MAX_DEVICES, Settings};

/// The guard itself is passed around, because a call that waits must let go of the lock.
pub type Locked = MutexGuard<'static, Driver>;

thread_local! {
    pub static IN_HOST_FUNCTION: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
pub struct Driver {
    pub settings: Settings,
    pub initialised: bool,
    /// The name of the call that holds the lock.
    pub call: &'static str,
    /// Rises with every call, so that it says which of two came first.
    pub serial: u64,
    handles_made: u64,

    pub devices: [Device; MAX_DEVICES],
    pub contexts: FxHashMap<CUcontext, Context>,
    pub streams: Streams,
    pub engine: Engine,
    pub events: FxHashMap<CUevent, Event>,
    pub memory: AddressSpace,
    pub watches: Watches,
    pub modules: FxHashMap<CUmodule, Module>,
    pub functions: FxHashMap<CUfunction, Function>,
    pub captures: Vec<Capture>,
    pub graphs: FxHashMap<CUgraph, Graph>,
    pub executables: FxHashMap<CUgraphExec, Graph>,
    pub external_memories: FxHashMap<CUexternalMemory, ExternalMemory>,
    pub external_semaphores: FxHashMap<CUexternalSemaphore, ExternalSemaphore>,

    pub calls: FxHashMap<&'static str, u64>,
    pub objections: Vec<String>,
    /// The call that the `fail` setting last struck.
    pub failed_call: Option<&'static str>,
    /// A release was made to fail, so what remains is not the caller's fault.
    pub leaks_excused: bool,
}

pub fn lock() -> Locked {
    static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(|| {
        let mut driver = Driver::default();
        driver.read_environment();
        Mutex::new(driver)
    });
    DRIVER.lock()
}

/// Runs the body of an entry point.
pub fn enter(entry: &'static Entry, body: impl FnOnce(&mut Locked) -> Status) -> CUresult {
    // A forked child may have inherited the lock from a thread that it does not have.
    let mut driver = match process::is_forked() {
        false => lock(),
        true if entry.is_lookup() => Box::leak(Box::<Mutex<Driver>>::default()).lock(),
        true => return CUresult::NOT_INITIALIZED,
    };
    driver.admit(entry).and_then(|()| body(&mut driver)).err().unwrap_or(CUresult::SUCCESS)
}

impl Driver {
    pub fn read_environment(&mut self) {
        self.settings = Settings::from_environment().unwrap_or_else(|why| process::fail(why));
        self.streams.reseed(self.settings.seed);
    }

    /// No handle is given out twice, so a stale one is always noticed.
    pub fn new_handle(&mut self) -> u64 {
        self.handles_made += 1;
        0x1000_0000 + self.handles_made * 16
    }

    fn admit(&mut self, entry: &'static Entry) -> Status {
        self.call = entry.name;
        self.serial += 1;
        if self.settings.stub {
            return Err(CUresult::STUB_LIBRARY);
        }
        if entry.is_lookup() {
            return Ok(());
        }
        *self.calls.entry(self.call).or_default() += 1;
        if IN_HOST_FUNCTION.get() {
            let why = "a host function may not call the driver";
            return self.refuse(Offence::Misuse, CUresult::NOT_PERMITTED, why);
        }
        if entry.since > self.settings.version {
            let why = format!("driver {} has no symbol {}", self.settings.version, entry.symbol);
            return self.refuse(Offence::Misuse, CUresult::NOT_SUPPORTED, why);
        }
        self.inject_failure(entry)?;
        if self.initialised || entry.works_uninitialised() {
            Ok(())
        } else {
            Err(CUresult::NOT_INITIALIZED)
        }
    }

    fn inject_failure(&mut self, entry: &'static Entry) -> Status {
        let Some(failure) = &mut self.settings.fail else { return Ok(()) };
        if failure.only.as_deref().is_none_or(|only| only == self.call) {
            failure.countdown -= 1;
        }
        let Some(failure) = self.settings.fail.take_if(|failure| failure.countdown == 0) else {
            return Ok(());
        };
        self.failed_call = Some(self.call);
        self.leaks_excused |= entry.is_release();
        if failure.sticky {
            let device = self.bound_context().map_or(0, |context| context.device);
            self.devices[device].lost.get_or_insert(failure.error);
        }
        Err(failure.error)
    }
}
