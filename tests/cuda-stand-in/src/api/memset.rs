//! Memsets, whose widths count elements and whose pitches count bytes.

use super::require;
use crate::abi::*;
use crate::driver::Locked;
use crate::memory::Kind;
use crate::schedule::{self, Command, Rows, Shape, Side};

entry_points!(
    #[since(3020)]
    fn cuMemsetD8_v2(d: &mut Locked, to: CUdeviceptr, value: u8, count: usize) -> Status {
        fill(d, to, &value.to_ne_bytes(), count, 1, 0, None)
    }

    #[since(3020)]
    fn cuMemsetD8Async(
        d: &mut Locked,
        to: CUdeviceptr,
        value: u8,
        count: usize,
        stream: CUstream,
    ) -> Status {
        fill(d, to, &value.to_ne_bytes(), count, 1, 0, Some(stream))
    }

    #[since(3020)]
    fn cuMemsetD16_v2(d: &mut Locked, to: CUdeviceptr, value: u16, count: usize) -> Status {
        fill(d, to, &value.to_ne_bytes(), count, 1, 0, None)
    }

    #[since(3020)]
    fn cuMemsetD16Async(
        d: &mut Locked,
        to: CUdeviceptr,
        value: u16,
        count: usize,
        stream: CUstream,
    ) -> Status {
        fill(d, to, &value.to_ne_bytes(), count, 1, 0, Some(stream))
    }

    #[since(3020)]
    fn cuMemsetD32_v2(d: &mut Locked, to: CUdeviceptr, value: u32, count: usize) -> Status {
        fill(d, to, &value.to_ne_bytes(), count, 1, 0, None)
    }

    #[since(3020)]
    fn cuMemsetD32Async(
        d: &mut Locked,
        to: CUdeviceptr,
        value: u32,
        count: usize,
        stream: CUstream,
    ) -> Status {
        fill(d, to, &value.to_ne_bytes(), count, 1, 0, Some(stream))
    }

    #[since(3020)]
    fn cuMemsetD2D8_v2(
        d: &mut Locked,
        to: CUdeviceptr,
        pitch: usize,
        value: u8,
        width: usize,
        height: usize,
    ) -> Status {
        fill(d, to, &value.to_ne_bytes(), width, height, pitch, None)
    }

    #[since(3020)]
    fn cuMemsetD2D8Async(
        d: &mut Locked,
        to: CUdeviceptr,
        pitch: usize,
        value: u8,
        width: usize,
        height: usize,
        stream: CUstream,
    ) -> Status {
        fill(d, to, &value.to_ne_bytes(), width, height, pitch, Some(stream))
    }

    #[since(3020)]
    fn cuMemsetD2D16_v2(
        d: &mut Locked,
        to: CUdeviceptr,
        pitch: usize,
        value: u16,
        width: usize,
        height: usize,
    ) -> Status {
        fill(d, to, &value.to_ne_bytes(), width, height, pitch, None)
    }

    #[since(3020)]
    fn cuMemsetD2D16Async(
        d: &mut Locked,
        to: CUdeviceptr,
        pitch: usize,
        value: u16,
        width: usize,
        height: usize,
        stream: CUstream,
    ) -> Status {
        fill(d, to, &value.to_ne_bytes(), width, height, pitch, Some(stream))
    }

    #[since(3020)]
    fn cuMemsetD2D32_v2(
        d: &mut Locked,
        to: CUdeviceptr,
        pitch: usize,
        value: u32,
        width: usize,
        height: usize,
    ) -> Status {
        fill(d, to, &value.to_ne_bytes(), width, height, pitch, None)
    }

    #[since(3020)]
    fn cuMemsetD2D32Async(
        d: &mut Locked,
        to: CUdeviceptr,
        pitch: usize,
        value: u32,
        width: usize,
        height: usize,
        stream: CUstream,
    ) -> Status {
        fill(d, to, &value.to_ne_bytes(), width, height, pitch, Some(stream))
    }
);

fn fill(
    d: &mut Locked,
    address: u64,
    element: &[u8],
    count: usize,
    height: usize,
    pitch: usize,
    stream: Option<CUstream>,
) -> Status {
    let slot = d.stream(stream.unwrap_or_default())?;
    let size = element.len();
    let width = count.checked_mul(size).ok_or(CUresult::INVALID_VALUE)?;
    require(address.is_multiple_of(size as u64) && pitch.is_multiple_of(size))?;
    require(height <= 1 || pitch >= width)?;
    if width == 0 || height == 0 {
        return Ok(());
    }
    let to = Rows { side: Side::Device, address, pitch };
    let pattern = std::array::from_fn(|index| element[index % size]);
    d.submit(slot, Command::Fill { to, shape: Shape { width, height }, pattern })?;
    // Even the calls without a stream return early, unless the target is pinned host memory.
    let pinned = |kind| matches!(kind, Kind::Pinned | Kind::Registered);
    if stream.is_none() && d.memory.live(address).is_some_and(|mapping| pinned(mapping.kind)) {
        let (work, device) = (d.streams[slot].clock.clone(), d.streams[slot].owner.device);
        return schedule::synchronise(d, &work, device);
    }
    Ok(())
}
