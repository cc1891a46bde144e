use std::ptr::null;

use crate::device;
use crate::support::*;

fn rectangle(
    to: u64,
    to_pitch: usize,
    from: u64,
    from_pitch: usize,
    size: [usize; 2],
) -> CUDA_MEMCPY2D {
    CUDA_MEMCPY2D {
        srcXInBytes: 0,
        srcY: 0,
        srcMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
        srcHost: null(),
        srcDevice: from,
        srcArray: null_mut(),
        srcPitch: from_pitch,
        dstXInBytes: 0,
        dstY: 0,
        dstMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
        dstHost: null_mut(),
        dstDevice: to,
        dstArray: null_mut(),
        dstPitch: to_pitch,
        WidthInBytes: size[0],
        Height: size[1],
    }
}

with_driver!(
    fn synchronous_copies_are_done_with_pageable_memory_on_return() {
        let _device = device();
        let (first, second, mut words) = (Memory::new(3), Memory::new(3), [1_u32, 2, 3]);
        ok!(cuMemcpyHtoD_v2(first.0, words.as_ptr().cast(), 12));
        words.fill(0);
        ok!(cuMemcpyDtoD_v2(second.0, first.0, 12));
        ok!(cuMemcpyDtoH_v2(words.as_mut_ptr().cast(), second.0, 12));
        assert_eq!(words, [1, 2, 3]);
    }

    fn a_pinned_source_is_read_when_the_stream_gets_there() {
        let _device = device();
        let (memory, pinned, stream) = (Memory::new(2), Pinned::new(2), Stream::new());
        pinned.write(&[1, 1]);
        let gate = stream.gate();
        ok!(cuMemcpyAsync(memory.0, pinned.0 as u64, 8, stream.0));
        pinned.write(&[2, 2]);
        drop(gate);
        assert_eq!(stream.read(memory.0, 2), [2, 2]);
    }

    fn memsets_count_elements_and_need_them_aligned() {
        let _device = device();
        let (memory, stream) = (Memory::new(3), Stream::new());
        ok!(cuMemsetD32Async(memory.0, 0x1122_3344, 3, stream.0));
        ok!(cuMemsetD16Async(memory.0 + 2, 0xaabb, 3, stream.0));
        ok!(cuMemsetD8Async(memory.0 + 7, 0xee, 2, stream.0));
        assert_eq!(
            status!(cuMemsetD32Async(memory.0 + 2, 0, 1, stream.0)),
            CUDA_ERROR_INVALID_VALUE
        );
        assert_eq!(stream.read(memory.0, 3), [0xaabb_3344, 0xeebb_aabb, 0x1122_33ee]);
    }

    fn rectangles_leave_the_gaps_between_their_rows_alone() {
        let _device = device();
        let (memory, pinned, stream) = (Memory::new(8), Pinned::new(9), Stream::new());
        pinned.write(&[1, 2, 3, 4, 5, 6, 7, 8, 9]);
        stream.fill(memory.0, 0, 8);
        let corner = rectangle(memory.0, 16, pinned.0 as u64, 12, [8, 2]);
        ok!(cuMemcpy2DAsync_v2(&CUDA_MEMCPY2D { srcXInBytes: 4, srcY: 1, ..corner }, stream.0));
        ok!(cuMemsetD2D32Async(memory.0 + 12, 16, 77, 1, 2, stream.0));
        assert_eq!(stream.read(memory.0, 8), [5, 6, 0, 77, 8, 9, 0, 77]);
    }

    fn a_pitch_below_the_width_is_refused() {
        let _device = device();
        let (memory, pinned) = (Memory::new(8), Pinned::new(8));
        let narrow = rectangle(memory.0, 4, pinned.0 as u64, 8, [8, 2]);
        assert_eq!(status!(cuMemcpy2D_v2(&narrow)), CUDA_ERROR_INVALID_VALUE);
    }

    fn a_peer_copy_joins_two_contexts_without_peer_access() {
        let (primary, _turn) = &device();
        let (source, producer) = (Memory::new(2), Stream::new());
        producer.fill(source.0, 8, 2);
        let filled = producer.record();
        let other = get!(cuCtxCreate_v2(0, get!(cuDeviceGetCount()) - 1));
        let (target, consumer) = (Memory::new(2), Stream::new());
        consumer.wait(&filled);
        ok!(cuMemcpyPeerAsync(target.0, other, source.0, primary.context, 8, consumer.0));
        assert_eq!(consumer.read(target.0, 2), [8, 8]);
        drop((target, consumer));
        ok!(cuCtxDestroy_v2(other));
    }
);
