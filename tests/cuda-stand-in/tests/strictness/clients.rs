//! Callers that this project did not write.

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};

use crate::*;

with_driver!(
    fn nvidias_python_client_drives_it() {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/strictness/python_client.py");
        let output = std::process::Command::new("python3").arg(script).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        assert_eq!(String::from_utf8_lossy(&output.stdout), "CUDA stand-in 0 (not a GPU)\n");
    }

    fn cudarcs_safe_api_drives_it() {
        let _stand_in = StandIn::exclusive();
        let context = CudaContext::new(0).unwrap();
        let (first, second) = (context.new_stream().unwrap(), context.new_stream().unwrap());
        let add = context.load_module(PTX.into()).unwrap().load_function("add").unwrap();
        let input = first.clone_htod(&[1_u32, 2, 3]).unwrap();
        let mut output = second.alloc_zeros::<u32>(3).unwrap();
        let shape = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (3, 1, 1), shared_mem_bytes: 0 };
        let mut launch = second.launch_builder(&add);
        launch.arg(&mut output).arg(&input).arg(&1_u32).arg(&10_u32);
        // SAFETY: the arguments are the kernel's, and three threads fit three words.
        unsafe { launch.launch(shape) }.unwrap();
        assert_eq!(first.clone_dtoh(&output).unwrap(), [11, 12, 13]);
        context.synchronize().unwrap();
    }

    fn a_call_is_looked_up_by_name_and_version_and_an_older_driver_lacks_newer_ones() {
        let stand_in = StandIn::exclusive();
        // SAFETY: the symbols are only compared.
        let symbol = |name: &str| unsafe { *culib().get::<*mut std::ffi::c_void>(name).unwrap() };
        let look_up = |name: &std::ffi::CStr, version| {
            let mut function = null_mut();
            status!(cuGetProcAddress_v2(name.as_ptr(), &mut function, version, 0, null_mut()));
            function
        };
        assert_eq!(look_up(c"cuMemAlloc", 12000), symbol("cuMemAlloc_v2"));
        assert_eq!(look_up(c"cuCtxSynchronize", 12090), symbol("cuCtxSynchronize"));
        assert_eq!(look_up(c"cuCtxSynchronize", 13000), symbol("cuCtxSynchronize_v2"));
        assert!(
            look_up(c"cuMemAlloc", 2000).is_null() && look_up(c"cuLaunchHostFunc", 13020).is_null()
        );
        stand_in.set(Setting::Version(12000));
        assert!(look_up(c"cuCtxSynchronize", 13000).is_null());
    }
);
