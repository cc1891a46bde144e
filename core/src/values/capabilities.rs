//! What a device is, and what it can do.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::units::{KIB, MIB};
#[cfg(doc)]
use crate::Error;

/// The ways in which Tenure reaches a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum BackendKind {
    /// NVIDIA's driver.
    Cuda,
    /// Vulkan, Metal, DirectX 12 or WebGPU, through wgpu.
    Wgpu,
    /// An OpenCL driver.
    OpenCl,
    /// Worker threads and ordinary memory.
    Host,
}

impl BackendKind {
    /// Every backend, the most preferred first.
    pub const ALL: &[Self] = &[Self::Cuda, Self::Wgpu, Self::OpenCl, Self::Host];

    /// The name that `TENURE_BACKEND` and `--backend` take.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Wgpu => "wgpu",
            Self::OpenCl => "opencl",
            Self::Host => "host",
        }
    }
}

impl fmt::Display for BackendKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Where a buffer's bytes live.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MemoryKind {
    /// The device's own memory.
    #[default]
    Device,
    /// Page-locked host memory that the device can reach.
    Pinned,
    /// Device memory that the host can write.
    Mapped,
    /// Memory that moves between the host and the device on demand.
    Unified,
    /// Device memory that another process can map. Each buffer has memory of its own, which no later
    /// buffer gets. See [`Queue::shareable`](crate::Queue::shareable).
    Shareable,
    /// Device memory that the application's wgpu device can use in place. See
    /// [`Queue::drawable`](crate::Queue::drawable).
    Drawable,
}

impl MemoryKind {
    pub(crate) const ALL: [Self; 6] =
        [Self::Device, Self::Pinned, Self::Mapped, Self::Unified, Self::Shareable, Self::Drawable];
}

impl fmt::Display for MemoryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Device => "device",
            Self::Pinned => "pinned",
            Self::Mapped => "mapped",
            Self::Unified => "unified",
            Self::Shareable => "shareable",
            Self::Drawable => "drawable",
        })
    }
}

/// Where [`Queue::prefetch`](crate::Queue::prefetch) moves unified memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Side {
    /// To the queue's device.
    Device,
    /// To the host.
    Host,
}

/// A device's name and abilities.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The backend that reaches it.
    pub backend: BackendKind,
    /// Its place among that backend's devices, for [`DeviceOptions::index`](crate::DeviceOptions::index).
    pub index: usize,
    /// Its name, as the driver gives it.
    pub name: String,
    /// The driver and its version.
    pub driver: String,
    /// What tells it from other devices across processes: a UUID or a bus address.
    pub identity: Option<String>,
    /// Its architecture, such as `sm_90`.
    pub architecture: Option<String>,
    /// The size of its memory, where the driver tells.
    pub memory_bytes: Option<u64>,
    /// Whether the CPU does its work.
    pub software: bool,
    /// What it can do.
    pub capabilities: Capabilities,
}

impl DeviceInfo {
    /// A hardware device that can do what WebGPU guarantees, for a backend to fill in.
    #[doc(hidden)]
    pub fn new(backend: BackendKind, index: usize, name: String, driver: String) -> Self {
        Self {
            backend,
            index,
            name,
            driver,
            identity: None,
            architecture: None,
            memory_bytes: None,
            software: false,
            capabilities: Capabilities {
                memory_kinds: vec![MemoryKind::Device],
                host_visible_kinds: Vec::new(),
                wraps_host_memory: false,
                concurrent_queues: false,
                wgsl: true,
                f16: false,
                subgroups: false,
                f64: false,
                int64: false,
                float_atomics: false,
                immediates: false,
                timestamps: false,
                limits: Limits::PORTABLE,
            },
        }
    }
}

/// What a device can do. Asking for more is a typed error.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Capabilities {
    /// The kinds of memory that it has.
    pub memory_kinds: Vec<MemoryKind>,
    /// Those that the host [maps](crate::Queue::map) in place.
    pub host_visible_kinds: Vec<MemoryKind>,
    /// Whether it can [use host memory in place](crate::Device::wrap).
    pub wraps_host_memory: bool,
    /// Whether its queues run side by side. If not, they share one timeline.
    pub concurrent_queues: bool,
    /// Whether it can compile WGSL.
    pub wgsl: bool,
    /// Whether kernels can compute with `f16`. Every device can store and move it.
    pub f16: bool,
    /// Whether kernels can use subgroup operations.
    pub subgroups: bool,
    /// Whether kernels can compute with `f64`.
    pub f64: bool,
    /// Whether kernels can compute with `i64` and `u64`.
    pub int64: bool,
    /// Whether kernels can add to an `atomic<f32>` in a buffer.
    pub float_atomics: bool,
    /// Whether kernels can declare a `var<immediate>`, of up to [`Limits::immediate_bytes`].
    pub immediates: bool,
    /// Whether it can tell when its work starts and ends, for a [`Timer`](crate::Timer) and for
    /// [`DeviceOptions::timing`](crate::DeviceOptions::timing).
    pub timestamps: bool,
    /// Its sizes and counts.
    pub limits: Limits,
}

/// The most that a device takes. Going over is [`Error::TooLarge`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes in one buffer.
    pub buffer_bytes: u64,
    /// Bytes in one storage binding.
    pub storage_binding_bytes: u64,
    /// Bytes in one uniform binding.
    pub uniform_binding_bytes: u64,
    /// Storage bindings in one kernel.
    pub storage_bindings: u32,
    /// Uniform bindings in one kernel.
    pub uniform_bindings: u32,
    /// Bind groups: each `@group` is below this.
    pub bind_groups: u32,
    /// Slots in a bind group: each `@binding` is below this.
    pub binding_slots: u32,
    /// Workgroups in one launch, by dimension.
    pub workgroups: [u32; 3],
    /// A workgroup's size, by dimension.
    pub workgroup_size: [u32; 3],
    /// Invocations in one workgroup.
    pub workgroup_invocations: u32,
    /// Bytes of workgroup memory.
    pub workgroup_bytes: u64,
    /// Bytes in a kernel's `var<immediate>`, which counts as a uniform binding too.
    pub immediate_bytes: u64,
}

impl Limits {
    /// WebGPU's defaults, which every browser grants.
    pub const PORTABLE: Self = Self {
        buffer_bytes: 256 * MIB,
        storage_binding_bytes: 128 * MIB,
        uniform_binding_bytes: 64 * KIB,
        storage_bindings: 8,
        uniform_bindings: 12,
        bind_groups: 4,
        binding_slots: 1000,
        workgroups: [65_535; 3],
        workgroup_size: [256, 256, 64],
        workgroup_invocations: 256,
        workgroup_bytes: 16 * KIB,
        immediate_bytes: 0,
    };

    /// The smaller of each limit.
    pub(crate) fn least(&self, other: &Self) -> Self {
        let least = |a: [u32; 3], b: [u32; 3]| std::array::from_fn(|axis| a[axis].min(b[axis]));
        Self {
            buffer_bytes: self.buffer_bytes.min(other.buffer_bytes),
            storage_binding_bytes: self.storage_binding_bytes.min(other.storage_binding_bytes),
            uniform_binding_bytes: self.uniform_binding_bytes.min(other.uniform_binding_bytes),
            storage_bindings: self.storage_bindings.min(other.storage_bindings),
            uniform_bindings: self.uniform_bindings.min(other.uniform_bindings),
            bind_groups: self.bind_groups.min(other.bind_groups),
            binding_slots: self.binding_slots.min(other.binding_slots),
            workgroups: least(self.workgroups, other.workgroups),
            workgroup_size: least(self.workgroup_size, other.workgroup_size),
            workgroup_invocations: self.workgroup_invocations.min(other.workgroup_invocations),
            workgroup_bytes: self.workgroup_bytes.min(other.workgroup_bytes),
            immediate_bytes: self.immediate_bytes.min(other.immediate_bytes),
        }
    }
}
