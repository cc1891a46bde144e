//! Finding devices, and opening one.

use std::sync::LazyLock;

use opencl_sys::*;
use tenure_core::{
    BackendKind, Device, DeviceInfo, DeviceOptions, Error, Limits, MemoryKind, Result,
    backend::{Argument, Rules, exit},
    extension,
};

use crate::{
    device::OpenCl,
    driver::{self, Gpu, Storage},
    memory::Sharing,
};

/// With the portable number of uniforms, this many fit the 1,024 bytes of arguments that every
/// device takes.
const STORAGE_BINDINGS: u32 = 32;

// Asked once: some drivers report no devices to a thread that asks while another starts them.
static GPUS: LazyLock<Result<Vec<Gpu>, String>> = LazyLock::new(|| {
    exit::watch();
    let _inside = exit::enter();
    let mut gpus = Gpu::all()?;
    exit::watch();
    gpus.retain(|gpu| is_usable(*gpu));
    gpus.sort_by_key(|gpu| (is_software(*gpu), gpu.number(CL_DEVICE_HOST_UNIFIED_MEMORY)));
    if gpus.is_empty() {
        return Err("no platform has a device with OpenCL 1.2 and a compiler".into());
    }
    Ok(gpus)
});

/// The devices of all platforms, best first.
///
/// # Errors
/// [`Error::Unavailable`], with the reason, if there is none.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    let all = gpus()?.iter().enumerate();
    all.map(|(index, &gpu)| Ok(describe(gpu, index, sharing(gpu)?))).collect()
}

/// Opens the best device, or the one that `options` names.
///
/// # Errors
/// [`Error::Unavailable`], with the reason.
pub fn open(options: &DeviceOptions) -> Result<Device> {
    open_with(options, sharing)
}

pub(crate) fn open_with(
    options: &DeviceOptions,
    sharing: impl FnOnce(Gpu) -> Result<Sharing>,
) -> Result<Device> {
    let (gpus, index) = (gpus()?, options.index.unwrap_or(0));
    let &gpu = gpus.get(index).ok_or_else(|| {
        unavailable(format!("it has devices 0 to {}, not {index}", gpus.len() - 1))
    })?;
    let sharing = sharing(gpu)?;
    let opened = OpenCl::new(gpu, sharing, options.is_timed()).map_err(unavailable)?;
    let mut rules = Rules::default();
    rules.loops_over_workgroups = true;
    extension::open(opened, describe(gpu, index, sharing), rules, options)
}

fn unavailable(reason: impl ToString) -> Error {
    extension::unavailable(BackendKind::OpenCl, reason)
}

fn gpus() -> Result<&'static [Gpu]> {
    if driver::is_forked() {
        return Err(unavailable("it was started before this process was forked; use exec"));
    }
    GPUS.as_deref().map_err(|reason| {
        unavailable(format!(
            "{reason}; install your GPU's OpenCL driver (on Debian, pocl-opencl-icd has one for the CPU)"
        ))
    })
}

fn is_usable(gpu: Gpu) -> bool {
    let needs = [CL_DEVICE_AVAILABLE, CL_DEVICE_COMPILER_AVAILABLE, CL_DEVICE_ENDIAN_LITTLE];
    // The embedded profile need not have 64-bit integers.
    gpu.version() >= (1, 2)
        && gpu.text(CL_DEVICE_PROFILE) == "FULL_PROFILE"
        && needs.into_iter().all(|need| gpu.number(need) != 0)
}

fn is_software(gpu: Gpu) -> bool {
    gpu.number(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU != 0
}

/// What the device has, held to what `TENURE_OPENCL_SVM` allows.
fn sharing(gpu: Gpu) -> Result<Sharing> {
    let asked = std::env::var_os("TENURE_OPENCL_SVM").unwrap_or_default();
    let allowed = match &*asked.to_string_lossy() {
        "none" => Sharing::None,
        "coarse" => Sharing::Coarse,
        "fine" => Sharing::Fine,
        "system" | "" => Sharing::System,
        other => {
            let problem = format!("TENURE_OPENCL_SVM is {other:?}");
            return Err(unavailable(problem + "; use none, coarse, fine or system"));
        }
    };
    // The library may be older than the device, as Wine's is.
    let has_calls = driver::API.as_ref().is_ok_and(|api| api.clSVMAlloc.is_some());
    let may_share = has_calls && gpu.version() >= (2, 0);
    let bits = if may_share { gpu.number(CL_DEVICE_SVM_CAPABILITIES) } else { 0 };
    let levels = [
        (CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, Sharing::Coarse),
        (CL_DEVICE_SVM_FINE_GRAIN_BUFFER, Sharing::Fine),
        (CL_DEVICE_SVM_FINE_GRAIN_SYSTEM, Sharing::System),
    ];
    let had = levels.into_iter().take_while(|(bit, _)| bits & bit != 0).last();
    Ok(had.map_or(Sharing::None, |(_, level)| level.min(allowed)))
}

fn describe(gpu: Gpu, index: usize, sharing: Sharing) -> DeviceInfo {
    let ((major, minor), release) = (gpu.version(), gpu.text(CL_DRIVER_VERSION));
    let driver = format!("OpenCL {major}.{minor}, {} {release}", gpu.platform_name());
    let mut info = DeviceInfo::new(BackendKind::OpenCl, index, gpu.text(CL_DEVICE_NAME), driver);
    info.identity = uuid(gpu);
    info.memory_bytes = Some(gpu.number(CL_DEVICE_GLOBAL_MEM_SIZE));
    info.software = is_software(gpu);
    let capabilities = &mut info.capabilities;
    capabilities.memory_kinds.extend((sharing >= Sharing::Coarse).then_some(MemoryKind::Unified));
    capabilities
        .host_visible_kinds
        .extend((sharing >= Sharing::Fine).then_some(MemoryKind::Unified));
    capabilities.wraps_host_memory = sharing == Sharing::System;
    // OpenCL leaves it undefined to change a memory object in one queue while another uses it, even
    // at other bytes, and a segment holds many buffers. Shared memory has no such rule.
    capabilities.concurrent_queues = sharing >= Sharing::Coarse;
    (capabilities.f16, capabilities.timestamps) = (true, true);
    capabilities.f64 = has_extension(gpu, "cl_khr_fp64");
    // The full profile has `long`, and an atomic float is a loop on `atomic_cmpxchg`.
    (capabilities.int64, capabilities.float_atomics, capabilities.immediates) = (true, true, true);
    capabilities.limits = limits(gpu);
    info
}

fn has_extension(gpu: Gpu, name: &str) -> bool {
    gpu.text(CL_DEVICE_EXTENSIONS).split(' ').any(|listed| listed == name)
}

fn uuid(gpu: Gpu) -> Option<String> {
    has_extension(gpu, "cl_khr_device_uuid").then_some(())?;
    let uuid = u128::from_be_bytes(gpu.bytes(CL_DEVICE_UUID_KHR).try_into().ok()?);
    Some(format!("{uuid:032x}"))
}

fn limits(gpu: Gpu) -> Limits {
    let narrow = |number: u64| u32::try_from(number).unwrap_or(u32::MAX).max(1);
    let largest = gpu.number(CL_DEVICE_MAX_MEM_ALLOC_SIZE).min(isize::MAX as u64);
    let sizes = gpu.sizes(CL_DEVICE_MAX_WORK_ITEM_SIZES);
    let mut limits = Limits::PORTABLE;
    limits.buffer_bytes = largest.saturating_sub(Storage::PADDING as u64) / 256 * 256;
    limits.storage_binding_bytes = limits.buffer_bytes;
    limits.storage_bindings = STORAGE_BINDINGS;
    limits.bind_groups = 8;
    limits.workgroup_invocations = narrow(gpu.number(CL_DEVICE_MAX_WORK_GROUP_SIZE));
    limits.workgroup_size = std::array::from_fn(|axis| {
        narrow(sizes.get(axis).copied().unwrap_or(1)).min(limits.workgroup_invocations)
    });
    // GPUs count the invocations along an axis in 32 bits.
    limits.workgroups = limits.workgroup_size.map(|size| u32::MAX / size);
    limits.workgroups[1..].iter_mut().for_each(|count| *count = 65_535.min(*count));
    limits.workgroup_bytes = gpu.number(CL_DEVICE_LOCAL_MEM_SIZE);
    limits.immediate_bytes = Argument::MAX_WGSL_VALUE as u64;
    limits
}
