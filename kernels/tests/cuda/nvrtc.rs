//! NVIDIA's compiler, as `tests/with-cuda` provides it.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use libloading::Library;

type Program = *mut c_void;

static NVRTC: LazyLock<Library> = LazyLock::new(|| {
    // SAFETY: NVRTC's initialisers have no preconditions.
    let open = |name| unsafe { Library::new(name) };
    open("libnvrtc.so.13").or_else(|_| open("libnvrtc.so.12")).expect("run under tests/with-cuda")
});

/// Calls a function of NVRTC, given the type of each argument, and gives whether it succeeded.
macro_rules! call {
    ($name:expr $(, $argument:expr => $ty:ty)*) => {
        // SAFETY: the types are those of nvrtc.h, and each buffer has the size that NVRTC asked for.
        unsafe {
            let function = NVRTC.get::<unsafe extern "C" fn($($ty),*) -> c_int>($name.as_bytes());
            function.unwrap()($($argument),*) == 0
        }
    };
}

pub struct Compiled {
    pub ptx: String,
    /// Empty for a `compute_` architecture.
    pub cubin: Vec<u8>,
}

/// In ascending order: 75 stands for sm_75.
pub fn architectures() -> Vec<c_int> {
    let mut count = 0;
    assert!(call!("nvrtcGetNumSupportedArchs", &mut count => *mut c_int));
    let mut all = vec![0; count as usize];
    assert!(call!("nvrtcGetSupportedArchs", all.as_mut_ptr() => *mut c_int));
    all
}

/// Panics with the log and the source if the source does not compile.
pub fn compile(source: &str, architecture: &str) -> Compiled {
    let text = CString::new(source).unwrap();
    let option = CString::new(format!("-arch={architecture}")).unwrap();
    let mut program: Program = null_mut();
    assert!(call!(
        "nvrtcCreateProgram",
        &mut program => *mut Program,
        text.as_ptr() => *const c_char,
        null() => *const c_char,
        0 => c_int,
        null() => *const *const c_char,
        null() => *const *const c_char
    ));
    let options = [option.as_ptr()];
    let compiled = call!(
        "nvrtcCompileProgram",
        program => Program,
        1 => c_int,
        options.as_ptr() => *const *const c_char
    );
    assert!(compiled, "for {architecture}:\n{}\n{source}", output_text(program, "ProgramLog"));
    let result = Compiled { ptx: output_text(program, "PTX"), cubin: output(program, "CUBIN") };
    assert!(call!("nvrtcDestroyProgram", &mut program => *mut Program));
    result
}

fn output(program: Program, what: &str) -> Vec<u8> {
    let mut size = 0;
    assert!(call!(format!("nvrtcGet{what}Size"), program => Program, &mut size => *mut usize));
    let mut bytes = vec![0; size];
    assert!(
        size == 0
            || call!(format!("nvrtcGet{what}"), program => Program, bytes.as_mut_ptr() => *mut u8)
    );
    bytes
}

fn output_text(program: Program, what: &str) -> String {
    String::from_utf8_lossy(&output(program, what)).trim_end_matches('\0').to_owned()
}
