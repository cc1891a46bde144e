use std::ffi::CStr;
use std::ptr::null;

use crate::device;
use crate::support::*;

with_driver!(
    fn nothing_works_before_initialisation_and_repeating_it_is_harmless() {
        passes_in_child(&[], || {
            assert!(get!(cuDriverGetVersion()) >= 12000);
            assert_eq!(status!(cuDeviceGetCount(&mut 0)), CUDA_ERROR_NOT_INITIALIZED);
            ok!(cuInit(0));
            ok!(cuInit(0));
            let count = get!(cuDeviceGetCount());
            assert_eq!(status!(cuDeviceGet(&mut 0, count)), CUDA_ERROR_INVALID_DEVICE);
        });
    }

    fn a_child_forked_after_initialisation_cannot_use_the_driver() {
        passes_in_child(&[], || {
            let _primary = Primary::bind(0);
            let mut outcome = -1;
            // SAFETY: the child makes one call and exits without unwinding.
            unsafe {
                match libc::fork() {
                    0 => libc::_exit(cuInit(0) as i32),
                    child => libc::waitpid(child, &mut outcome, 0),
                };
            }
            assert_eq!(libc::WEXITSTATUS(outcome), CUDA_ERROR_NOT_INITIALIZED as i32);
        });
    }

    fn errors_have_their_names() {
        let mut name = null();
        ok!(cuGetErrorName(CUDA_ERROR_OUT_OF_MEMORY, &mut name));
        // SAFETY: the driver gave a static C string.
        assert_eq!(unsafe { CStr::from_ptr(name) }, c"CUDA_ERROR_OUT_OF_MEMORY");
    }

    fn retaining_the_primary_context_does_not_bind_it() {
        let (primary, _turn) = &device();
        let (ordinal, context) = (primary.device, primary.context as usize);
        let other_thread = move || {
            assert_eq!(get!(cuDevicePrimaryCtxRetain(ordinal)) as usize, context);
            assert!(get!(cuCtxGetCurrent()).is_null());
            assert_eq!(status!(cuMemAlloc_v2(&mut 0, 4)), CUDA_ERROR_INVALID_CONTEXT);
            ok!(cuDevicePrimaryCtxRelease_v2(ordinal));
        };
        std::thread::spawn(other_thread).join().unwrap();
    }

    fn the_last_release_ends_the_primary_context() {
        passes_in_child(&[], || {
            let is_active = || {
                let mut active = 0;
                ok!(cuDevicePrimaryCtxGetState(0, &mut 0, &mut active));
                active == 1
            };
            let (first, second) = (Primary::bind(0), Primary::bind(0));
            drop(second);
            assert!(is_active());
            drop(first);
            assert!(!is_active());
            assert_eq!(status!(cuDevicePrimaryCtxRelease_v2(0)), CUDA_ERROR_INVALID_CONTEXT);
        });
    }

    fn a_created_context_is_pushed_and_destroying_it_pops_it() {
        let (primary, _turn) = &device();
        let created = get!(cuCtxCreate_v2(0, primary.device));
        assert_eq!(get!(cuCtxGetCurrent()), created);
        assert_eq!(get!(cuCtxGetDevice()), primary.device);
        let (stream, mut owner) = (Stream::new(), null_mut());
        ok!(cuStreamGetCtx(stream.0, &mut owner));
        assert_eq!(owner, created);
        drop(stream);
        ok!(cuCtxDestroy_v2(created));
        assert_eq!(get!(cuCtxGetCurrent()), primary.context);
    }

    fn a_context_is_not_its_own_peer() {
        let (primary, _turn) = &device();
        assert_eq!(get!(cuDeviceCanAccessPeer(primary.device, primary.device)), 0);
        assert_ne!(status!(cuCtxEnablePeerAccess(primary.context, 0)), CUDA_SUCCESS);
    }

    fn after_a_fault_all_work_fails_and_only_callbacks_run() {
        use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
        static TOLD: AtomicU32 = AtomicU32::new(0);
        unsafe extern "C" fn callback(_: CUstream, status: CUresult, _: *mut std::ffi::c_void) {
            TOLD.store(status as u32, SeqCst);
        }
        unsafe extern "C" fn function(_: *mut std::ffi::c_void) {
            std::process::abort();
        }
        passes_in_child(&[], || {
            let _primary = Primary::bind(0);
            let (module, stream) = (Module::new(), Stream::new());
            let give_up = module.function(c"give_up");
            let gate = stream.gate();
            ok!(cuLaunchKernel(give_up, 1, 1, 1, 1, 1, 1, 0, stream.0, null_mut(), null_mut()));
            ok!(cuLaunchHostFunc(stream.0, Some(function), null_mut()));
            ok!(cuStreamAddCallback(stream.0, Some(callback), null_mut(), 0));
            drop(gate);
            let error = status!(cuStreamSynchronize(stream.0));
            assert_ne!(error, CUDA_SUCCESS);
            assert_eq!(status!(cuMemAlloc_v2(&mut 0, 4)), error);
            assert_eq!(status!(cuCtxSynchronize()), error);
            assert!(crate::streams::eventually(|| TOLD.load(SeqCst) == error as u32));
        });
    }
);
