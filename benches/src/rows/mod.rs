//! The groups of rows.

mod allocate;
mod cuda;
mod footprint;
mod launch;
mod transfer;

use tenure::{BackendKind, Device, DeviceOptions};
use tenure_harness::{Outcome, Row};

use crate::Settings;

pub type Group = (&'static str, fn(&Settings) -> Outcome<Vec<Row>>);

pub const GROUPS: &[Group] = &[
    ("allocate-wgpu", allocate::on_wgpu),
    ("allocate-segments", allocate::in_segments),
    ("million", allocate::among_a_million),
    ("threads", allocate::on_two_threads),
    ("launches", launch::chains),
    ("temporaries", launch::temporaries),
    ("writes", transfer::small_writes),
    ("transfers", transfer::large),
    ("round-trip", transfer::round_trip),
    ("heap", launch::heap),
    ("cuda-calls", cuda::calls),
    ("footprint-cuda", footprint::on_cuda),
    ("footprint-wgpu", footprint::on_wgpu),
    ("footprint-segments", footprint::in_segments),
];

/// How much slower a unit of work may be when there is ten times as much of it.
const TENFOLD_SLACK: f64 = 1.25;

fn open(backend: BackendKind) -> Outcome<Device> {
    Ok(Device::open(&DeviceOptions::new().backend(backend)).wait()?)
}
