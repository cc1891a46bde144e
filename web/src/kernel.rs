//! Compute pipelines, with layouts taken from the shader's declarations.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use tenure_core::backend::{
    Fault, Module,
    exit::{self, Gated},
};
use tenure_kernels::Options;
use wgpu::{BindingType, BufferBindingType};

use crate::{
    completion::{Purpose, Verdict},
    device::Gpu,
    memory::unique_id,
    pace::Pace,
    shader::{Shader, by_number},
};

pub(crate) struct Program {
    pub id: u64,
    pub pipeline: Gated<wgpu::ComputePipeline>,
    /// The groups that have bindings, in the order of the arguments.
    pub groups: Vec<Group>,
    /// Whether one more argument follows those of the groups.
    pub has_immediate: bool,
    pub pace: Arc<Pace>,
    /// The size of an indirect launch is not known, so it counts as one workgroup of this.
    pub indirect_pace: Arc<Pace>,
    pub verdict: Arc<Verdict>,
}

pub(crate) struct Group {
    pub index: u32,
    pub id: u64,
    pub layout: Gated<wgpu::BindGroupLayout>,
    pub slots: Vec<Slot>,
}

pub(crate) struct Slot {
    pub binding: u32,
    pub uniform: bool,
    /// Its offset is given at each launch, so one bind group serves all values.
    pub dynamic: bool,
}

impl Program {
    /// One of the backend's own kernels.
    pub fn built_in(gpu: &Gpu, source: &str, entry_point: &str) -> Result<Self, Fault> {
        let options = Options { entry_point: Some(entry_point), ..Options::default() };
        Self::create(gpu, &Shader::new(entry_point, &Module::parse(source, &options)?)?)
    }

    /// One of the application's, which may be refused and leave the device working.
    pub fn new(gpu: &Gpu, shader: &Shader<'_>) -> Result<Self, Fault> {
        // naga panics on some shaders as it writes them out.
        let made = catch_unwind(AssertUnwindSafe(|| {
            #[cfg(any(windows, target_os = "linux", target_os = "android"))]
            crate::trial::compile(&gpu.device, shader)?;
            Self::create(gpu, shader)
        }));
        made.unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref().copied()).unwrap_or("no reason given");
            Err(Fault::Compile(format!("wgpu's shader compiler failed on it: {text}"), None))
        })
    }

    fn create(gpu: &Gpu, shader: &Shader<'_>) -> Result<Self, Fault> {
        let (Shader { name, module, text }, verdict) = (shader, Arc::<Verdict>::default());
        gpu.checked_for(Purpose::Kernel(verdict.clone()), |device| {
            let groups = shader.groups(&device.limits()).into_iter();
            let groups =
                Vec::from_iter(groups.map(|(at, entries)| Group::new(device, at, &entries)));
            let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                label: None,
                bind_group_layouts: &by_number(groups.iter().map(|it| (it.index, &*it.layout))),
                immediate_size: shader.immediate_bytes(),
            });
            let source = wgpu::ShaderSource::Wgsl(text.into());
            let descriptor = wgpu::ShaderModuleDescriptor { label: Some(name), source };
            #[allow(unsafe_code)]
            // SAFETY: the only check that can be off is on indices, as the kernel's author has promised.
            let code = unsafe { device.create_shader_module_trusted(descriptor, shader.checks()) };
            let constants: Vec<_> =
                module.overrides().iter().map(|(key, value)| (&**key, *value)).collect();
            let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(name),
                layout: Some(&layout),
                module: &code,
                entry_point: Some(module.entry_point()),
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &constants,
                    ..Default::default()
                },
                cache: None,
            });
            exit::watch();
            Self {
                id: unique_id(),
                pipeline: pipeline.into(),
                groups,
                has_immediate: shader.immediate_bytes() > 0,
                pace: Pace::new(module.workgroup_size()),
                indirect_pace: Pace::new(module.workgroup_size()),
                verdict,
            }
        })
    }
}

impl Group {
    fn new(device: &wgpu::Device, index: u32, entries: &[wgpu::BindGroupLayoutEntry]) -> Self {
        let slots = entries.iter().map(|entry| Slot {
            binding: entry.binding,
            uniform: matches!(entry.ty, BindingType::Buffer { ty: BufferBindingType::Uniform, .. }),
            dynamic: entry.ty.has_dynamic_offset(),
        });
        let descriptor = wgpu::BindGroupLayoutDescriptor { label: None, entries };
        let layout = device.create_bind_group_layout(&descriptor).into();
        Self { index, id: unique_id(), layout, slots: slots.collect() }
    }
}
