//! Copies and fills. WebGPU's own commands move whole words and write only zeros; a kernel does the rest.

use bytemuck::{Pod, Zeroable};
use tenure_core::{
    Access,
    backend::{Argument, Fault, Object, Region, Rows, downcast},
};

use crate::{batch::Batch, device::Gpu, kernel::Program, memory::Memory};

/// The most that one launch covers on either side, which keeps it within the default limits.
const WINDOW: u64 = 32 << 20;
const WORKGROUP_SIZE: u32 = 256;
/// Rows at least this wide, or at most this few, are quicker with a copy command each.
const WIDE_ROW: u64 = 16 << 10;
const FEW_ROWS: u64 = 8;

/// Matches `Job` in bytes.wgsl.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Job {
    to_offset: u32,
    to_pitch: u32,
    from_offset: u32,
    from_pitch: u32,
    width: u32,
    height: u32,
    words_in_row: u32,
    padding: u32,
    pattern: [u8; 144],
}

/// The kernels are compiled when first needed.
pub(crate) struct ByteMover {
    gpu: Gpu,
    storage_alignment: u64,
    copy: Option<Program>,
    fill: Option<Program>,
}

fn is_aligned(amounts: &[u64]) -> bool {
    amounts.iter().all(|amount| amount.is_multiple_of(wgpu::COPY_BUFFER_ALIGNMENT))
}

fn buffer(memory: &Object) -> Result<&wgpu::Buffer, Fault> {
    Ok(&downcast::<Memory>(memory)?.buffer)
}

impl ByteMover {
    pub fn new(gpu: Gpu) -> Self {
        let storage_alignment = gpu.device.limits().min_storage_buffer_offset_alignment.into();
        Self { gpu, storage_alignment, copy: None, fill: None }
    }

    pub fn copy(
        &mut self,
        batch: &mut Batch,
        from: Rows<'_>,
        to: Rows<'_>,
        width: u64,
        height: u64,
    ) -> Result<(), Fault> {
        if is_aligned(&[from.offset, from.pitch, to.offset, to.pitch, width])
            && (width >= WIDE_ROW || height <= FEW_ROWS)
        {
            let (source, destination, encoder) =
                (buffer(from.memory)?, buffer(to.memory)?, batch.encoder());
            for row in 0..height {
                let [from, to] = [from, to].map(|side| side.offset + row * side.pitch);
                encoder.copy_buffer_to_buffer(source, from, destination, to, width);
            }
            return Ok(());
        }

        let rows_at_once = (WINDOW / from.pitch.max(to.pitch).max(4 * words_in_row(width))).max(1);
        for row in (0..height).step_by(rows_at_once as usize) {
            for column in (0..width).step_by(WINDOW as usize) {
                let (width, height) = (WINDOW.min(width - column), rows_at_once.min(height - row));
                let [(source, from_offset), (destination, to_offset)] = [from, to].map(|side| {
                    let offset = side.offset + row * side.pitch + column;
                    let bytes = (height - 1) * side.pitch + width;
                    window(Region { memory: side.memory, offset, bytes }, self.storage_alignment)
                });
                // A pitch that 32 bits cannot hold means one row at once, and is not used.
                let (from_pitch, to_pitch) = (from.pitch as u32, to.pitch as u32);
                let job =
                    Job { to_offset, to_pitch, from_offset, from_pitch, ..Job::of(width, height) };
                job.launch(
                    batch,
                    program(&mut self.copy, &self.gpu, "copy")?,
                    destination,
                    Some(source),
                )?;
            }
        }
        Ok(())
    }

    pub fn fill(&mut self, batch: &mut Batch, to: Region<'_>, pattern: &[u8]) -> Result<(), Fault> {
        if pattern == [0] && is_aligned(&[to.offset, to.bytes]) {
            batch.encoder().clear_buffer(buffer(to.memory)?, to.offset, Some(to.bytes));
            return Ok(());
        }
        for start in (0..to.bytes).step_by(WINDOW as usize) {
            let bytes = WINDOW.min(to.bytes - start);
            let (destination, to_offset) =
                window(Region { offset: to.offset + start, bytes, ..to }, self.storage_alignment);
            let job = Job {
                to_offset,
                from_offset: (start % pattern.len() as u64) as u32,
                from_pitch: pattern.len() as u32,
                pattern: std::array::from_fn(|at| pattern[at % pattern.len()]),
                ..Job::of(bytes, 1)
            };
            job.launch(batch, program(&mut self.fill, &self.gpu, "fill")?, destination, None)?;
        }
        Ok(())
    }
}

/// A binding that holds `region` and starts on a multiple of `alignment`, and where in it the region starts.
pub(crate) fn window(region: Region<'_>, alignment: u64) -> (Region<'_>, u32) {
    let lead = region.offset % alignment;
    let bytes = (lead + region.bytes).next_multiple_of(4);
    (Region { offset: region.offset - lead, bytes, ..region }, lead as u32)
}

/// The most words that a row can touch, wherever it starts.
fn words_in_row(width: u64) -> u64 {
    (width + 3).div_ceil(4)
}

impl Job {
    fn of(width: u64, height: u64) -> Self {
        let words_in_row = words_in_row(width) as u32;
        Self { width: width as u32, height: height as u32, words_in_row, ..Self::zeroed() }
    }

    fn launch(
        &self,
        batch: &mut Batch,
        program: &Program,
        to: Region<'_>,
        from: Option<Region<'_>>,
    ) -> Result<(), Fault> {
        let source = from.map_or(Argument::Empty, |from| Argument::Buffer(from, Access::Read));
        let arguments = [
            Argument::Value(bytemuck::bytes_of(self)),
            Argument::Buffer(to, Access::Write),
            source,
        ];
        let workgroups = (self.words_in_row * self.height).div_ceil(WORKGROUP_SIZE);
        batch.launch(program, &arguments[..2 + usize::from(from.is_some())], [workgroups, 1, 1])
    }
}

fn program<'a>(
    slot: &'a mut Option<Program>,
    gpu: &Gpu,
    entry_point: &str,
) -> Result<&'a Program, Fault> {
    match slot {
        Some(program) => Ok(program),
        none => Ok(none.insert(Program::built_in(gpu, include_str!("bytes.wgsl"), entry_point)?)),
    }
}
