//! NVIDIA's driver, with an owner for each of its handles. Every call to it is in this module.
#![allow(unsafe_code)]

/// Calls a function of the table, and names it in the failure.
macro_rules! call {
    ($api:expr, $name:ident($($argument:expr),* $(,)?)) => {
        ($api.$name)($($argument),*).check(stringify!($name))
    };
}

mod api;
#[cfg(test)]
mod check;
mod constants;
mod context;
mod event;
#[cfg(target_os = "linux")]
mod external;
mod gpu;
mod graph;
#[cfg(target_os = "linux")]
mod ipc;
mod library;
mod memory;
mod range;
mod registration;
#[cfg(target_os = "linux")]
mod shareable;
mod status;
mod stream;

use std::{fmt, sync::OnceLock};

use api::Api;
pub(crate) use constants::attribute;
pub(crate) use context::Context;
pub(crate) use event::Event;
#[cfg(target_os = "linux")]
pub(crate) use external::{ExternalMemory, Semaphore};
pub(crate) use gpu::Gpu;
pub(crate) use graph::Graph;
#[cfg(target_os = "linux")]
pub(crate) use ipc::Opened;
pub(crate) use library::{Function, LoadError, Shape, Unloader};
pub(crate) use memory::{Allocation, Pinned};
pub(crate) use range::Range;
pub(crate) use registration::Registration;
#[cfg(target_os = "linux")]
pub(crate) use shareable::Shareable;
use status::{Failure, Status};
pub(crate) use stream::{Rectangle, Stream};
use tenure_core::backend::Process;

const FORKED: &str = "this process was forked from one that had started CUDA, and the driver does \
                      not work in such a child; start workers with exec, or fork first";

static STARTED_IN: OnceLock<Process> = OnceLock::new();

/// Whether the driver's state is a copy of a parent's, which must be left alone.
#[inline]
pub(crate) fn is_forked() -> bool {
    STARTED_IN.get().is_some_and(|process| !process.is_current())
}

/// The driver, initialised.
#[derive(Clone, Copy)]
pub(crate) struct Driver {
    api: &'static Api,
    pub version: Version,
}

/// Why CUDA cannot be used. Each text says what would help.
#[derive(Clone, Debug)]
pub(crate) enum NoDriver {
    /// None is installed, or the toolkit's stub hides it.
    Missing(String),
    NoDevice,
    Unfit(String),
}

impl fmt::Display for NoDriver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Missing(reason) | Self::Unfit(reason) => reason,
            Self::NoDevice => "the driver finds no device; check CUDA_VISIBLE_DEVICES",
        })
    }
}

impl NoDriver {
    fn stub() -> Self {
        let problem = "the library found is the toolkit's stub, not a driver";
        Self::Missing(format!("{problem}; take its `stubs` folder off the library path"))
    }
}

impl Driver {
    pub fn start() -> Result<Self, NoDriver> {
        if is_forked() {
            return Err(NoDriver::Unfit(FORKED.into()));
        }
        let (api, mut number) = (api::load()?, 0);
        // SAFETY: the pointer is to a local.
        let started = unsafe {
            call!(api, cuDriverGetVersion(&mut number)).and_then(|()| call!(api, cuInit(0)))
        };
        started.map_err(|failure| {
            let remedy = match failure.status {
                Status::STUB_LIBRARY => return NoDriver::stub(),
                Status::NO_DEVICE => return NoDriver::NoDevice,
                Status::NOT_INITIALIZED => ", as in a forked child",
                _ => "; see whether `nvidia-smi` works, and if not, restart or reinstall NVIDIA's driver",
            };
            NoDriver::Unfit(failure.describe(api) + remedy)
        })?;
        STARTED_IN.get_or_init(Process::current);
        match Version::of_driver(number) {
            version if version < Version::OLDEST_DRIVER => Err(version.too_old()),
            version => Ok(Self { api, version }),
        }
    }
}

/// A release of CUDA.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version {
    pub major: u32,
    pub minor: u32,
}

impl Version {
    const OLDEST_DRIVER: Self = Self { major: 12, minor: 0 };

    fn of_driver(number: i32) -> Self {
        Self { major: number as u32 / 1000, minor: number as u32 % 1000 / 10 }
    }

    fn too_old(self) -> NoDriver {
        let oldest = Self::OLDEST_DRIVER;
        NoDriver::Unfit(format!(
            "the driver is for CUDA {self}; install one for {oldest} (driver 525) or newer"
        ))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}
