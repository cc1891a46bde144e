//! Fills and 2D copies of any shape.
//!
//! OpenCL fills only aligned ranges with patterns whose size is a power of two. Its rectangle copy
//! takes no shared memory, and no two pitches within one memory object. Two kernels do the rest.
#![allow(unsafe_code)]

use tenure_core::backend::{Fault, Region, Rows};

use crate::{
    device::Shared,
    driver::{CommandQueue, Event, Handle, Kernel, Operand},
    memory::start,
};

// As in the kernels' source.
const WORKGROUP: u32 = 64;
const PIECE: u64 = 16;
const PATTERN_BYTES: usize = 144;
/// The kernels loop over whatever is more.
const MOST_WORKGROUPS: u64 = 1 << 20;

pub(crate) struct ByteMover {
    fill: Kernel,
    copy_rows: Kernel,
}

impl ByteMover {
    fn of(device: &Shared) -> Result<&Self, Fault> {
        if let Some(mover) = device.bytes.get() {
            return Ok(mover);
        }
        let program = device.build(include_str!("bytes.cl"))?;
        let kernel = |name| program.kernel(name, [WORKGROUP, 1, 1]);
        let mover = Self { fill: kernel("fill")?, copy_rows: kernel("copy_rows")? };
        Ok(device.bytes.get_or_init(|| mover))
    }
}

/// # Safety
/// The arguments are those of one of core's commands, in the order of `queue`.
pub(crate) unsafe fn fill(
    device: &Shared,
    queue: &CommandQueue,
    to: Region<'_>,
    pattern: &[u8],
) -> Result<Event, Fault> {
    let (start, pattern) = (start(to)?, shortest_period(pattern));
    let place = match start {
        Handle::Address(address) => address.addr(),
        Handle::Object { offset, .. } => offset,
    };
    let (bytes, period) = (to.bytes as usize, pattern.len());
    if period.is_power_of_two() && (place | bytes).is_multiple_of(period) {
        // SAFETY: the caller's.
        return Ok(unsafe { queue.fill(start, bytes, pattern) }?);
    }
    let repeated: [u8; PATTERN_BYTES] = std::array::from_fn(|at| pattern[at % period]);
    let operands = [
        Operand::Place(Some(start)),
        Operand::Ulong(to.bytes),
        Operand::Ulong(period as u64),
        Operand::Value(&repeated),
    ];
    // SAFETY: the caller's, and the kernel writes only `to`.
    Ok(unsafe { ByteMover::of(device)?.fill.enqueue(queue, &operands, grid(to.bytes, 1)) }?)
}

/// # Safety
/// The arguments are those of one of core's commands, in the order of `queue`.
pub(crate) unsafe fn copy(
    device: &Shared,
    queue: &CommandQueue,
    [from, to]: [Rows<'_>; 2],
    width: u64,
    height: u64,
) -> Result<Event, Fault> {
    let corner = |Rows { memory, offset, pitch }| {
        start(Region { memory, offset, bytes: (height - 1) * pitch + width })
    };
    let (source, target) = (corner(from)?, corner(to)?);
    if height == 1 {
        // SAFETY: the caller's.
        return Ok(unsafe { queue.copy(source, target, width as usize) }?);
    }
    let operands = [
        Operand::Place(Some(source)),
        Operand::Ulong(from.pitch),
        Operand::Place(Some(target)),
        Operand::Ulong(to.pitch),
        Operand::Ulong(width),
        Operand::Ulong(height),
    ];
    // SAFETY: the caller's, and the kernel touches only the rows.
    Ok(unsafe { ByteMover::of(device)?.copy_rows.enqueue(queue, &operands, grid(width, height)) }?)
}

fn grid(width: u64, height: u64) -> [u32; 3] {
    let pieces = width.div_ceil(PIECE) * height;
    [pieces.div_ceil(WORKGROUP.into()).min(MOST_WORKGROUPS) as u32, 1, 1]
}

/// The shortest pattern that fills alike, so that zeros of any type need no kernel.
fn shortest_period(pattern: &[u8]) -> &[u8] {
    let len = pattern.len();
    let repeats =
        |&size: &usize| len.is_multiple_of(size) && pattern[size..] == pattern[..len - size];
    &pattern[..(1..len).find(repeats).unwrap_or(len)]
}
