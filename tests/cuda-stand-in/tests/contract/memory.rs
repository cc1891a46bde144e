use CUmemPool_attribute::*;
use CUpointer_attribute::*;

use crate::device;
use crate::support::*;

fn attribute<T: Default>(attribute: CUpointer_attribute, address: CUdeviceptr) -> T {
    let mut value = T::default();
    ok!(cuPointerGetAttribute((&raw mut value).cast(), attribute, address));
    value
}

fn granularity() -> usize {
    let minimum = CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_MINIMUM;
    get!(cuMemGetAllocationGranularity(&properties(0), minimum))
}

with_driver!(
    fn no_bytes_and_too_many_are_refused_without_harm() {
        let (primary, _turn) = &device();
        let total = get!(cuDeviceTotalMem_v2(primary.device));
        assert_eq!(status!(cuMemAlloc_v2(&mut 0, 0)), CUDA_ERROR_INVALID_VALUE);
        assert_eq!(status!(cuMemAlloc_v2(&mut 0, 2 * total)), CUDA_ERROR_OUT_OF_MEMORY);
        assert_eq!(Memory::new(1).0 % 256, 0);
    }

    fn a_pointer_tells_what_it_points_into() {
        let (primary, _turn) = &device();
        let (memory, pinned) = (Memory::new(1024), Pinned::new(4));
        let (inside, mut base, mut size) = (memory.0 + 100, 0, 0);
        ok!(cuMemGetAddressRange_v2(&mut base, &mut size, inside));
        assert_eq!((base, size), (memory.0, 4096));
        assert_eq!(
            attribute::<usize>(CU_POINTER_ATTRIBUTE_CONTEXT, inside),
            primary.context as usize
        );
        assert_eq!(attribute::<i32>(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, inside), 0);
        let kind = |address| attribute::<u32>(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);
        assert_eq!(kind(inside), CUmemorytype::CU_MEMORYTYPE_DEVICE as u32);
        assert_eq!(kind(pinned.0 as u64), CUmemorytype::CU_MEMORYTYPE_HOST as u32);

        let (mut value, asked) = (9_u32, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
        let (out, ordinary) = ((&raw mut value).cast(), pointer(&base) as u64);
        assert_eq!(status!(cuPointerGetAttribute(out, asked, ordinary)), CUDA_ERROR_INVALID_VALUE);
        ok!(cuPointerGetAttributes(1, &mut { asked }, &mut { out }, ordinary));
        assert_eq!(value, 0);
    }

    fn registered_memory_is_written_by_the_device_and_registered_once() {
        #[repr(align(65536))]
        struct Pages([u32; 16384]);
        let _device = device();
        let (mut pages, stream) = (Box::new(Pages([0; 16384])), Stream::new());
        let (start, flags) = (pages.0.as_mut_ptr().cast(), CU_MEMHOSTREGISTER_DEVICEMAP);
        ok!(cuMemHostRegister_v2(start, 65536, flags));
        let again = status!(cuMemHostRegister_v2(start, 65536, flags));
        assert_eq!(again, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
        let (module, address) = (Module::new(), get!(cuMemHostGetDevicePointer_v2(start, 0)));
        module.increment(&stream, address, address, 2, 1);
        stream.sync();
        ok!(cuMemHostUnregister(start));
        assert_eq!(pages.0[..3], [1, 1, 0]);
        assert_eq!(status!(cuMemHostUnregister(start)), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
    }

    fn host_and_device_take_turns_with_managed_memory() {
        let (primary, _turn) = &device();
        let (module, stream) = (Module::new(), Stream::new());
        let memory =
            Memory(get!(cuMemAllocManaged(4, CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL as u32)));
        assert_eq!(attribute::<u32>(CU_POINTER_ATTRIBUTE_IS_MANAGED, memory.0), 1);
        // SAFETY: managed memory is the host's while no work runs.
        unsafe { (memory.0 as *mut u32).write(41) };
        ok!(cuMemAdvise(memory.0, 4, CUmem_advise::CU_MEM_ADVISE_SET_ACCESSED_BY, primary.device));
        ok!(cuMemPrefetchAsync(memory.0, 4, primary.device, stream.0));
        module.increment(&stream, memory.0, memory.0, 1, 1);
        stream.sync();
        // SAFETY: as above.
        assert_eq!(unsafe { (memory.0 as *const u32).read() }, 42);
    }

    fn the_pool_keeps_freed_memory_up_to_its_release_threshold() {
        let (primary, _turn) = &device();
        let (pool, stream) = (get!(cuDeviceGetDefaultMemPool(primary.device)), Stream::new());
        let kept_with = |threshold: u64| {
            ok!(cuMemPoolSetAttribute(
                pool,
                CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                pointer(&threshold)
            ));
            let address = get!(cuMemAllocAsync(MIB, stream.0));
            stream.fill(address, 5, 2);
            assert_eq!(stream.read(address, 2), [5, 5]);
            ok!(cuMemFreeAsync(address, stream.0));
            stream.sync();
            let mut kept = 0_u64;
            ok!(cuMemPoolGetAttribute(
                pool,
                CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
                (&raw mut kept).cast()
            ));
            kept
        };
        assert!(kept_with(u64::MAX) >= MIB as u64);
        assert_eq!(kept_with(0), 0);
    }

    fn neighbouring_mappings_act_as_one_range_after_their_handles_are_released() {
        let _device = device();
        let (page, stream) = (granularity(), Stream::new());
        let base = get!(cuMemAddressReserve(4 * page, 0, 0, 0));
        map(base, page);
        map(base + page as u64, page);
        grant(base, 2 * page, 0);
        let (module, seam) = (Module::new(), base + page as u64);
        stream.fill(seam - 8, 0x0102_0304, 4);
        module.increment(&stream, seam - 4, seam - 4, 2, 1);
        assert_eq!(stream.read(seam - 8, 4), [0x0102_0304, 0x0102_0305, 0x0102_0305, 0x0102_0304]);
        ok!(cuMemUnmap(base, page));
        ok!(cuMemUnmap(seam, page));
        ok!(cuMemAddressFree(base, 4 * page));
    }

    fn a_handle_keeps_its_bytes_when_it_moves_and_each_mapping_starts_closed() {
        let _device = device();
        let (page, stream) = (granularity(), Stream::new());
        assert_eq!(
            status!(cuMemCreate(&mut 0, page + 1, &properties(0), 0)),
            CUDA_ERROR_INVALID_VALUE
        );
        let handle = get!(cuMemCreate(page, &properties(0), 0));
        let old = get!(cuMemAddressReserve(2 * page, 0, 0, 0));
        let new = old + page as u64;
        ok!(cuMemMap(old, page, 0, handle, 0));
        assert_ne!(status!(cuMemMap(old, page, 0, handle, 0)), CUDA_SUCCESS);
        grant(old, page, 0);
        stream.fill(old, 6, 2);
        stream.sync();
        ok!(cuMemUnmap(old, page));
        ok!(cuMemMap(new, page, 0, handle, 0));
        assert_eq!(get!(cuMemGetAccess(&on_device(0), new)), 0);
        grant(new, page, 0);
        assert_eq!(stream.read(new, 2), [6, 6]);
        ok!(cuMemUnmap(new, page));
        ok!(cuMemRelease(handle));
        ok!(cuMemAddressFree(old, 2 * page));
    }
);
