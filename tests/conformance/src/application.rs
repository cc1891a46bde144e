//! A program that has a wgpu device before it has Tenure.

use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use tenure::{
    BackendKind, Device, DeviceOptions, Queue,
    web::{
        self,
        wgpu::{self, BufferUsages as Usages},
    },
};

use crate::{check::*, rig::Rig};

/// An application's own wgpu, and Tenure on top of it.
pub(crate) struct Application {
    pub gpu: wgpu::Device,
    pub submit: wgpu::Queue,
    pub errors: Arc<Mutex<Vec<String>>>,
    pub device: Device,
    pub queue: Queue,
}

impl Application {
    pub async fn start(rig: &Rig) -> Check<Self> {
        Self::start_with(rig, &Default::default()).await
    }

    pub async fn start_with(rig: &Rig, wanted: &wgpu::DeviceDescriptor<'_>) -> Check<Self> {
        let backend = rig.open().await?.0.info().backend;
        needs(backend == BackendKind::Wgpu, "it is about wgpu")?;
        let adapter = adapter().await?;
        needs(adapter.features().contains(wanted.required_features), "it lacks the features")?;
        let opened = adapter.request_device(wanted).await.map_err(Stop::failed)?;
        Self::with(opened, |gpu, submit| web::adopt(gpu, submit, &rig.options()))
    }

    /// On any backend. It has the device that `with_semaphores` asks for, or else a plain one.
    pub async fn drawing(rig: &Rig, options: DeviceOptions, with_semaphores: bool) -> Check<Self> {
        rig.note_progress();
        let is_possible =
            !cfg!(target_family = "wasm") || options.backend == Some(BackendKind::Wgpu);
        needs(is_possible, "in a browser only wgpu computes for drawing")?;
        needs(Device::list(BackendKind::Wgpu).await.is_ok(), "wgpu has no device to draw on")?;
        let (adapter, wanted) = (adapter().await?, &Default::default());
        let opened = match with_semaphores {
            true => web::request_device(&adapter, wanted).await,
            false => adapter.request_device(wanted).await,
        };
        Self::with(opened.map_err(Stop::failed)?, |gpu, submit| {
            web::compute_for(gpu, submit, &options)
        })
    }

    fn with(
        (gpu, submit): (wgpu::Device, wgpu::Queue),
        open: impl FnOnce(&wgpu::Device, &wgpu::Queue) -> tenure::Result<Device>,
    ) -> Check<Self> {
        let errors = Arc::<Mutex<Vec<_>>>::default();
        let heard = errors.clone();
        gpu.on_uncaptured_error(Arc::new(move |error| heard.lock().push(error.to_string())));
        let device = open(&gpu, &submit)?;
        Ok(Self { queue: device.queue(), gpu, submit, errors, device })
    }

    pub fn buffer(&self, size: u64, usage: Usages) -> wgpu::Buffer {
        let descriptor =
            wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        self.gpu.create_buffer(&descriptor)
    }

    pub fn run(&self, commands: impl FnOnce(&mut wgpu::CommandEncoder)) {
        let mut encoder = self.gpu.create_command_encoder(&Default::default());
        commands(&mut encoder);
        self.submit.submit([encoder.finish()]);
    }

    pub async fn finish(self) -> Check {
        crate::rig::check_empty(&self.device).await?;
        let errors = self.errors.lock();
        ensure!(errors.is_empty(), errors);
        Ok(())
    }
}

pub(crate) async fn adapter() -> Check<wgpu::Adapter> {
    static INSTANCE: LazyLock<wgpu::Instance> = LazyLock::new(|| {
        wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env())
    });
    let power_preference = wgpu::PowerPreference::HighPerformance;
    let wanted = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
    INSTANCE.request_adapter(&wanted).await.map_err(Stop::failed)
}
