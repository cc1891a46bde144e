//! Copies and fills. What the driver has no call for is done by small kernels in PTX, which need
//! no NVRTC and are loaded when first used.

use std::sync::{Arc, OnceLock};

use bytemuck::bytes_of;
use tenure_core::{MemoryKind, backend::Fault};

use crate::{
    device::Traits,
    driver::{Function, LoadError, Rectangle, Shape, Stream, Unloader},
    memory::Place,
};

const PTX: &str = concat!(include_str!("bytes.ptx"), "\0");
const BLOCK: u64 = 256;
/// What a thread stores at a time.
const CHUNK: u64 = 16;
/// The longest pattern, and as much of its next repeats as a chunk can reach.
const TABLE: usize = 128 + CHUNK as usize;
const BLOCKS_PER_MULTIPROCESSOR: u64 = 8;
const MOST_ROWS_AT_ONCE: u64 = 65_535;

pub(crate) struct ByteMover {
    fill: OnceLock<Function>,
    copy: OnceLock<Function>,
    unloader: Arc<Unloader>,
    max_pitch: u64,
    /// Enough to fill the device. Each thread loops over the rest.
    most_blocks: u64,
}

impl ByteMover {
    pub fn new(unloader: &Arc<Unloader>, traits: &Traits) -> Self {
        Self {
            fill: OnceLock::new(),
            copy: OnceLock::new(),
            unloader: unloader.clone(),
            max_pitch: traits.max_pitch,
            most_blocks: u64::from(traits.multiprocessors.max(1)) * BLOCKS_PER_MULTIPROCESSOR,
        }
    }

    /// Copies rows from the first side to the second, each given with its pitch.
    #[inline]
    pub fn copy(
        &self,
        stream: &Stream,
        [(from, from_pitch), (to, to_pitch)]: [(Place, u64); 2],
        width: u64,
        height: u64,
    ) -> Result<(), Fault> {
        // The driver makes the caller wait for a copy from host memory to host memory.
        let is_asynchronous = (from.kind, to.kind) != (MemoryKind::Pinned, MemoryKind::Pinned);
        let (from, to) = (from.address, to.address);
        if is_asynchronous && height == 1 {
            return stream.copy(from, to, width);
        }
        let rows = Rectangle { from, from_pitch, to, to_pitch, width, height };
        if is_asynchronous
            && from_pitch.max(to_pitch) <= self.max_pitch
            && stream.try_copy_rows(rows)?
        {
            return Ok(());
        }
        self.copy_by_kernel(stream, rows)
    }

    fn copy_by_kernel(&self, stream: &Stream, rows: Rectangle) -> Result<(), Fault> {
        let Rectangle { from, from_pitch, to, to_pitch, width, height } = rows;
        let pitches = if height > 1 { from_pitch | to_pitch } else { 0 };
        // The start of each row moves in chunks if all rows are aligned, and the rest in bytes.
        let chunked = if (from | to | pitches) % CHUNK == 0 { width / CHUNK * CHUNK } else { 0 };
        let across = (chunked / CHUNK).max(width - chunked).div_ceil(BLOCK).min(self.most_blocks);
        let down = height.min(self.most_blocks.div_ceil(across)).min(MOST_ROWS_AT_ONCE);
        let words = [from, to, from_pitch, to_pitch, chunked, width, height];
        let function = self.function(&self.copy, "copy_rows", &[8; 7])?;
        stream.launch(function, [across as u32, down as u32, 1], words.iter().map(bytes_of))
    }

    pub fn fill(&self, stream: &Stream, to: u64, bytes: u64, pattern: &[u8]) -> Result<(), Fault> {
        if stream.try_fill(to, bytes, pattern)? {
            return Ok(());
        }
        let head = (to.next_multiple_of(CHUNK) - to).min(bytes);
        let (chunks, period) = ((bytes - head) / CHUNK, pattern.len() as u64);
        let blocks = chunks.div_ceil(BLOCK).clamp(1, self.most_blocks);
        // Stepping by whole patterns, a thread stores the same 16 bytes every time.
        let threads = blocks * BLOCK / period * period;
        let words = [to, bytes, head, head + chunks * CHUNK, threads, period];
        let table: [u8; TABLE] = std::array::from_fn(|at| pattern[at % pattern.len()]);
        let function = self.function(&self.fill, "fill", &[8, 8, 8, 8, 8, 8, TABLE])?;
        stream.launch(
            function,
            [blocks as u32, 1, 1],
            words.iter().map(bytes_of).chain([&table[..]]),
        )
    }

    fn function<'a>(
        &self,
        slot: &'a OnceLock<Function>,
        entry: &str,
        parameters: &[usize],
    ) -> Result<&'a Function, Fault> {
        if let Some(function) = slot.get() {
            return Ok(function);
        }
        let shape = Shape { entry, parameters, block: [BLOCK as u32, 1, 1], shared_bytes: 0 };
        match Function::load(&self.unloader, PTX.as_bytes(), &shape) {
            Ok(function) => Ok(slot.get_or_init(|| function)),
            Err(LoadError::Other(fault)) => Err(fault),
            Err(LoadError::Image(cause)) => Err(Fault::Refused(cause)),
            Err(LoadError::TooNew) => Err(Fault::Refused("it does not take PTX 7.0".into())),
        }
    }
}
