//! Finding adapters, and opening one.

use std::sync::LazyLock;

use tenure_core::{
    BackendKind, Device, DeviceInfo, DeviceOptions, Limits, Pending, Result,
    backend::{Argument, Rules, exit},
    extension,
};
use wgpu::{DeviceType, Features};

use crate::{device::Gpu, packing::Packing};

/// Enough to make a submission's cost vanish, and few enough to keep the GPU busy meanwhile.
const BATCH_SIZE: u32 = 256;

/// Those that are capabilities of Tenure's.
const WANTED: Features = Features::SHADER_F16
    .union(Features::SUBGROUP)
    .union(Features::SHADER_F64)
    .union(Features::SHADER_INT64)
    .union(Features::SHADER_FLOAT32_ATOMIC)
    .union(Features::IMMEDIATES)
    .union(Features::TIMESTAMP_QUERY);

const NO_ADAPTER: &str = if cfg!(target_family = "wasm") {
    "this browser offers no WebGPU; use one that does, and serve the page from localhost or over HTTPS"
} else {
    "no adapter runs compute shaders; install a Vulkan, Metal or DirectX 12 driver \
     (on Debian, mesa-vulkan-drivers has one for the CPU)"
};

// One for the process: loading and unloading drivers is slow, and some do not survive it.
static INSTANCE: LazyLock<wgpu::Instance> = LazyLock::new(|| {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    descriptor.backends = wgpu::Backends::PRIMARY;
    descriptor = descriptor.with_env();
    // Without it, counts over the limit would reach the driver.
    descriptor.flags |= wgpu::InstanceFlags::VALIDATION_INDIRECT_CALL;
    wgpu::Instance::new(descriptor)
});

/// The adapters that can run compute shaders, best first.
///
/// # Errors
/// The result is [`Error::Unavailable`](tenure_core::Error::Unavailable) if there is none.
pub fn devices() -> Pending<Vec<DeviceInfo>> {
    extension::pending(async {
        let adapters = adapters().await?;
        Ok(adapters.iter().enumerate().map(describe_adapter).collect())
    })
}

/// Opens the best adapter, or the one that `options` names.
///
/// # Errors
/// The result is [`Error::Unavailable`](tenure_core::Error::Unavailable), with the reason.
pub fn open(options: &DeviceOptions) -> Pending<Device> {
    let options = options.clone();
    extension::pending(async move {
        let _inside = exit::enter();
        let (adapters, index) = (adapters().await?, options.index.unwrap_or(0));
        let adapter = adapters.get(index).ok_or_else(|| {
            unavailable(format!("it has devices 0 to {}, not {index}", adapters.len() - 1))
        })?;
        let (required_limits, required_features) = if options.portable {
            let limits = wgpu::Limits::default().or_worse_values_from(&adapter.limits());
            (limits, adapter.features() & Features::TIMESTAMP_QUERY)
        } else {
            (adapter.limits(), adapter.features() & WANTED)
        };
        let packing = Packing::of(adapter);
        let descriptor = wgpu::DeviceDescriptor {
            label: Some("tenure"),
            required_features,
            required_limits,
            // Tenure pools for itself, so large blocks underneath would only hold trimmed memory.
            memory_hints: packing.as_ref().map_or(wgpu::MemoryHints::MemoryUsage, |it| it.hints()),
            ..Default::default()
        };
        let (device, queue) = adapter.request_device(&descriptor).await.map_err(unavailable)?;
        let rules = rules(&device.limits());
        let gpu = Gpu { packing, ..Gpu::new(device, queue) };
        extension::open(gpu, describe_adapter((index, adapter)), rules, &options)
    })
}

pub(crate) fn unavailable(reason: impl ToString) -> tenure_core::Error {
    extension::unavailable(BackendKind::Wgpu, reason)
}

async fn adapters() -> Result<Vec<wgpu::Adapter>> {
    exit::watch();
    let _inside = exit::enter();
    let mut adapters = INSTANCE.enumerate_adapters(wgpu::Backends::all()).await;
    exit::watch();
    adapters.retain(|adapter| {
        adapter.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS)
    });
    adapters.sort_by_key(|adapter| match adapter.get_info().device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu => 1,
        DeviceType::VirtualGpu | DeviceType::Other => 2,
        DeviceType::Cpu => 3,
    });
    if adapters.is_empty() {
        return Err(unavailable(NO_ADAPTER));
    }
    Ok(adapters)
}

fn describe_adapter((index, adapter): (usize, &wgpu::Adapter)) -> DeviceInfo {
    describe(adapter.get_info(), adapter.features(), &adapter.limits(), index)
}

pub(crate) fn describe(
    found: wgpu::AdapterInfo,
    features: Features,
    theirs: &wgpu::Limits,
    index: usize,
) -> DeviceInfo {
    let driver = format!("{:?}, {} {}", found.backend, found.driver, found.driver_info);
    // Browsers keep the name to themselves.
    let name = if found.name.is_empty() { "WebGPU".into() } else { found.name };
    let driver = driver.trim_end_matches([' ', ',']).into();
    let mut info = DeviceInfo::new(BackendKind::Wgpu, index, name, driver);
    info.identity = Some(found.device_pci_bus_id).filter(|address| !address.is_empty());
    info.software = found.device_type == DeviceType::Cpu;
    let capabilities = &mut info.capabilities;
    capabilities.f16 = features.contains(Features::SHADER_F16);
    capabilities.subgroups = features.contains(Features::SUBGROUP);
    capabilities.f64 = features.contains(Features::SHADER_F64);
    capabilities.int64 = features.contains(Features::SHADER_INT64);
    capabilities.float_atomics = features.contains(Features::SHADER_FLOAT32_ATOMIC);
    capabilities.timestamps = features.contains(Features::TIMESTAMP_QUERY);
    capabilities.limits = limits(theirs);
    if features.contains(Features::IMMEDIATES) && theirs.max_immediate_size > 0 {
        capabilities.immediates = true;
        capabilities.limits.immediate_bytes =
            u64::from(theirs.max_immediate_size).min(Argument::MAX_WGSL_VALUE as u64);
    }
    info
}

fn limits(theirs: &wgpu::Limits) -> Limits {
    let mut limits = Limits::PORTABLE;
    limits.buffer_bytes = theirs.max_buffer_size / 4 * 4;
    limits.storage_binding_bytes = theirs.max_storage_buffer_binding_size;
    limits.uniform_binding_bytes = theirs.max_uniform_buffer_binding_size;
    limits.storage_bindings = theirs.max_storage_buffers_per_shader_stage;
    limits.uniform_bindings = theirs.max_uniform_buffers_per_shader_stage;
    limits.bind_groups = theirs.max_bind_groups;
    limits.binding_slots = theirs.max_bindings_per_bind_group;
    limits.workgroups = [theirs.max_compute_workgroups_per_dimension; 3];
    limits.workgroup_size = [
        theirs.max_compute_workgroup_size_x,
        theirs.max_compute_workgroup_size_y,
        theirs.max_compute_workgroup_size_z,
    ];
    limits.workgroup_invocations = theirs.max_compute_invocations_per_workgroup;
    limits.workgroup_bytes = theirs.max_compute_workgroup_storage_size.into();
    limits
}

pub(crate) fn rules(limits: &wgpu::Limits) -> Rules {
    let mut rules = Rules::default();
    rules.transfer_alignment = wgpu::COPY_BUFFER_ALIGNMENT;
    rules.storage_alignment = limits.min_storage_buffer_offset_alignment.into();
    rules.uniform_alignment = limits.min_uniform_buffer_offset_alignment.into();
    rules.usage_per_object = true;
    rules.fresh_memory_is_zero = true;
    rules.release_is_ordered = true;
    rules.batch_size = Some(BATCH_SIZE);
    rules
}
