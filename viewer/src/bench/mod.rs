//! Tenure timed beside its peers, in one run and on one device.

mod cache;
mod cuda;
mod kernels;
mod model;
#[cfg(target_os = "linux")]
mod share;
mod wgpu;

use tenure::{BackendKind, Device};
use tenure_harness::{Outcome, Rounds, Row, listing::Entry};

const ROUNDS: Rounds = Rounds::exactly(9);

/// One comparison, which sets up, measures and cleans up.
#[derive(Clone, Copy)]
pub(crate) struct Benchmark {
    pub name: &'static str,
    run: fn(&Device) -> Outcome<Vec<Row>>,
}

impl Benchmark {
    pub fn measure(&self, device: &Device) -> Outcome<Vec<Entry>> {
        (self.run)(device)?.into_iter().map(|row| Ok(row.try_into()?)).collect()
    }
}

const SHARING: &[Benchmark] = &[
    #[cfg(target_os = "linux")]
    Benchmark { name: "share", run: share::run },
];

/// The benchmarks that `backend` has peers for.
pub(crate) fn benchmarks(backend: BackendKind) -> Vec<Benchmark> {
    let own = match backend {
        BackendKind::Wgpu => wgpu::BENCHMARKS,
        BackendKind::Cuda => cuda::BENCHMARKS,
        BackendKind::Host => kernels::BENCHMARKS,
        _ => &[],
    };
    // Elsewhere a frame is copied, which is a transfer's time and not a handover's.
    let shares_in_place = matches!(backend, BackendKind::Cuda | BackendKind::Host);
    [own, model::BENCHMARKS, if shares_in_place { SHARING } else { &[] }].concat()
}

/// The smallest launch that depends on the one before it.
const INCREMENT: &str = "
@group(0) @binding(0) var<storage, read_write> x: array<u32>;
@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) at: u32) { x[at] += 1; }";

const MIB: u64 = 1 << 20;
const LAUNCHES: u64 = 10_000;
const LAUNCHES_TO_A_GRAPH: u64 = 250;
const REPLAYED: &str = "The same, in replays of 250";

/// Bytes in which a piece that lands in the wrong place shows.
fn pattern(bytes: u64) -> Vec<u8> {
    let mut pattern = vec![0; bytes as usize];
    fastrand::Rng::with_seed(bytes).fill(&mut pattern);
    pattern
}

fn expect_bytes(got: &[u8], expected: &[u8]) -> Outcome {
    if got != expected {
        return Err("the bytes that arrived are not those that were sent".into());
    }
    Ok(())
}
