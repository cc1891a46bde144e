//! `tenure devices`.

use std::fmt;

use serde::Serialize;
use tenure::{BackendKind, ByteSize, Capabilities, Device, DeviceInfo, Error};

use super::{Stop, output};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self) -> Result<(), Stop> {
        output::print_as(self.json, &Survey::take())
    }
}

/// What every backend has to offer, the most preferred first.
#[derive(Default, Serialize)]
pub(super) struct Survey {
    pub devices: Vec<DeviceInfo>,
    pub unavailable: Vec<Unavailable>,
}

#[derive(Serialize)]
pub(super) struct Unavailable {
    backend: BackendKind,
    reason: String,
}

impl Survey {
    pub fn take() -> Self {
        let mut survey = Self::default();
        for &backend in BackendKind::ALL {
            let reason = match Device::list(backend).wait() {
                Ok(devices) => {
                    survey.devices.extend(devices);
                    continue;
                }
                Err(Error::Unavailable { reason, .. }) => reason,
                Err(other) => other.to_string(),
            };
            survey.unavailable.push(Unavailable { backend, reason });
        }
        survey
    }
}

impl fmt::Display for Survey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let devices = self.devices.iter().map(describe);
        let unavailable = self.unavailable.iter().map(Unavailable::to_string);
        f.write_str(devices.chain(unavailable).collect::<Vec<_>>().join("\n").trim_end())
    }
}

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is unavailable: {}", self.backend, self.reason)
    }
}

fn describe(device: &DeviceInfo) -> String {
    let Capabilities { memory_kinds, limits, .. } = &device.capabilities;
    let kinds: Vec<_> = memory_kinds.iter().map(ToString::to_string).collect();
    let buffers = format!(
        "up to {}; {} storage bindings of up to {}",
        ByteSize(limits.buffer_bytes),
        limits.storage_bindings,
        ByteSize(limits.storage_binding_bytes),
    );
    let workgroups = format!(
        "up to {} invocations and {} of memory",
        limits.workgroup_invocations,
        ByteSize(limits.workgroup_bytes),
    );
    let rows = [
        ("driver", Some(device.driver.clone())),
        ("architecture", device.architecture.clone()),
        ("identity", device.identity.clone()),
        ("memory", device.memory_bytes.map(|bytes| ByteSize(bytes).to_string())),
        ("memory kinds", Some(kinds.join(", "))),
        ("features", Some(features(&device.capabilities))),
        ("buffers", Some(buffers)),
        ("workgroups", Some(workgroups)),
    ];
    let rows =
        rows.iter().filter_map(|(name, value)| Some(format!("  {name:14}{}\n", value.as_ref()?)));
    let software = if device.software { ", on the CPU" } else { "" };
    let DeviceInfo { backend, index, name, .. } = device;
    format!("{backend} {index}: {name}{software}\n{}", String::from_iter(rows))
}

fn features(capabilities: &Capabilities) -> String {
    let features = [
        (capabilities.wgsl, "WGSL"),
        (capabilities.f16, "f16"),
        (capabilities.subgroups, "subgroups"),
        (capabilities.f64, "f64"),
        (capabilities.int64, "64-bit integers"),
        (capabilities.float_atomics, "atomic<f32>"),
        (capabilities.immediates, "immediates"),
        (capabilities.timestamps, "timestamps"),
        (capabilities.concurrent_queues, "concurrent queues"),
    ];
    let present: Vec<_> = features.iter().filter(|(has, _)| *has).map(|(_, name)| *name).collect();
    if present.is_empty() { "none".into() } else { present.join(", ") }
}
