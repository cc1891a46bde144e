use tenure_core::{Access, Error, KernelSource, MemoryKind, Rectangle, Side};

use super::{Sharing, open};
use crate::{Handle, LeaseExt};

#[test]
fn capabilities_follow_what_the_device_shares() {
    for (sharing, expected) in [
        (Sharing::None, [false, false, false, false]),
        (Sharing::Coarse, [true, true, false, false]),
        (Sharing::Fine, [true, true, true, false]),
        (Sharing::System, [true, true, true, true]),
    ] {
        let (device, queue) = open(sharing);
        let unified = queue.with_memory(MemoryKind::Unified).and_then(|it| it.zeros::<u32>(8)).ok();
        let in_place = unified.as_ref().is_some_and(|buffer| {
            queue.fill(buffer, 9).unwrap();
            queue.prefetch(buffer, Side::Device).unwrap();
            queue.prefetch(buffer, Side::Host).unwrap();
            let mapped = queue.map(buffer).wait().unwrap();
            assert_eq!(*mapped, [9; 8]);
            mapped.is_in_place()
        });
        let concurrent = device.info().capabilities.concurrent_queues;
        let found = [concurrent, unified.is_some(), in_place, device.wrap(vec![0u8]).is_ok()];
        assert_eq!(found, expected, "{sharing:?}");
    }
}

#[test]
fn a_kernel_changes_wrapped_memory_in_place() {
    let (device, queue) = open(Sharing::System);
    let source = "@group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @compute @workgroup_size(1) fn main() { x[1] += x[0]; }";
    let kernel = device.kernel(KernelSource::wgsl(source)).unwrap();
    let elements = vec![1u32, 2, 3];
    let address = elements.as_ptr();
    let buffer = device.wrap(elements).unwrap();
    queue.launch(&kernel).bind(&buffer.view(1..).unwrap()).workgroups([1; 3]).submit().unwrap();
    let mapped = queue.map(&buffer).wait().unwrap();
    assert_eq!((mapped.as_ptr(), &*mapped), (address, &[1, 2, 5][..]));
}

#[test]
fn fills_and_rectangles_touch_just_their_bytes_in_both_forms_of_memory() {
    fn check_fill<const N: usize>(queue: &tenure_core::Queue) {
        let pattern: [u8; N] = std::array::from_fn(|at| at as u8 + 1);
        for (offset, count) in [(0, 1), (0, 37), (3, 37), (128, 2), (130, 1)] {
            let mut expected = vec![0xee; offset + N * count + 20];
            let buffer = queue.upload(&expected).unwrap();
            let view = buffer.view(offset as u64..(offset + N * count) as u64).unwrap();
            queue.fill(&view.cast().unwrap(), pattern).unwrap();
            expected[offset..][..N * count].copy_from_slice(&pattern.repeat(count));
            assert_eq!(queue.read(&buffer).wait().unwrap(), expected, "{N} at {offset}");
        }
    }
    for sharing in [Sharing::None, Sharing::Coarse] {
        let (_, queue) = open(sharing);
        let fills = [check_fill::<1>, check_fill::<3>, check_fill::<16>, check_fill::<127>];
        fills.into_iter().chain([check_fill::<128> as _]).for_each(|check| check(&queue));

        // Two pitches within one memory object, which OpenCL's own rectangle copy refuses.
        let mut expected: Vec<u8> = (0..=255).collect();
        let buffer = queue.upload(&expected).unwrap();
        let [from, to] = [1, 130].map(|start| buffer.view(start..).unwrap());
        queue.copy_2d(&from, &to, Rectangle::new(35, 3).from_pitch(37).to_pitch(41)).unwrap();
        (0..3).for_each(|row| expected.copy_within(1 + 37 * row..36 + 37 * row, 130 + 41 * row));
        assert_eq!(queue.read(&buffer).wait().unwrap(), expected);
    }
}

#[test]
fn a_borrower_works_on_a_lease_in_its_queues_order() {
    for sharing in [Sharing::None, Sharing::Coarse] {
        let (device, queue) = open(sharing);
        let buffer = queue.upload(&[1u8; 8]).unwrap();
        let lease = device.new_queue().unwrap().lease(&buffer.view(2..5).unwrap(), Access::Write);
        let (lease, nine) = (lease.unwrap(), [9u8].as_ptr().cast());
        let raw = lease.opencl_queue().unwrap();
        // SAFETY: the three bytes are lent for writing.
        unsafe {
            let filled = match (lease.opencl_memory().unwrap(), sharing) {
                (Handle::Address(start), Sharing::Coarse) => {
                    enqueue!(clEnqueueSVMMemFill(raw, start, nine, 1, 3))
                }
                (Handle::Object { memory, offset }, Sharing::None) => {
                    enqueue!(clEnqueueFillBuffer(raw, memory, nine, 1, offset, 3))
                }
                other => panic!("{other:?}"),
            };
            filled.unwrap();
        }
        drop(lease);
        assert_eq!(queue.read(&buffer).wait().unwrap(), [1, 1, 9, 9, 9, 1, 1, 1]);
    }
}

#[test]
fn more_than_the_device_has_is_out_of_memory_before_any_use() {
    for sharing in [Sharing::None, Sharing::Coarse] {
        let (device, queue) = open(sharing);
        let (all, most) = (device.info().memory_bytes.unwrap(), 1 << 30);
        let attempts = (0..=all / most).map(|_| queue.zeros::<u8>(most));
        let refusal = attempts.collect::<Result<Vec<_>, _>>().unwrap_err();
        assert!(matches!(refusal, Error::OutOfMemory(_)), "{refusal}");
        queue.zeros::<u8>(most).unwrap();
    }
}
