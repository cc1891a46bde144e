//! Machines that lack something, or have an older one.

use std::{env, fs};

use tenure::{BackendKind, Device, Error, KernelSource};
use tenure_cuda_controls::{Failure, Setting};

use crate::{
    kernels::{ptx_of, with_ptx},
    support::*,
};

const WITH_CUDA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/with-cuda");

fn has_loaded(library: &str) -> bool {
    fs::read_to_string("/proc/self/maps").unwrap().contains(library)
}

fn automatic_backend() -> BackendKind {
    Device::auto().wait().unwrap().info().backend
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn with_no_driver_the_program_falls_back_and_says_why() {
    if role().is_none() {
        return in_child("bare", &[], &[("LD_LIBRARY_PATH", "")]);
    }
    // On a machine with a real driver, that one is found instead.
    match open() {
        Ok((device, _)) => assert!(!device.info().name.contains("stand-in")),
        Err(error) => {
            mentions(error, &["libcuda.so.1", "install"]);
            assert_ne!(automatic_backend(), BackendKind::Cuda);
        }
    }
}

promises! {
    fn cuda_comes_first_and_lists_its_devices_without_a_context(stand_in) {
        let [first, second] = &Device::list(BackendKind::Cuda).wait()?[..] else { panic!() };
        assert_eq!(stand_in.calls().of("cuDevicePrimaryCtxRetain"), 0);
        assert!(first.identity != second.identity && first.identity.as_ref().unwrap().len() == 40);
        assert_eq!(first.architecture.as_deref(), Some("sm_75"));
        assert_eq!(Device::auto().wait()?.info(), first);
        mentions(open_with(&options().index(2)).unwrap_err(), &["0 to 1, not 2"]);
    }

    fn a_stub_no_device_or_an_ancient_driver_is_passed_over_with_the_reason(stand_in) {
        for (setting, why) in [
            (Setting::Stub(true), &["stub"][..]),
            (Setting::Devices(0), &["no device"]),
            (Setting::Version(11080), &["11.8", "12.0"]),
        ] {
            stand_in.reset();
            stand_in.set(setting);
            mentions(open().unwrap_err(), why);
            assert_ne!(automatic_backend(), BackendKind::Cuda);
        }
    }

    fn a_driver_older_than_nvrtc_works_or_both_versions_are_named(stand_in) {
        let Some(role) = role() else {
            in_child("13", &[], &[]);
            in_child("12", &[WITH_CUDA, "--nvrtc-only", "--nvrtc", "12"], &[("TENURE_CACHE", "off")]);
            return Ok(());
        };
        stand_in.set(Setting::Version(if role == "12" { 12000 } else { 13000 }));
        let (device, queue) = open()?;
        check_adder(&queue, &adder(&device)?)?;
        stand_in.fail(Failure::nth(1).of("cuLibraryLoadData").with_error(209));
        let versions = if role == "12" { ["NVRTC 12.9", "CUDA 12.0"] } else { ["NVRTC 13.5", "CUDA 13.0"] };
        mentions(adder(&device).unwrap_err(), &versions);
        assert!(has_loaded(&format!("libnvrtc.so.{role}")));
    }

    fn nvrtc_is_taken_from_the_path_given_and_not_if_its_major_version_is_too_new(stand_in) {
        if role().is_none() {
            let folders = env::var("LD_LIBRARY_PATH").unwrap();
            let folder = |file| folders.split(':').find(|it| fs::exists(format!("{it}/{file}")).unwrap()).unwrap();
            let variables = [
                ("LD_LIBRARY_PATH", folder("libcuda.so.1")),
                ("TENURE_NVRTC", &format!("{}/libnvrtc.so.13", folder("libnvrtc.so.13"))),
                ("TENURE_CACHE", "off"),
            ];
            in_child("chosen", &[], &variables);
            return Ok(());
        }
        let (device, queue) = open()?;
        check_adder(&queue, &adder(&device)?)?;
        drop((device, queue));
        stand_in.set(Setting::Version(12040));
        let (device, _) = open()?;
        assert!(!device.info().capabilities.wgsl);
        mentions(adder(&device).unwrap_err(), &["NVRTC 13", "CUDA 12.4", "nvidia-cuda-nvrtc-cu12"]);
    }

    fn without_nvrtc_ptx_made_ahead_runs_and_auto_looks_elsewhere(_) {
        if role().is_none() {
            let empty = tempfile::tempdir().unwrap();
            in_child("none", &[], &[("TENURE_NVRTC", empty.path().to_str().unwrap()), ("PTX", &ptx_of(ADD))]);
            return Ok(());
        }
        assert_ne!(automatic_backend(), BackendKind::Cuda);
        let ((device, queue), ptx) = (open()?, env::var("PTX").unwrap());
        assert!(!device.info().capabilities.wgsl);
        let refusal = adder(&device).unwrap_err();
        assert!(matches!(refusal, Error::Unsupported { .. }));
        mentions(refusal, &["NVRTC"]);
        let kernel = device.kernel(with_ptx(ADD, &ptx))?;
        check_adder(&queue, &kernel)?;
        let empty = queue.zeros::<u32>(0)?;
        let launch = queue.launch(&kernel).bind(&empty).value(1u32).workgroups([1; 3]);
        mentions(launch.submit().unwrap_err(), &["empty bindings", "NVRTC"]);
        mentions(device.kernel(with_ptx(&ADD.replace("+=", "*="), &ptx)).unwrap_err(), &["other WGSL"]);
        let triples = queue.zeros::<[u8; 3]>(2)?;
        queue.fill(&triples, [1, 2, 3])?;
        assert_eq!(queue.read(&triples).wait()?, [[1, 2, 3]; 2]);
        assert!(!has_loaded("libnvrtc"));
    }

    fn a_cached_kernel_never_loads_nvrtc_and_a_bad_cache_is_harmless(_) {
        if let Some(role) = role() {
            let (device, queue) = open()?;
            check_adder(&queue, &device.kernel(KernelSource::wgsl(ADD))?)?;
            assert_eq!(has_loaded("libnvrtc"), role == "miss");
            return Ok(());
        }
        let root = tempfile::tempdir().unwrap();
        let run = |role, cache: &std::path::Path| in_child(role, &[], &[("TENURE_CACHE", cache.to_str().unwrap())]);
        run("miss", root.path());
        run("hit", root.path());
        let file = fs::read_dir(root.path().join("cuda")).unwrap().next().unwrap().unwrap().path();
        fs::write(&file, &fs::read(&file).unwrap()[..100]).unwrap();
        run("miss", root.path());
        run("hit", root.path());
        // No folder can be made under a file.
        run("miss", &file);
    }
}
