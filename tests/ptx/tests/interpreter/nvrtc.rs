//! The real NVRTC, from the library path that `tests/with-cuda` sets.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use libloading::Library;
use tenure_ptx::{Module, ptx_in_cubin};

type Program = *mut c_void;
type Text = *const c_char;
type Create =
    unsafe extern "C" fn(*mut Program, Text, Text, c_int, *const Text, *const Text) -> c_int;
type Compile = unsafe extern "C" fn(Program, c_int, *const Text) -> c_int;
type Get<T> = unsafe extern "C" fn(Program, *mut T) -> c_int;
type Destroy = unsafe extern "C" fn(*mut Program) -> c_int;

static NVRTC: LazyLock<Library> = LazyLock::new(|| {
    // SAFETY: NVIDIA's library asks nothing of those who load it.
    let open = |name| unsafe { Library::new(name) };
    open("libnvrtc.so.13").or_else(|_| open("libnvrtc.so.12")).expect("run under tests/with-cuda")
});

/// `output` is `PTX` or `CUBIN`.
fn compile(source: &str, options: &[&str], output: &str) -> Vec<u8> {
    let include =
        format!("-I{}", std::env::var("CUDA_INCLUDE").expect("run under tests/with-cuda"));
    // The cache would call the driver.
    let options = options.iter().copied().chain(["--no-cache", "--std=c++17", &include]);
    let options = Vec::from_iter(options.map(|option| CString::new(option).unwrap()));
    let options = Vec::from_iter(options.iter().map(|option| option.as_ptr()));
    let source = CString::new(source).unwrap();
    // SAFETY: the signatures are those of nvrtc.h, each string outlives the call that reads it, and
    // each buffer has the size that NVRTC asked for.
    unsafe {
        let mut program = null_mut();
        let create = NVRTC.get::<Create>(b"nvrtcCreateProgram").unwrap();
        assert_eq!(
            create(&mut program, source.as_ptr(), c"test.cu".as_ptr(), 0, null(), null()),
            0
        );
        let compile = NVRTC.get::<Compile>(b"nvrtcCompileProgram").unwrap();
        let status = compile(program, options.len() as c_int, options.as_ptr());
        let get = |what: &str| {
            let mut size = 0;
            let measure =
                NVRTC.get::<Get<usize>>(format!("nvrtcGet{what}Size").as_bytes()).unwrap();
            assert_eq!(measure(program, &mut size), 0);
            let mut bytes = vec![0; size];
            let fill = NVRTC.get::<Get<u8>>(format!("nvrtcGet{what}").as_bytes()).unwrap();
            assert_eq!(fill(program, bytes.as_mut_ptr()), 0);
            bytes
        };
        assert_eq!(status, 0, "{}", String::from_utf8_lossy(&get("ProgramLog")));
        let bytes = get(output);
        NVRTC.get::<Destroy>(b"nvrtcDestroyProgram").unwrap()(&mut program);
        bytes
    }
}

fn parse(ptx: &str) -> Module {
    Module::parse(ptx).unwrap_or_else(|error| {
        panic!("{error}\n{}", ptx.lines().nth(error.line as usize - 1).unwrap_or_default())
    })
}

pub fn through_ptx(source: &str, options: &[&str]) -> Module {
    let options = [options, &["-arch=compute_75"]].concat();
    parse(str::from_utf8(&compile(source, &options, "PTX")).unwrap())
}

pub fn cubin(source: &str, options: &[&str]) -> Vec<u8> {
    compile(source, &[options, &["-arch=sm_75"]].concat(), "CUBIN")
}

pub fn through_cubin(source: &str, options: &[&str]) -> Module {
    parse(
        &ptx_in_cubin(&cubin(source, &[options, &["-lineinfo"]].concat()))
            .expect("the CUBIN carries its PTX"),
    )
}
