//! PTX and CUBINs from the real NVRTC.

use std::ffi::{CStr, c_char};

use crate::*;

const SOURCE: &CStr = cr#"
extern "C" __global__ void add(unsigned *to, const unsigned *from, unsigned stride, unsigned n) {
    unsigned i = (blockIdx.x * blockDim.x + threadIdx.x) * stride;
    to[i] = from[i] + n;
}"#;

/// `product` is "PTX" or "CUBIN".
fn compile(product: &str, options: &[&CStr]) -> Vec<u8> {
    let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    // SAFETY: the signatures are those of nvrtc.h, and each pointer is to a live value.
    unsafe {
        let open = |name: &str| libloading::Library::new(name);
        let nvrtc = open("libnvrtc.so.13").or_else(|_| open("libnvrtc.so.12")).unwrap();
        let nvrtc = std::mem::ManuallyDrop::new(nvrtc);
        macro_rules! call {
            ($name:expr, $($argument:expr => $type:ty),*) => {
                let function = nvrtc.get::<unsafe extern "C" fn($($type),*) -> i32>($name).unwrap();
                assert_eq!(function($($argument),*), 0, "{}", $name);
            };
        }
        let (mut program, mut size) = (0, 0);
        call!("nvrtcCreateProgram", &mut program => *mut usize, SOURCE.as_ptr() => *const c_char,
            0 => usize, 0 => i32, 0 => usize, 0 => usize);
        call!("nvrtcCompileProgram", program => usize, options.len() as i32 => i32,
            options.as_ptr() => *const *const c_char);
        call!(&format!("nvrtcGet{product}Size"), program => usize, &mut size => *mut usize);
        let mut image = vec![0; size];
        call!(&format!("nvrtcGet{product}"), program => usize, image.as_mut_ptr() => *mut u8);
        call!("nvrtcDestroyProgram", &mut program => *mut usize);
        image
    }
}

with_driver!(
    fn ptx_and_cubins_from_nvrtc_run() {
        let _stand_in = StandIn::exclusive();
        let _primary = Primary::bind(0);
        for product in ["PTX", "CUBIN"] {
            let module = Module::load(&compile(product, &[c"-arch=sm_75", c"-lineinfo"])).unwrap();
            let (memory, stream) = (Memory::new(3), Stream::new());
            stream.fill(memory.0, 4, 3);
            module.increment(&stream, memory.0, memory.0, 2, 2);
            assert_eq!(stream.read(memory.0, 3), [5, 4, 5]);
        }
    }

    fn code_for_a_newer_device_is_refused() {
        let _stand_in = StandIn::exclusive();
        let _primary = Primary::bind(0);
        for architecture in [c"-arch=sm_80", c"-arch=sm_120"] {
            let error =
                |product| Module::load(&compile(product, &[architecture, c"-lineinfo"])).err();
            assert_eq!(error("CUBIN"), Some(CUDA_ERROR_NO_BINARY_FOR_GPU));
            assert_eq!(error("PTX"), Some(CUDA_ERROR_INVALID_PTX));
        }
    }

    fn an_older_driver_takes_cubins_of_its_major_version_and_no_newer_ptx() {
        let stand_in = StandIn::exclusive();
        let _primary = Primary::bind(0);
        let [ptx, cubin] =
            ["PTX", "CUBIN"].map(|kind| compile(kind, &[c"-arch=sm_75", c"-lineinfo"]));
        let major = if String::from_utf8_lossy(&ptx).contains(".version 9.") { 13 } else { 12 };
        stand_in.set(Setting::Version(major * 1000));
        assert_eq!(Module::load(&ptx).err(), Some(CUDA_ERROR_UNSUPPORTED_PTX_VERSION));
        assert_eq!(Module::load(&cubin).err(), None);
        stand_in.set(Setting::Version(major * 1000 - 920));
        assert_eq!(Module::load(&cubin).err(), Some(CUDA_ERROR_INVALID_IMAGE));
    }

    fn a_cubin_without_line_information_is_beyond_the_stand_in() {
        let stand_in = StandIn::exclusive();
        let cubin = compile("CUBIN", &[c"-arch=sm_75"]);
        drop(stand_in);
        assert_eq!(offences(|_| assert!(Module::load(&cubin).is_err())), [Offence::Unsupported]);
    }

    fn the_error_log_says_why_a_module_was_refused() {
        use CUjit_option::*;
        let _stand_in = StandIn::exclusive();
        let _primary = Primary::bind(0);
        let (image, mut log) = (PTX.replace("trap;", "levitate;") + "\0", [0_u8; 200]);
        let mut options = [CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_ERROR_LOG_BUFFER];
        let mut values = [std::ptr::without_provenance_mut(log.len()), log.as_mut_ptr().cast()];
        let (image, options) = (image.as_ptr().cast(), options.as_mut_ptr());
        let outcome =
            status!(cuModuleLoadDataEx(&mut null_mut(), image, 2, options, values.as_mut_ptr()));
        assert_eq!(outcome, CUDA_ERROR_INVALID_PTX);
        assert!(String::from_utf8_lossy(&log[..values[0].addr()]).contains("levitate"));
    }
);
