//! Keeping what Vulkan gives close to what the pool asks for.
//!
//! wgpu packs buffers into blocks, and gives one that is larger than a block memory of its own. What
//! is left of a block serves nobody when buffers are alike: at worst half, and vertex usage makes a
//! power of two that worst case by adding a word. So blocks are as small as wgpu allows, and once
//! such gaps add up, a buffer that may leave one gets memory of its own from Vulkan too.

#[cfg(not(any(windows, target_os = "linux", target_os = "android")))]
#[path = "absent.rs"]
mod platform;

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use tenure_core::backend::Fault;

use crate::device::Gpu;
#[cfg(any(windows, target_os = "linux", target_os = "android"))]
use crate::vulkan::memory as platform;

const BLOCK: u64 = 4 << 20;
/// At least that of any driver.
const ALIGNMENT: u64 = 256;
/// A gap of up to this fraction of a buffer is not worth avoiding,
const SMALL_GAP: u64 = 12;
/// nor are larger ones up to this much in all.
const TOLERATED_GAPS: u64 = 24 << 20;

/// How the buffers of a device with small blocks are placed.
pub(crate) struct Packing {
    most_dedicated: u64,
    gap_bytes: AtomicU64,
    dedicated: AtomicU64,
    dedicated_bytes: AtomicU64,
}

/// A buffer's part in the counts, for as long as it lives.
pub(crate) struct Share {
    packing: Arc<Packing>,
    gap_bytes: u64,
    dedicated_bytes: u64,
}

impl Packing {
    /// `None` off Vulkan, and where the driver allows too few allocations to fill its memory so.
    pub fn of(adapter: &wgpu::Adapter) -> Option<Arc<Self>> {
        let (most_allocations, memory_bytes) = platform::limits(adapter)?;
        // Half of them are for blocks, and a quarter stays for the application.
        let (most_dedicated, [gap_bytes, dedicated, dedicated_bytes]) =
            (most_allocations / 4, Default::default());
        (most_allocations / 2 * BLOCK >= memory_bytes)
            .then(|| Arc::new(Self { most_dedicated, gap_bytes, dedicated, dedicated_bytes }))
    }

    pub fn hints(&self) -> wgpu::MemoryHints {
        wgpu::MemoryHints::Manual { suballocated_device_memory_block_size: BLOCK..BLOCK }
    }

    /// The memory that wgpu's allocator does not know of.
    pub fn dedicated_bytes(&self) -> u64 {
        self.dedicated_bytes.load(Relaxed)
    }

    /// Counts a new buffer of the pool's, and makes it if it is to have memory of its own. That memory
    /// is not cleared.
    pub fn place(
        self: &Arc<Self>,
        gpu: &Gpu,
        descriptor: &wgpu::BufferDescriptor<'_>,
    ) -> Result<(Option<wgpu::Buffer>, Share), Fault> {
        let gap_bytes = gap_beside(descriptor.size);
        let is_tolerable = gap_bytes == 0
            || self.gap_bytes.load(Relaxed) + gap_bytes <= TOLERATED_GAPS
            || self.dedicated.load(Relaxed) >= self.most_dedicated;
        let packing = self.clone();
        if is_tolerable {
            self.gap_bytes.fetch_add(gap_bytes, Relaxed);
            return Ok((None, Share { packing, gap_bytes, dedicated_bytes: 0 }));
        }
        let (buffer, dedicated_bytes) =
            gpu.checked(|device| platform::dedicated_buffer(device, descriptor))??;
        self.dedicated.fetch_add(1, Relaxed);
        self.dedicated_bytes.fetch_add(dedicated_bytes, Relaxed);
        Ok((Some(buffer), Share { packing, gap_bytes: 0, dedicated_bytes }))
    }
}

impl Share {
    pub fn is_dedicated(&self) -> bool {
        self.dedicated_bytes > 0
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.packing.gap_bytes.fetch_sub(self.gap_bytes, Relaxed);
        self.packing.dedicated.fetch_sub(self.is_dedicated().into(), Relaxed);
        self.packing.dedicated_bytes.fetch_sub(self.dedicated_bytes, Relaxed);
    }
}

/// The most that each buffer of this size wastes of a block, unless that is little. Beside buffers of
/// other sizes, a block may end in a gap that is just too small for it.
fn gap_beside(bytes: u64) -> u64 {
    let packed = (bytes + wgpu::COPY_BUFFER_ALIGNMENT).next_multiple_of(ALIGNMENT);
    let gap = packed.min(BLOCK.saturating_sub(packed)).checked_div(BLOCK / packed).unwrap_or(0);
    if gap > bytes / SMALL_GAP { gap } else { 0 }
}
