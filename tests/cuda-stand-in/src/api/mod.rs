//! The driver's entry points, grouped as `cuda.h` groups them.
#![allow(non_snake_case, clippy::too_many_arguments, reason = "cuda.h decides both")]

/// Exports each function with the C ABI, behind the driver's gate, and lists it in `ENTRIES`.
/// `since` is the version in the name of its type in `cudaTypedefs.h`.
macro_rules! entry_points {
    ($(
        #[since($since:literal)]
        fn $symbol:ident($driver:tt: &mut Locked $(, $argument:ident: $type:ty)* $(,)?) -> Status
        $body:block
    )*) => {
        $(
            #[allow(unsafe_code)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $symbol($($argument: $type),*) -> CUresult {
                crate::driver::enter(&$symbol::ENTRY, |$driver: &mut Locked| $body)
            }

            mod $symbol {
                #[allow(unused_imports)]
                use super::*;

                pub static ENTRY: crate::api::Entry = crate::api::Entry {
                    symbol: stringify!($symbol),
                    name: crate::api::without_version(stringify!($symbol)),
                    since: $since,
                    address: || super::$symbol as *const () as usize,
                    #[cfg(test)]
                    parameters: || vec![$(<$type as CType>::c_name()),*],
                };
            }
        )*

        pub static ENTRIES: &[&crate::api::Entry] = &[$(&$symbol::ENTRY),*];
    };
}

mod allocate;
mod context;
mod copy;
mod device;
mod event;
mod export;
mod external;
mod graph;
mod host_memory;
mod init;
mod ipc;
mod launch;
mod library;
mod memset;
mod module;
mod pointer;
mod pool;
mod stream;
mod vmm;

pub use event::Event;
pub use external::{ExternalMemory, ExternalSemaphore};
pub use graph::Graph;
pub use module::{Function, Module};

use crate::abi::{CUresult, Status};

pub struct Entry {
    pub symbol: &'static str,
    /// The name in the documentation.
    pub name: &'static str,
    pub since: i32,
    pub address: fn() -> usize,
    #[cfg(test)]
    pub parameters: fn() -> Vec<String>,
}

/// Newer forms of calls that the stand-in has only in an older form, which must not stand for them.
pub const NEWER_FORMS: &[(&str, i32)] =
    &[("cuLaunchHostFunc", 13010), ("cuStreamGetCtx", 12050), ("cuStreamGetCaptureInfo", 12030)];

pub fn entries() -> impl Iterator<Item = &'static Entry> {
    let groups = [
        allocate::ENTRIES,
        context::ENTRIES,
        copy::ENTRIES,
        device::ENTRIES,
        event::ENTRIES,
        export::ENTRIES,
        external::ENTRIES,
        graph::ENTRIES,
        host_memory::ENTRIES,
        init::ENTRIES,
        ipc::ENTRIES,
        launch::ENTRIES,
        library::ENTRIES,
        memset::ENTRIES,
        module::ENTRIES,
        pointer::ENTRIES,
        pool::ENTRIES,
        stream::ENTRIES,
        vmm::ENTRIES,
    ];
    groups.into_iter().flatten().copied()
}

impl Entry {
    /// Calls that only look something up are neither counted nor made to fail.
    pub fn is_lookup(&self) -> bool {
        self.name.starts_with("cuGet")
    }

    pub fn works_uninitialised(&self) -> bool {
        self.is_lookup() || matches!(self.name, "cuInit" | "cuDriverGetVersion")
    }

    pub fn is_release(&self) -> bool {
        let verbs = ["Free", "Destroy", "Release", "Unmap", "Unload", "Unregister", "Close"];
        verbs.iter().any(|verb| self.name.contains(verb))
    }
}

const fn without_version(symbol: &'static str) -> &'static str {
    match symbol.as_bytes() {
        [name @ .., b'_', b'v', _] => symbol.split_at(name.len()).0,
        _ => symbol,
    }
}

/// `CUDA_ERROR_INVALID_VALUE` unless the condition holds.
fn require(condition: bool) -> Status {
    if condition { Ok(()) } else { Err(CUresult::INVALID_VALUE) }
}
