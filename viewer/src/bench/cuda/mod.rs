//! The CUDA backend beside the driver's own calls and cudarc's safe API, in the same context.

mod allocate;
#[cfg(target_os = "linux")]
mod drawing;
mod launch;
mod loops;
mod raw;
mod transfer;

use super::Benchmark;

pub(super) const BENCHMARKS: &[Benchmark] = &[
    Benchmark { name: "allocate", run: allocate::warm },
    Benchmark { name: "mapping", run: allocate::cold },
    Benchmark { name: "launch", run: launch::chain },
    Benchmark { name: "fence", run: launch::fence },
    Benchmark { name: "transfer", run: transfer::run },
    #[cfg(target_os = "linux")]
    Benchmark { name: "hand-over", run: drawing::run },
    Benchmark { name: "loops", run: loops::run },
    Benchmark { name: "cache", run: super::cache::run },
];
