//! Counters: the evidence of what a device did.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A device's counters at one moment. Counts run from when it was opened.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// Buffers that are alive. Views do not count.
    pub live_buffers: u64,
    /// Their sizes, summed.
    pub live_bytes: u64,
    /// The most that `live_bytes` has been.
    pub peak_live_bytes: u64,
    /// Memory that the pool holds from the driver: live, cached, pending and rounding.
    pub reserved_bytes: u64,
    /// The most that `reserved_bytes` has been.
    pub peak_reserved_bytes: u64,
    /// Free memory that no work uses.
    pub cached_bytes: u64,
    /// Freed memory that work in flight still uses.
    pub pending_bytes: u64,
    /// The largest free block.
    pub largest_free_block: u64,
    /// Buffers made that hold memory.
    pub allocations: u64,
    /// Those that needed no call to the driver.
    pub pool_hits: u64,
    /// Times that the pool took memory from the driver.
    pub driver_allocations: u64,
    /// Times that it gave memory back.
    pub driver_frees: u64,
    /// Memory held for transfers, outside the pool and its budget.
    pub staging_bytes: u64,
    /// The most that `staging_bytes` has been.
    pub peak_staging_bytes: u64,
    /// Times that memory for transfers was taken from the driver.
    pub staging_allocations: u64,
    /// Kernels compiled.
    pub kernels_loaded: u64,
    /// Launches handed to the backend.
    pub launches_submitted: u64,
    /// Launches known to be done.
    pub launches_completed: u64,
    /// Launches that were not done when the device was lost.
    pub launches_failed: u64,
    /// Times that a backend was asked to start its batch and report its end.
    pub flushes: u64,
    /// Times that one queue was made to wait for another, on the device.
    pub queue_waits: u64,
    /// Times that a thread blocked on a fence.
    pub host_waits: u64,
    /// The slow paths that were taken, and how often.
    pub slow_paths: Vec<(SlowPath, u64)>,
}

impl Stats {
    /// How often `path` was taken.
    pub fn slow_path(&self, path: SlowPath) -> u64 {
        self.slow_paths.iter().find(|(taken, _)| *taken == path).map_or(0, |(_, count)| *count)
    }
}

/// The memory of a wgpu device as its driver counts it, with staging and all that the application has
/// made on that device itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DriverMemory {
    /// All that the driver has given. [`Stats::reserved_bytes`] is the pool's part of it.
    pub reserved_bytes: u64,
    /// The part that no buffer or texture has: the gaps in wgpu's blocks. No budget counts it.
    pub unused_bytes: u64,
}

/// A detour that made a call work where the backend could not do it directly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SlowPath {
    /// A write, copy or fill off the backend's word boundaries went through a kernel.
    UnalignedTransfer,
    /// A copy within one buffer went through scratch memory.
    CopyWithinBuffer,
    /// A view was copied to a temporary, because of where it starts.
    UnalignedBinding,
    /// A view was copied to a temporary, because the launch both reads and writes its buffer.
    SharedBinding,
    /// A view was copied to a temporary, because it is empty, or shares its last word with the
    /// rest of its buffer.
    PaddedBinding,
    /// A read-back was staged whole, because its buffer was about to change.
    OvertakenRead,
    /// The host waited for a fence of another device.
    ForeignFence,
    /// A write went through the browser's own staging, because all of Tenure's was in use.
    UnstagedWrite,
    /// Freed memory went back to the browser while work still used it, to make room at once.
    EarlyRelease,
    /// A buffer was copied through shared host memory, on its way to or from another process.
    CopiedShare,
    /// The host waited for the counts of an indirect launch, because the kernel is native code.
    IndirectOnHost,
    /// A leased buffer was copied through the host, to or from the device that draws.
    CopiedLease,
}

impl SlowPath {
    pub(super) const ALL: [Self; 12] = [
        Self::UnalignedTransfer,
        Self::CopyWithinBuffer,
        Self::UnalignedBinding,
        Self::SharedBinding,
        Self::PaddedBinding,
        Self::OvertakenRead,
        Self::ForeignFence,
        Self::UnstagedWrite,
        Self::EarlyRelease,
        Self::CopiedShare,
        Self::IndirectOnHost,
        Self::CopiedLease,
    ];

    /// How to avoid it.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::UnalignedTransfer => "keep offsets, sizes and pitches to multiples of 4 bytes",
            Self::CopyWithinBuffer => "copy between two buffers",
            Self::UnalignedBinding => "start bound views on multiples of 256 bytes",
            Self::SharedBinding => "keep what a kernel reads and what it writes in two buffers",
            Self::PaddedBinding => "bind at least one element, and a multiple of 4 bytes",
            Self::ForeignFence => "await the fence before you submit the work that follows it",
            Self::OvertakenRead => "wait for a large read before changing or freeing its buffer",
            Self::UnstagedWrite => "await a write's fence after every few MiB",
            Self::EarlyRelease => "await the work on freed buffers before making more",
            Self::IndirectOnHost => "give the kernel a WGSL form, and the machine NVRTC",
            Self::CopiedLease => "make it on `queue.drawable()`, and compute on the GPU that draws",
            Self::CopiedShare => {
                "make it on `queue.shareable()`, with both processes on CUDA or on the host"
            }
        }
    }
}

impl fmt::Display for SlowPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::UnalignedTransfer => "unaligned transfer",
            Self::CopyWithinBuffer => "copy within a buffer",
            Self::UnalignedBinding => "unaligned binding",
            Self::SharedBinding => "shared binding",
            Self::PaddedBinding => "padded binding",
            Self::ForeignFence => "foreign fence",
            Self::OvertakenRead => "overtaken read",
            Self::UnstagedWrite => "unstaged write",
            Self::EarlyRelease => "early release",
            Self::CopiedShare => "copied share",
            Self::IndirectOnHost => "indirect launch through the host",
            Self::CopiedLease => "copied lease",
        })
    }
}
