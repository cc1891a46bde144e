//! Tenure's wgpu backend: Vulkan, Metal, DirectX 12 and WebGPU.
//!
//! Internal to Tenure, with no promise of compatibility: use the `tenure` crate.
//!
//! WebGPU has one queue, so all of a device's Tenure queues share one stream and one timeline.
//! Nothing here waits for the GPU, except closing the device natively.

mod adapter;
mod batch;
mod bind_groups;
mod bindings;
mod bytes;
mod census;
mod completion;
mod destroyer;
mod device;
mod drawing;
mod handles;
mod indirect;
mod interop;
mod kernel;
mod memory;
mod pace;
mod packing;
mod plan;
mod queries;
mod shader;
mod stream;
mod submitter;
mod texture;
#[cfg(any(windows, target_os = "linux", target_os = "android"))]
mod trial;
mod upload;
#[cfg(any(windows, target_os = "linux", target_os = "android"))]
mod vulkan;
mod writes;

pub use adapter::{devices, open};
pub use drawing::{KeepLease, request_device};
#[cfg(target_os = "linux")]
pub use drawing::{exporter, uuid_of_exporter};
pub use interop::{DeviceExt, LeaseExt, adopt};
pub use texture::{QueueExt, TextureRegion};
/// The wgpu that this backend is built on.
pub use wgpu;
