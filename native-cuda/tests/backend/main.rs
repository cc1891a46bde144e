//! The CUDA backend against the stand-in driver, which also fails any test that races or leaks.
//!
//! `tests/with-cuda cargo test -p tenure-cuda -- --include-ignored`
#![cfg(target_os = "linux")]
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks, reason = "they act as foreign code")]

/// Declares tests that have the stand-in to themselves.
macro_rules! promises {
    ($(fn $name:ident($stand_in:pat) $body:block)*) => {$(
        #[test]
        #[ignore = "run under tests/with-cuda"]
        fn $name() -> tenure::Result<()> {
            fn promise($stand_in: &tenure_cuda_controls::StandIn) -> tenure::Result<()> {
                $body;
                Ok(())
            }
            promise(&tenure_cuda_controls::StandIn::exclusive())
        }
    )*};
}

/// Calls the driver directly, and expects success.
macro_rules! raw {
    ($name:ident($($argument:expr),*)) => {
        unsafe { tenure::cuda::cudarc::driver::sys::$name($($argument),*) }.result().unwrap()
    };
}

/// The same for a call that answers through its first parameter.
macro_rules! get {
    ($name:ident($($argument:expr),*)) => {{
        let mut answer = std::mem::MaybeUninit::uninit();
        raw!($name(answer.as_mut_ptr() $(, $argument)*));
        unsafe { answer.assume_init() }
    }};
}

mod calls;
mod drawing;
mod exports;
mod failures;
mod headers;
mod interop;
mod kernels;
mod loans;
mod machines;
mod memory;
mod nvidia;
mod order;
mod sharing;
mod support;
mod variants;
