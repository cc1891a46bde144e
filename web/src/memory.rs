//! wgpu buffers, as device memory and as staging.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64, Ordering},
};

use tenure_core::backend::{Direction, Fault};
use wgpu::BufferUsages as Usages;

use crate::{
    completion::Purpose, destroyer::Destroyer, device::Gpu, handles::Handles, packing::Share,
    upload,
};

/// A number that nothing else in the process has had, to key caches by.
pub(crate) fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

pub(crate) struct Memory {
    pub buffer: wgpu::Buffer,
    pub id: u64,
    /// `None` if the buffer is the application's.
    destroyer: Option<Arc<Destroyer>>,
    share: Option<Share>,
}

impl Memory {
    /// A buffer of the pool's.
    pub fn describe(bytes: u64) -> wgpu::BufferDescriptor<'static> {
        let own = Usages::STORAGE | Usages::UNIFORM | Usages::COPY_SRC | Usages::COPY_DST;
        describe(bytes, own | Usages::VERTEX | Usages::INDEX | Usages::INDIRECT)
    }

    pub fn new(gpu: &Gpu, bytes: u64) -> Result<Self, Fault> {
        let descriptor = Self::describe(bytes);
        let placed = gpu.packing.as_ref().map(|packing| packing.place(gpu, &descriptor));
        let (dedicated, share) = placed.transpose()?.unzip();
        let buffer = dedicated.flatten().map_or_else(|| create(gpu, &descriptor), Ok)?;
        Ok(Self { buffer, id: unique_id(), destroyer: Some(gpu.destroyer.clone()), share })
    }

    pub fn owning(gpu: &Handles, buffer: wgpu::Buffer) -> Self {
        Self { buffer, id: unique_id(), destroyer: Some(gpu.destroyer.clone()), share: None }
    }

    pub fn borrowed(buffer: wgpu::Buffer) -> Self {
        Self { buffer, id: unique_id(), destroyer: None, share: None }
    }

    /// Whether it has memory of its own from Vulkan, which wgpu does not clear.
    pub fn is_dedicated(&self) -> bool {
        self.share.as_ref().is_some_and(Share::is_dedicated)
    }

    pub fn with_usage(gpu: &Gpu, bytes: u64, usage: Usages) -> Result<Self, Fault> {
        Ok(Self::owning(gpu, create(gpu, &describe(bytes, usage))?))
    }
}

fn describe(size: u64, usage: Usages) -> wgpu::BufferDescriptor<'static> {
    let mapped_at_creation = usage.contains(Usages::MAP_WRITE);
    wgpu::BufferDescriptor { label: Some(crate::census::OWN), size, usage, mapped_at_creation }
}

fn create(gpu: &Gpu, descriptor: &wgpu::BufferDescriptor<'_>) -> Result<wgpu::Buffer, Fault> {
    let purpose = Purpose::Buffer { bytes: descriptor.size };
    gpu.checked_for(purpose, |device| device.create_buffer(descriptor))
}

impl Drop for Memory {
    // Cached bind groups, and in a browser the collector, would keep the memory for longer.
    fn drop(&mut self) {
        self.destroyer.iter().for_each(|destroyer| destroyer.destroy(&self.buffer));
    }
}

/// Staging that can be mapped is so whenever no submitted work uses it, except a download's before
/// its first use.
pub(crate) struct Staging {
    pub memory: Memory,
    downloaded: AtomicBool,
}

impl Staging {
    pub fn new(gpu: &Gpu, direction: Direction, bytes: u64) -> Result<Self, Fault> {
        let usage = match direction {
            Direction::Upload => upload::USAGE,
            Direction::Download => Usages::MAP_READ | Usages::COPY_DST,
        };
        Ok(Self {
            memory: Memory::with_usage(gpu, bytes, usage)?,
            downloaded: AtomicBool::new(false),
        })
    }

    /// Takes it back from the host for the next download.
    pub fn begin_download(&self) {
        if self.downloaded.swap(true, Ordering::Relaxed) {
            self.memory.buffer.unmap();
        }
    }

    pub fn read(&self, at: u64, into: &mut [u8]) -> Result<(), Fault> {
        let end = (at + into.len() as u64).next_multiple_of(wgpu::COPY_BUFFER_ALIGNMENT);
        let mapped = self.memory.buffer.get_mapped_range(..end).map_err(unmapped)?;
        into.copy_from_slice(&mapped[at as usize..][..into.len()]);
        Ok(())
    }
}

/// Core uses staging only while it is mapped, so nothing but the device's end takes that away.
pub(crate) fn unmapped(error: impl std::fmt::Display) -> Fault {
    Fault::Lost(format!("its wgpu device was destroyed or lost, and maps no staging: {error}"))
}
