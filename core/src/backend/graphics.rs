//! A graphics API on the same GPU as a backend, with which that shares memory.

use super::{
    command::Region,
    contract::ExternalHandle,
    fault::{Fault, Object},
};

/// Memory that the graphics API has allocated, with nothing else in it.
pub struct Exported {
    /// For the backend to import.
    pub handle: ExternalHandle,
    /// The allocation's size, which may be more than was asked for.
    pub bytes: u64,
    /// The same memory, as an object of the backend that draws.
    pub memory: Object,
}

/// How far the two timelines have got.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Passed {
    /// The one that the backend signals, and [`Graphics::acquire`] waits for.
    pub computed: u64,
    /// The one that [`Graphics::release`] signals.
    pub drawn: u64,
}

/// The side that draws. Its memory is the backend's, except between an acquire and a release.
///
/// Each signal is queued before its wait, so no wait depends on a later call.
pub trait Graphics: Send + Sync {
    /// The most that it allocates at once.
    fn most_bytes(&self) -> u64;

    /// `bytes` is a multiple of 4, and not zero.
    fn allocate(&self, bytes: u64) -> Result<Exported, Fault>;

    /// Handles for the two timelines, in the order of [`Passed`], if it can export them.
    fn semaphores(&self) -> Result<Option<[ExternalHandle; 2]>, Fault>;

    /// Makes later drawing see `region`, once the backend has signalled `computed`. It may call the
    /// application, as may `release`.
    fn acquire(&self, region: Region<'_>, computed: Option<u64>) -> Result<(), Fault>;

    /// Returns the value that is signalled when the drawing so far is done. If it fails, that is done.
    fn release(&self, region: Region<'_>) -> Result<u64, Fault>;

    /// Blocks until `drawn` is signalled, or never will be. It depends on no other thread.
    fn wait(&self, drawn: u64);

    /// Never waits. It fails once the device is lost.
    fn passed(&self) -> Result<Passed, Fault>;

    /// Signals `computed` in the place of a backend that is lost.
    fn stop_waiting(&self, computed: u64);
}
