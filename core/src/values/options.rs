//! How a device is opened.

use super::capabilities::BackendKind;

/// Choices made when a device is opened.
///
/// ```
/// # use tenure_core::*;
/// let options = DeviceOptions::new().budget(2 << 30).portable(true);
/// ```
// The fields are for the backends, which are other crates.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DeviceOptions {
    #[doc(hidden)]
    pub backend: Option<BackendKind>,
    #[doc(hidden)]
    pub index: Option<usize>,
    #[doc(hidden)]
    pub identity: Option<String>,
    #[doc(hidden)]
    pub budget: Option<u64>,
    #[doc(hidden)]
    pub pool: Pooling,
    #[doc(hidden)]
    pub portable: bool,
    #[doc(hidden)]
    pub single_stream: bool,
    #[doc(hidden)]
    pub refuses_copied_leases: bool,
    /// It draws for another device, and shows in that one's traces.
    #[doc(hidden)]
    pub is_companion: bool,
    timing: Option<bool>,
    stacks: Option<bool>,
}

impl DeviceOptions {
    /// The best device, with its real limits and no budget.
    pub fn new() -> Self {
        Self::default()
    }

    /// Opens this backend or fails, whatever `TENURE_BACKEND` says.
    #[must_use]
    pub fn backend(self, backend: BackendKind) -> Self {
        Self { backend: Some(backend), ..self }
    }

    /// Opens the backend's device with this [`index`](crate::DeviceInfo::index), not its first.
    #[must_use]
    pub fn index(self, index: usize) -> Self {
        Self { index: Some(index), ..self }
    }

    /// Opens the device with this [`identity`](crate::DeviceInfo::identity), whatever its index is
    /// in this process.
    #[must_use]
    pub fn identity(self, identity: impl Into<String>) -> Self {
        Self { identity: Some(identity.into()), ..self }
    }

    /// Never reserves more than this for buffers. Staging has its own bound.
    #[must_use]
    pub fn budget(self, bytes: u64) -> Self {
        Self { budget: Some(bytes), ..self }
    }

    /// Chooses how freed memory is kept.
    #[must_use]
    pub fn pool(self, pool: Pooling) -> Self {
        Self { pool, ..self }
    }

    /// Holds the device to [`Limits::PORTABLE`](crate::Limits::PORTABLE), without `f16`,
    /// subgroups, 64-bit numbers, `atomic<f32>` or immediates, and with barriers only in uniform
    /// control flow, so that a run on a desktop predicts one in a browser.
    #[must_use]
    pub fn portable(self, portable: bool) -> Self {
        Self { portable, ..self }
    }

    /// Runs the work of all queues in one stream, in the order of submission.
    #[must_use]
    pub fn single_stream(self, single_stream: bool) -> Self {
        Self { single_stream, ..self }
    }

    /// Puts the device's own start and end of each launch, copy and fill in its traces, if it
    /// [has timestamps](crate::Capabilities::timestamps). The default is what `TENURE_TIMING` says.
    #[must_use]
    pub fn timing(self, timing: bool) -> Self {
        Self { timing: Some(timing), ..self }
    }

    /// Gives the allocations, waits and slow paths in its traces their whole call stacks, except in a
    /// browser. The default is what `TENURE_STACKS` says.
    #[must_use]
    pub fn stacks(self, stacks: bool) -> Self {
        Self { stacks: Some(stacks), ..self }
    }

    /// Makes a lease that would be [a copy](crate::SlowPath::CopiedLease) an error.
    #[must_use]
    pub fn refuse_copied_leases(self, refuses_copied_leases: bool) -> Self {
        Self { refuses_copied_leases, ..self }
    }

    pub(crate) fn takes_stacks(&self) -> bool {
        self.stacks.unwrap_or_else(|| is_switched_on("TENURE_STACKS"))
    }

    #[doc(hidden)]
    pub fn is_timed(&self) -> bool {
        self.timing.unwrap_or_else(|| is_switched_on("TENURE_TIMING"))
    }
}

/// How freed memory is kept for reuse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pooling {
    /// The form that suits the backend: whole buffers on wgpu, blocks in segments elsewhere.
    #[default]
    Auto,
    /// Each buffer is a driver allocation of its own, recycled by size class.
    WholeBuffers,
    /// Each buffer is a driver allocation of its own, given back once the work on it is done.
    /// For tools that watch the driver's allocations.
    Off,
}

/// Whether the environment has `variable`, as anything but nothing or `0`.
pub(crate) fn is_switched_on(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty() && value != "0")
}
