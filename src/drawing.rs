//! Choosing the device that computes for an application's wgpu device.

use tenure_core::{BackendKind, DeviceOptions, Error, Result, extension};
use tenure_web::wgpu;

use crate::{Device, select::backend_from_environment};

/// The best device to compute on, for an application that draws with `device` and `queue`: CUDA if it has
/// the same GPU and can share its memory, and otherwise that wgpu device itself.
///
/// `TENURE_BACKEND`, or the backend or the identity in `options`, overrides the choice.
/// [`drawing`](crate::DeviceHandle::drawing) says what was chosen and why, and so does the log, at `info`.
///
/// Whatever the backend, make what is to be drawn on [`queue.drawable()`](crate::Queue::drawable), and
/// [lease](crate::Queue::lease) it to get its wgpu buffer. As with [`adopt`](crate::web::adopt), the wgpu
/// device's handlers stay the application's, and a thread of Tenure's may poll it.
///
/// # Errors
/// [`Error::Unavailable`] if the wgpu device runs no compute shaders, or a backend that is asked for
/// cannot be had. A browser has only wgpu for this.
pub fn compute_for(
    device: &wgpu::Device,
    queue: &wgpu::Queue,
    options: &DeviceOptions,
) -> Result<Device> {
    let backend = options.backend.map(Ok).or_else(backend_from_environment).transpose()?;
    let asker = if options.backend.is_some() { "the options ask" } else { "TENURE_BACKEND asks" };
    let on_wgpu = |reason| {
        let adopted = tenure_web::adopt(device, queue, options)?;
        extension::draw_on(&adopted, None, reason, options);
        Ok::<_, Error>(adopted)
    };
    let companion = || {
        let mut options = DeviceOptions::new().timing(false).stacks(false).pool(options.pool);
        options.is_companion = true;
        tenure_web::adopt(device, queue, &options)
    };
    let through_copies = |reason| {
        let (companion, chosen) = (companion()?, open(options)?);
        extension::draw_on(&chosen, Some((companion, None)), reason, options);
        Ok::<_, Error>(chosen)
    };
    let chosen = match backend {
        Some(BackendKind::Wgpu) => on_wgpu(format!("{asker} for wgpu"))?,
        Some(other) if other != BackendKind::Cuda => {
            through_copies(format!("{asker} for {other}, which shares no memory with wgpu"))?
        }
        _ => match cuda::open_beside(device, companion, options, backend.is_some()) {
            Ok(shared) => shared,
            Err(obstacle) if backend.is_some() => {
                through_copies(format!("{asker} for cuda, but {obstacle}"))?
            }
            Err(obstacle)
                if options.identity.is_some()
                    && options.identity != companion()?.info().identity =>
            {
                through_copies(format!("the options ask for this device, and {obstacle}"))?
            }
            Err(obstacle) => on_wgpu(obstacle)?,
        },
    };
    let (info, drawing) = (chosen.info(), chosen.drawing().map(ToString::to_string));
    log::info!("using {} on {}. {}", info.name, info.backend, drawing.unwrap_or_default());
    Ok(chosen.into())
}

#[cfg(not(target_family = "wasm"))]
fn open(options: &DeviceOptions) -> Result<tenure_core::Device> {
    Device::open(options).wait().map(Into::into)
}

#[cfg(target_family = "wasm")]
fn open(options: &DeviceOptions) -> Result<tenure_core::Device> {
    let reason = "in a browser, only wgpu computes what wgpu draws";
    Err(extension::unavailable(options.backend.unwrap_or(BackendKind::Host), reason))
}

#[cfg(all(feature = "cuda-own-cudarc", target_os = "linux"))]
mod cuda {
    use tenure_core::{Device, DeviceOptions, Result, extension};
    use tenure_web::wgpu;

    /// CUDA on the GPU of `device`, or why not. Unless it `is_demanded`, it has to be able to run WGSL.
    pub fn open_beside(
        device: &wgpu::Device,
        companion: impl FnOnce() -> Result<Device>,
        options: &DeviceOptions,
        is_demanded: bool,
    ) -> Result<Device, String> {
        let identity = tenure_cuda::identity_of(tenure_web::uuid_of_exporter(device)?);
        let gpus = tenure_cuda::devices().map_err(|error| error.to_string())?;
        let same = gpus.iter().find(|gpu| gpu.identity.as_ref() == Some(&identity));
        let index = same.ok_or("none of CUDA's devices is the GPU that draws")?.index;
        let is_another = options.identity.as_ref().is_some_and(|asked| *asked != identity)
            || (is_demanded && options.index.is_some_and(|asked| asked != index));
        if is_another {
            return Err("that is not the GPU that draws".into());
        }
        let options = &options.clone().index(index);
        if let Some(obstacle) = tenure_cuda::obstacle(options).filter(|_| !is_demanded) {
            crate::select::warn_of_unused_card(&obstacle);
            return Err(format!("CUDA cannot run WGSL: {obstacle}"));
        }
        let open = || -> Result<Device> {
            let companion = companion()?;
            let (cuda, shared) =
                tenure_cuda::open_beside(tenure_web::exporter(&companion)?, options)?;
            extension::draw_on(
                &cuda,
                Some((companion, Some(shared))),
                "CUDA has the same GPU".into(),
                options,
            );
            Ok(cuda)
        };
        open().map_err(|error| error.to_string())
    }
}

#[cfg(not(all(feature = "cuda-own-cudarc", target_os = "linux")))]
mod cuda {
    use tenure_core::{Device, DeviceOptions, Result};
    use tenure_web::wgpu;

    pub fn open_beside(
        _: &wgpu::Device,
        _: impl FnOnce() -> Result<Device>,
        _: &DeviceOptions,
        _: bool,
    ) -> Result<Device, String> {
        Err(match cfg!(target_os = "linux") {
            true => "this build of Tenure has no CUDA".into(),
            false => "CUDA shares memory with wgpu only on Linux".into(),
        })
    }
}
