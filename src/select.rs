//! Choosing a backend.

use std::{io::Write, ops::Deref, sync::Once};

use tenure_core::{BackendKind, DeviceInfo, DeviceOptions, Error, Pending, Result, extension};
use tenure_host as host;

/// A GPU, or the host standing in for one. Clones refer to the same device.
///
/// This type adds the choice of a backend to a [`DeviceHandle`](crate::DeviceHandle), whose methods
/// it has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Device(tenure_core::Device);

impl Device {
    /// Opens the best device: CUDA, then a hardware wgpu adapter, a software one, and the host.
    /// CUDA counts only if it can run WGSL. The `log` crate is told at `info` why each was
    /// passed over. Passing over an NVIDIA card is a warning that says what to install; with no
    /// logger that takes warnings it goes to standard error, once.
    ///
    /// `TENURE_BACKEND=host|wgpu|cuda|opencl` overrides the choice. OpenCL is used only by name.
    ///
    /// # Errors
    /// The result is [`Error::Unavailable`] or [`Error::UnknownBackend`] if that variable asks for
    /// what cannot be had.
    pub fn auto() -> Pending<Self> {
        Self::open(&DeviceOptions::new())
    }

    /// Like [`auto`](Self::auto), with options.
    ///
    /// # Errors
    /// As for `auto`, also if `options` asks for a backend, an index or an identity that is not there.
    pub fn open(options: &DeviceOptions) -> Pending<Self> {
        let options = options.clone();
        let backend = options.backend.map(Ok).or_else(backend_from_environment).transpose();
        pending_for(backend.clone().ok().flatten(), async move {
            let backend = backend?;
            let device = match (backend, &options.identity) {
                (_, Some(identity)) => {
                    let found = find(identity, backend).await?;
                    open(found.backend, &options.clone().index(found.index)).await?
                }
                (Some(backend), None) => open(backend, &options).await?,
                (None, None) => open_best(&options).await?,
            };
            log::info!("using {} on {}", device.info().name, device.info().backend);
            Ok(Self(device))
        })
    }

    /// The devices of a backend, best first, without opening them.
    ///
    /// # Errors
    /// The result is [`Error::Unavailable`], with the reason, if it has none.
    pub fn list(backend: BackendKind) -> Pending<Vec<DeviceInfo>> {
        pending_for(Some(backend), list(backend))
    }
}

/// Loading a driver blocks, which a poll must not. The host has none.
fn pending_for<T: Send + 'static>(
    backend: Option<BackendKind>,
    future: impl Future<Output = Result<T>> + Send + 'static,
) -> Pending<T> {
    if backend == Some(BackendKind::Host) {
        extension::pending(future)
    } else {
        extension::blocking(future)
    }
}

async fn list(backend: BackendKind) -> Result<Vec<DeviceInfo>> {
    match backend {
        BackendKind::Host => Ok(vec![host::info()]),
        #[cfg(all(feature = "cuda-own-cudarc", not(target_family = "wasm")))]
        BackendKind::Cuda => tenure_cuda::devices(),
        #[cfg(all(feature = "opencl", not(target_family = "wasm")))]
        BackendKind::OpenCl => tenure_opencl::devices(),
        #[cfg(feature = "wgpu")]
        BackendKind::Wgpu => tenure_web::devices().await,
        other => Err(not_built(other)),
    }
}

pub(crate) fn backend_from_environment() -> Option<Result<BackendKind>> {
    let name = std::env::var_os("TENURE_BACKEND").filter(|name| !name.is_empty())?;
    Some(name.to_string_lossy().parse())
}

async fn open(backend: BackendKind, options: &DeviceOptions) -> Result<tenure_core::Device> {
    match backend {
        BackendKind::Host => host::open(options),
        #[cfg(all(feature = "cuda-own-cudarc", not(target_family = "wasm")))]
        BackendKind::Cuda => tenure_cuda::open(options),
        #[cfg(all(feature = "opencl", not(target_family = "wasm")))]
        BackendKind::OpenCl => tenure_opencl::open(options),
        #[cfg(feature = "wgpu")]
        BackendKind::Wgpu => tenure_web::open(options).await,
        other => Err(not_built(other)),
    }
}

async fn find(identity: &str, backend: Option<BackendKind>) -> Result<DeviceInfo> {
    for &each in BackendKind::ALL.iter().filter(|each| backend.is_none_or(|only| only == **each)) {
        let mut devices = list(each).await.unwrap_or_default().into_iter();
        if let Some(found) = devices.find(|info| info.identity.as_deref() == Some(identity)) {
            return Ok(found);
        }
    }
    let reason =
        format!("no device here has the identity {identity:?}; `tenure devices` lists them");
    Err(extension::unavailable(backend.unwrap_or(BackendKind::Cuda), reason))
}

async fn open_best(options: &DeviceOptions) -> Result<tenure_core::Device> {
    for backend in [BackendKind::Cuda, BackendKind::Wgpu] {
        // Asked before opening, which on CUDA takes time and device memory.
        #[cfg(all(feature = "cuda-own-cudarc", not(target_family = "wasm")))]
        if backend == BackendKind::Cuda
            && let Some(obstacle) = tenure_cuda::obstacle(options)
        {
            warn_of_unused_card(&obstacle);
            continue;
        }
        // An index counts within the first backend that has devices, and is not a reason to move on.
        let has_index = options.index.is_some() && list(backend).await.is_ok();
        match open(backend, options).await {
            Err(error @ (Error::Unavailable { .. } | Error::Driver { .. })) if !has_index => {
                if backend == BackendKind::Cuda && list(backend).await.is_ok() {
                    warn_of_unused_card(&error.to_string());
                } else {
                    log::info!("passing over {backend}: {error}");
                }
            }
            opened => return opened,
        }
    }
    host::open(options)
}

/// Otherwise the program would only be slower than it could be, and nobody would know why.
pub(crate) fn warn_of_unused_card(reason: &str) {
    static UNHEARD: Once = Once::new();
    let warning = format!(
        "not using CUDA on this machine's NVIDIA card: {reason}. To do without it and this warning, \
         set TENURE_BACKEND=wgpu"
    );
    log::warn!("{warning}");
    if !log::log_enabled!(log::Level::Warn) {
        UNHEARD.call_once(|| _ = writeln!(std::io::stderr(), "tenure: {warning}"));
    }
}

fn not_built(backend: BackendKind) -> Error {
    extension::unavailable(backend, "this build of Tenure does not include it")
}

impl Deref for Device {
    type Target = tenure_core::Device;

    fn deref(&self) -> &tenure_core::Device {
        &self.0
    }
}

impl From<tenure_core::Device> for Device {
    fn from(device: tenure_core::Device) -> Self {
        Self(device)
    }
}

impl From<Device> for tenure_core::Device {
    fn from(device: Device) -> Self {
        device.0
    }
}

impl PartialEq<tenure_core::Device> for Device {
    fn eq(&self, other: &tenure_core::Device) -> bool {
        self.0 == *other
    }
}

impl PartialEq<Device> for tenure_core::Device {
    fn eq(&self, other: &Device) -> bool {
        *self == other.0
    }
}
