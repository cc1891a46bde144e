//! Finding devices, and opening one.

use std::{env, fs, sync::Arc};

use tenure_core::{
    BackendKind, Device, DeviceInfo, DeviceOptions, Error, MemoryKind, Result,
    backend::{Argument, Graphics, Paging, Rules},
    extension,
};

use crate::{
    compiler::{Installation, hexadecimal},
    device::{Cuda, Traits},
    driver::{Context, Driver, Gpu, NoDriver, attribute},
};

/// The driver's devices, in its order. No context is made.
///
/// # Errors
/// [`Error::Unavailable`], with the reason, if there is none.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    let described = gpus()?.into_iter().map(|gpu| describe(&gpu, &traits(&gpu)?));
    described.collect::<Result<_, _>>().map_err(unavailable)
}

/// Opens the first device, or the one that `options` names, in its primary context.
///
/// # Errors
/// [`Error::Unavailable`], with the reason.
pub fn open(options: &DeviceOptions) -> Result<Device> {
    open_in(context_for(options)?, None, options)
}

pub(crate) fn context_for(options: &DeviceOptions) -> Result<Arc<Context>> {
    let (gpus, index) = (gpus()?, options.index.unwrap_or(0));
    let gpu = gpus.get(index).ok_or_else(|| {
        unavailable(format!("it has devices 0 to {}, not {index}", gpus.len() - 1))
    })?;
    Context::primary(*gpu).map_err(unavailable)
}

/// What keeps an NVIDIA card of this machine from running WGSL, with the remedy. `None` if nothing
/// does, or if there is no such card. No context is made.
pub fn obstacle(options: &DeviceOptions) -> Option<String> {
    match Driver::start() {
        Err(NoDriver::Missing(reason)) => has_card().then_some(reason),
        Err(NoDriver::NoDevice) => {
            let is_hidden = env::var_os("CUDA_VISIBLE_DEVICES").is_some();
            let reason = "the driver does not find it; see whether `nvidia-smi` works, and if not, \
                          restart or reinstall NVIDIA's driver";
            (!is_hidden && has_card()).then(|| reason.into())
        }
        Err(NoDriver::Unfit(reason)) => Some(reason),
        Ok(driver) => {
            let gpu = *driver.gpus().ok()?.get(options.index.unwrap_or(0))?;
            traits(&gpu).ok()?.nvrtc.err()
        }
    }
}

/// Asks Linux, which lists a card that has no driver too. Windows installs CUDA with any driver.
fn has_card() -> bool {
    const NVIDIA: &str = "0x10de";
    const DISPLAY: &str = "0x03";
    fs::read_dir("/sys/bus/pci/devices").into_iter().flatten().flatten().any(|device| {
        let read = |name| fs::read_to_string(device.path().join(name)).unwrap_or_default();
        read("vendor").starts_with(NVIDIA) && read("class").starts_with(DISPLAY)
    })
}

pub(crate) fn open_in(
    context: Arc<Context>,
    graphics: Option<Arc<dyn Graphics>>,
    options: &DeviceOptions,
) -> Result<Device> {
    let traits = traits(&context.gpu).map_err(unavailable)?;
    let mut info = describe(&context.gpu, &traits).map_err(unavailable)?;
    info.capabilities.memory_kinds.extend(graphics.as_ref().map(|_| MemoryKind::Drawable));
    let mut rules = Rules::default();
    rules.loops_over_workgroups = true;
    // One range holds all that the device can, so that any two free blocks may merge.
    rules.paging = traits.page_bytes.map(|page_bytes| Paging {
        page_bytes,
        range_bytes: traits.memory_bytes.max(1).next_multiple_of(page_bytes),
    });
    rules.shareable_unit = traits.shareable_unit.unwrap_or(rules.shareable_unit);
    rules.most_drawable_bytes = graphics.as_ref().map_or(0, |graphics| graphics.most_bytes());
    extension::open(Cuda::new(context, traits, graphics), info, rules, options)
}

pub(crate) fn unavailable(reason: impl ToString) -> Error {
    extension::unavailable(BackendKind::Cuda, reason)
}

fn gpus() -> Result<Vec<Gpu>> {
    match Driver::start().map_err(unavailable)?.gpus().map_err(unavailable)? {
        gpus if gpus.is_empty() => Err(unavailable("the driver finds no device")),
        gpus => Ok(gpus),
    }
}

fn traits(gpu: &Gpu) -> Result<Traits, String> {
    if gpu.attribute(attribute::UNIFIED_ADDRESSING)? == 0 {
        return Err("the device does not share an address space with the host".into());
    }
    let architecture = 10 * gpu.attribute(attribute::COMPUTE_CAPABILITY_MAJOR)?
        + gpu.attribute(attribute::COMPUTE_CAPABILITY_MINOR)?;
    Ok(Traits {
        architecture,
        nvrtc: Installation::choose(Some(gpu.driver.version), architecture),
        memory_bytes: gpu.memory_bytes()?,
        page_bytes: gpu.page_bytes()?,
        shareable_unit: gpu.shareable_unit()?,
        max_pitch: gpu.attribute(attribute::MAX_PITCH)?.into(),
        multiprocessors: gpu.attribute(attribute::MULTIPROCESSOR_COUNT)?,
        integrated: gpu.attribute(attribute::INTEGRATED)? != 0,
        shares_unified_memory: gpu.attribute(attribute::CONCURRENT_MANAGED_ACCESS)? != 0,
    })
}

/// The [identity](DeviceInfo::identity) of the GPU that has this UUID, in CUDA as in Vulkan.
pub fn identity_of(uuid: [u8; 16]) -> String {
    let groups = [0..4, 4..6, 6..8, 8..10, 10..16].map(|bytes| hexadecimal(&uuid[bytes]));
    format!("GPU-{}", groups.join("-"))
}

fn describe(gpu: &Gpu, traits: &Traits) -> Result<DeviceInfo, String> {
    let driver = format!("CUDA {}", gpu.driver.version);
    let mut info = DeviceInfo::new(BackendKind::Cuda, gpu.index, gpu.name()?, driver);
    info.identity = Some(identity_of(gpu.uuid()?));
    info.architecture = Some(format!("sm_{}", traits.architecture));
    info.memory_bytes = Some(traits.memory_bytes);

    let capabilities = &mut info.capabilities;
    capabilities.memory_kinds.push(MemoryKind::Pinned);
    if gpu.attribute(attribute::MANAGED_MEMORY)? != 0 {
        capabilities.memory_kinds.push(MemoryKind::Unified);
    }
    capabilities.memory_kinds.extend(traits.shareable_unit.map(|_| MemoryKind::Shareable));
    capabilities.host_visible_kinds.push(MemoryKind::Pinned);
    if traits.shares_unified_memory {
        capabilities.host_visible_kinds.push(MemoryKind::Unified);
    }
    capabilities.wraps_host_memory = gpu.attribute(attribute::HOST_REGISTER_SUPPORTED)? != 0
        && gpu.attribute(attribute::CAN_MAP_HOST_MEMORY)? != 0;
    (capabilities.concurrent_queues, capabilities.timestamps) = (true, true);
    capabilities.wgsl = traits.nvrtc.is_ok();
    capabilities.f16 = traits.architecture >= 53;
    // Lanes that have diverged can be told apart only from Volta on.
    capabilities.subgroups = traits.architecture >= 70;
    (capabilities.f64, capabilities.int64) = (true, true);
    (capabilities.float_atomics, capabilities.immediates) = (true, true);

    let axes = |x, y, z| -> Result<_, String> {
        Ok([gpu.attribute(x)?, gpu.attribute(y)?, gpu.attribute(z)?])
    };
    let limits = &mut capabilities.limits;
    limits.buffer_bytes = traits.memory_bytes;
    // WGSL counts bytes in 32 bits.
    limits.storage_binding_bytes = traits.memory_bytes.min(u32::MAX.into()) / 4 * 4;
    // With 12 uniforms by value, this many fill a launch's 4 KiB of parameters.
    limits.storage_bindings = 56;
    limits.bind_groups = 8;
    limits.workgroups =
        axes(attribute::MAX_GRID_DIM_X, attribute::MAX_GRID_DIM_Y, attribute::MAX_GRID_DIM_Z)?;
    limits.workgroup_size =
        axes(attribute::MAX_BLOCK_DIM_X, attribute::MAX_BLOCK_DIM_Y, attribute::MAX_BLOCK_DIM_Z)?;
    limits.workgroup_invocations = gpu.attribute(attribute::MAX_THREADS_PER_BLOCK)?;
    limits.workgroup_bytes = gpu.attribute(attribute::MAX_SHARED_MEMORY_PER_BLOCK)?.into();
    limits.immediate_bytes = Argument::MAX_WGSL_VALUE as u64;
    Ok(info)
}
