//! What Tenure relies on, and NVIDIA's documents leave open. `docs/contributing/card-kit.md` says what each failure means.
//!
//! Where either of two outcomes will do, a line that starts with NOTE says which it was.

use std::ffi::CString;
use std::io::{Seek, SeekFrom};
use std::os::fd::AsRawFd;
use std::process::Stdio;

use CUdevice_attribute::*;

use crate::device;
use crate::support::sharing::*;
use crate::support::*;

const PINNED: u32 = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;

/// Registers a page of a new file in `folder`, mapped for writing.
fn register_file_in(folder: &std::path::Path) -> CUresult {
    let path = folder.join(format!("tenure-contract-{}", std::process::id()));
    let file = std::fs::File::create_new(&path).unwrap();
    file.set_len(4096).and_then(|()| std::fs::remove_file(path)).unwrap();
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: it maps a file of that size, at no fixed place.
    let page =
        unsafe { libc::mmap(null_mut(), 4096, access, libc::MAP_SHARED, file.as_raw_fd(), 0) };
    assert_ne!(page, libc::MAP_FAILED);
    let outcome = status!(cuMemHostRegister_v2(page, 4096, PINNED));
    if outcome == CUDA_SUCCESS {
        ok!(cuMemHostUnregister(page));
    }
    // SAFETY: nothing uses the page any more.
    unsafe { libc::munmap(page, 4096) };
    outcome
}

with_driver!(
    fn a_thread_with_no_context_launches_and_copies() {
        let _device = device();
        let (memory, stream, ptx) = (Memory::new(2), Stream::new(), CString::new(PTX).unwrap());
        let library = get!(cuLibraryLoadData(
            ptx.as_ptr().cast(),
            null_mut(),
            null_mut(),
            0,
            null_mut(),
            null_mut(),
            0
        ));
        let kernel = get!(cuLibraryGetKernel(library, c"add".as_ptr()));
        stream.fill(memory.0, 4, 2);
        let context = get!(cuCtxPopCurrent_v2());
        let mut parameters =
            [pointer(&memory.0), pointer(&memory.0), pointer(&1_u32), pointer(&1_u32)];
        let parameters = parameters.as_mut_ptr();
        ok!(cuLaunchKernel(kernel.cast(), 1, 1, 1, 1, 1, 1, 0, stream.0, parameters, null_mut()));
        ok!(cuMemcpyAsync(memory.0 + 4, memory.0, 4, stream.0));
        ok!(cuCtxPushCurrent_v2(context));
        assert_eq!(stream.read(memory.0, 2), [5, 5]);
        ok!(cuLibraryUnload(library));
    }

    fn a_copy_under_another_context_works_or_is_an_invalid_value_without_effect() {
        let _device = device();
        let (memory, stream) = (Page::exported(0).0, Stream::new());
        stream.fill(memory.0, 1, 1);
        stream.fill(memory.0 + 4, 2, 1);
        let ordinal = get!(cuDeviceGetCount()) - 1;
        let other = get!(cuCtxCreate_v2(0, ordinal));
        let outcome = status!(cuMemcpyAsync(memory.0 + 4, memory.0, 4, stream.0));
        get!(cuCtxPopCurrent_v2());
        let seen = (outcome, stream.read(memory.0 + 4, 1)[0]);
        println!("\nNOTE a copy on device 0 under a context of device {ordinal}: {outcome:?}");
        assert!(matches!(seen, (CUDA_SUCCESS, 1) | (CUDA_ERROR_INVALID_VALUE, 2)), "{seen:?}");
        ok!(cuCtxDestroy_v2(other));
    }

    fn handles_of_several_sizes_are_granted_and_unmapped_in_one_call() {
        let _device = device();
        let (page, stream) = (page(), Stream::new());
        let base = get!(cuMemAddressReserve(32 * page, page, 0, 0));
        for (start, pages) in [(1, 1), (2, 16), (18, 3)] {
            map(base + (start * page) as u64, pages * page);
        }
        let [first, kept] = [1, 18].map(|pages| base + pages * page as u64);
        grant(first, 20 * page, 0);
        stream.fill(first, 7, 5 * page);
        stream.sync();
        ok!(cuMemUnmap(first, 17 * page));
        assert_eq!(stream.read(kept, 1), [7]);
        ok!(cuMemUnmap(kept, 3 * page));
        ok!(cuMemAddressFree(base, 32 * page));
    }

    fn addresses_run_out_with_the_error_for_memory() {
        let _device = device();
        let bytes = get!(cuDeviceTotalMem_v2(0)).next_multiple_of(page());
        let (mut ranges, mut address) = (Vec::new(), 0);
        let outcome = loop {
            match status!(cuMemAddressReserve(&mut address, bytes, 0, 0, 0)) {
                CUDA_SUCCESS => ranges.push(address),
                refusal => break refusal,
            }
        };
        println!("\nNOTE there are addresses for {} ranges as large as the device", ranges.len());
        ranges.into_iter().for_each(|range| ok!(cuMemAddressFree(range, bytes)));
        assert_eq!(outcome, CUDA_ERROR_OUT_OF_MEMORY);
    }

    fn memory_for_rdma_is_made_where_it_is_offered_and_a_refusal_does_no_harm() {
        let (primary, _turn) = &device();
        let (mut properties, flags) =
            (exportable(0), CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
        properties.allocFlags.gpuDirectRDMACapable =
            primary.attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED) as u8;
        let (handle, address) =
            (get!(cuMemCreate(page(), &properties, 0)), get!(cuMemAddressReserve(page(), 0, 0, 0)));
        ok!(cuMemMap(address, page(), 0, handle, 0));
        ok!(cuMemRelease(handle));
        let _page = Page(address);
        let outcome = status!(cuMemSetAccess(
            address,
            page(),
            &CUmemAccessDesc { location: on_device(0), flags },
            1
        ));
        let offer = properties.allocFlags.gpuDirectRDMACapable;
        println!("\nNOTE memory for RDMA is offered: {offer}; access to it: {outcome:?}");
        assert!(matches!(outcome, CUDA_SUCCESS | CUDA_ERROR_UNKNOWN), "{outcome:?}");
        ok!(cuCtxSynchronize());
    }

    fn an_opened_classic_handle_tells_its_extent() {
        use CUpointer_attribute::*;
        let _device = device();
        if let Some(handle) = Peer::part() {
            let lazy = CUipcMem_flags::CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS as u32;
            let opened = get!(cuIpcOpenMemHandle_v2(handle_from_text(&handle), lazy));
            let (mut asked, mut answers) = (
                [CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE],
                [0_u64; 2],
            );
            let mut places = answers.each_mut().map(|answer| std::ptr::from_mut(answer).cast());
            ok!(cuPointerGetAttributes(2, asked.as_mut_ptr(), places.as_mut_ptr(), opened + 8));
            assert_eq!(answers, [opened, 4 * MIB as u64]);
            return ok!(cuIpcCloseMemHandle(opened));
        }
        let memory = Memory::new(MIB);
        Peer::start(&handle_as_text(get!(cuIpcGetMemHandle(memory.0))), Stdio::null(), &[])
            .finish();
    }

    fn two_ranges_on_one_page_are_registered_apart() {
        #[repr(align(4096))]
        struct OnePage([u32; 1024]);
        let _device = device();
        let (mut page, stream) = (Box::new(OnePage([0; 1024])), Stream::new());
        let [first, second] = [1, 100].map(|word| (&raw mut page.0[word]).cast());
        ok!(cuMemHostRegister_v2(first, 8, PINNED));
        ok!(cuMemHostRegister_v2(second, 8, PINNED));
        ok!(cuMemHostUnregister(first));
        stream.fill(get!(cuMemHostGetDevicePointer_v2(second, 0)), 3, 2);
        stream.sync();
        ok!(cuMemHostUnregister(second));
        assert_eq!(page.0[99..103], [0, 3, 3, 0]);
    }

    fn a_writable_file_is_pinned_on_tmpfs_and_a_refusal_elsewhere_does_no_harm() {
        let _device = device();
        assert_eq!(register_file_in("/dev/shm".as_ref()), CUDA_SUCCESS);
        let outcome = register_file_in(&std::env::temp_dir());
        println!("\nNOTE pinning a writable file in the temporary folder: {outcome:?}");
        assert_ne!(outcome, CUDA_ERROR_OUT_OF_MEMORY);
        ok!(cuCtxSynchronize());
    }

    fn a_peer_copy_takes_borrowed_memory_under_the_borrowers_context() {
        let (primary, _turn) = &device();
        let (lent, target, stream) = (Page::exported(0).0, Memory::new(2), Stream::new());
        stream.fill(lent.0, 6, 2);
        stream.sync();
        let last = get!(cuDeviceGetCount()) - 1;
        let ordinal = if last > 0 && get!(cuDeviceCanAccessPeer(last, 0)) == 1 { last } else { 0 };
        println!("\nNOTE device 0 lends to a context of device {ordinal}");
        let borrower = get!(cuCtxCreate_v2(0, ordinal));
        grant(lent.0, page(), ordinal);
        get!(cuCtxPopCurrent_v2());
        ok!(cuMemcpyPeerAsync(target.0, primary.context, lent.0, borrower, 8, stream.0));
        assert_eq!(stream.read(target.0, 2), [6, 6]);
        ok!(cuCtxDestroy_v2(borrower));
    }

    fn a_dma_buf_outlives_its_mapping_where_the_device_makes_one() {
        let (primary, _turn) = &device();
        let (memory, mut descriptor) = (Page::exported(0).0, -1_i32);
        let kind = CUmemRangeHandleType::CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD;
        let outcome = status!(cuMemGetHandleForAddressRange(
            (&raw mut descriptor).cast(),
            memory.0,
            page(),
            kind,
            0
        ));
        drop(memory);
        let free_bytes = || get!(cuMemGetInfo_v2(&mut 0));
        let while_open = free_bytes();
        let size = (outcome == CUDA_SUCCESS)
            .then(|| std::fs::File::from(own(descriptor)).seek(SeekFrom::End(0)).unwrap());
        let kept = free_bytes().saturating_sub(while_open);
        println!("\nNOTE a dma-buf of {} bytes: {outcome:?}; closing it frees {kept}", page());
        let has_it = primary.attribute(CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED) != 0;
        assert_eq!(size, has_it.then_some(page() as u64));
    }

    fn a_process_exits_cleanly_while_work_runs_and_a_thread_waits_for_it() {
        passes_in_child(&[("CUDA_STAND_IN_LEAK_CHECK", "0")], || {
            let (primary, _turn) = &device();
            let (memory, stream) = (Memory::new(64 * MIB), Stream::new());
            // Some 80 ms on the fastest card.
            (0..900).for_each(|value| stream.fill(memory.0, value, 64 * MIB));
            let event = get!(cuEventCreate(CUevent_flags::CU_EVENT_BLOCKING_SYNC as u32));
            ok!(cuEventRecord(event, stream.0));
            let (context, event) = (primary.context as usize, event as usize);
            let (began, begins) = std::sync::mpsc::channel();
            std::thread::spawn(move || {
                ok!(cuCtxPushCurrent_v2(context as _));
                began.send(()).unwrap();
                status!(cuEventSynchronize(event as _))
            });
            begins.recv().unwrap();
            std::thread::sleep(std::time::Duration::from_millis(10));
            assert_eq!(status!(cuEventQuery(event as _)), CUDA_ERROR_NOT_READY);
            std::process::exit(0);
        });
    }
);
