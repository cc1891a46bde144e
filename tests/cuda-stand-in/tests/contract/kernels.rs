use std::ffi::c_void;

use CUdevice_attribute::*;

use crate::device;
use crate::support::*;

with_driver!(
    fn a_launch_copies_its_parameters_from_a_list_or_a_buffer() {
        let _device = device();
        let (module, memory, stream) = (Module::new(), Memory::new(4), Stream::new());
        let add = module.function(c"add");
        stream.fill(memory.0, 10, 4);
        module.increment(&stream, memory.0, memory.0, 2, 2);
        let (mut packed, size) = ([memory.0, memory.0, 100 << 32 | 1], 24_usize);
        let key = std::ptr::without_provenance_mut::<c_void>;
        let mut extra = [key(1), pointer(&packed), key(2), pointer(&size), key(0)];
        ok!(cuLaunchKernel(add, 1, 1, 1, 3, 1, 1, 0, stream.0, null_mut(), extra.as_mut_ptr()));
        packed.fill(0);
        assert_eq!(stream.read(memory.0, 4), [111, 110, 111, 10]);
    }

    fn a_launch_beyond_the_limits_is_refused_without_harm() {
        let (primary, _turn) = &device();
        let module = Module::new();
        let limit = |attribute| primary.attribute(attribute) as u32;
        let threads = limit(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
        for (grid, block, shared) in [
            ([0, 1, 1], [1; 3], 0),
            ([1, limit(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y) + 1, 1], [1; 3], 0),
            ([1; 3], [1, 1, limit(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z) + 1], 0),
            ([1; 3], [threads, 2, 1], 0),
            ([1; 3], [1; 3], limit(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK) + 1),
        ] {
            assert_ne!(
                module.launch(c"nothing", grid, block, shared),
                CUDA_SUCCESS,
                "{grid:?} {block:?}"
            );
        }
        assert_eq!(module.launch(c"nothing", [1; 3], [threads, 1, 1], 0), CUDA_SUCCESS);
        ok!(cuCtxSynchronize());
    }

    fn a_function_can_opt_in_to_more_shared_memory() {
        let (primary, _turn) = &device();
        let module = Module::new();
        let most = primary.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
        let dynamic = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        let function = module.function(c"nothing");
        assert_eq!(
            status!(cuFuncSetAttribute(function, dynamic, most + 1)),
            CUDA_ERROR_INVALID_VALUE
        );
        ok!(cuFuncSetAttribute(function, dynamic, most));
        assert_eq!(get!(cuFuncGetAttribute(dynamic, function)), most);
        assert_eq!(module.launch(c"nothing", [1; 3], [1; 3], most as u32), CUDA_SUCCESS);
        ok!(cuCtxSynchronize());
    }

    fn a_missing_function_and_bad_ptx_have_their_own_errors() {
        let _device = device();
        let module = Module::new();
        let missing = status!(cuModuleGetFunction(&mut null_mut(), module.0, c"absent".as_ptr()));
        assert_eq!(missing, CUDA_ERROR_NOT_FOUND);
        let error_with = |old, new| Module::load((PTX.replace(old, new) + "\0").as_bytes()).err();
        assert_eq!(
            error_with(".version 7.0", ".version 99.0"),
            Some(CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
        );
        assert_eq!(error_with("trap;", "no_such_instruction;"), Some(CUDA_ERROR_INVALID_PTX));
    }
);
