//! Translates a kernel to HLSL and Metal with the options that wgpu gives naga.

use std::error::Error;

use naga::{
    ResourceBinding, ShaderStage,
    back::{hlsl, msl, pipeline_constants::process_overrides},
    proc::{BoundsCheckPolicies, BoundsCheckPolicy},
    valid::{Capabilities, ModuleInfo, ValidationFlags, Validator},
};
use tenure_kernels::{Binding, Features, Module, Space};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// What wgpu writes for.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    /// DirectX 12 where wgpu finds `dxcompiler.dll`: shader model 6.2.
    Dxc,
    /// DirectX 12 where it does not: shader model 5.1.
    Fxc,
    /// Metal 3.
    Metal,
}

impl Target {
    /// The most that wgpu offers there.
    pub fn features(self) -> Features {
        match self {
            Self::Dxc => Features { f64: false, float_atomics: false, ..Features::ALL },
            Self::Fxc => Features { immediates: true, ..Features::default() },
            Self::Metal => Features { f64: false, ..Features::ALL },
        }
    }

    /// Translates the text that the wgpu backend hands on. The first line names the entry point.
    pub fn translate(self, kernel: &Module) -> Result<String> {
        let module = naga::front::wgsl::parse_str(&kernel.source_for_shaders()?)?;
        let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module)?;
        let entry_point = Some((ShaderStage::Compute, kernel.entry_point()));
        let overrides = kernel.overrides().iter().cloned().collect();
        let (module, info) = process_overrides(&module, &info, entry_point, &overrides)?;
        let (name, text) = match self {
            Self::Dxc => to_hlsl(kernel, &module, &info, hlsl::ShaderModel::V6_2)?,
            Self::Fxc => to_hlsl(kernel, &module, &info, hlsl::ShaderModel::V5_1)?,
            Self::Metal => to_metal(kernel, &module, &info)?,
        };
        Ok(format!("// {name}\n{text}"))
    }
}

/// The buffers of the pipeline's layout, numbered from 2: two slots are wgpu's own.
fn buffers(kernel: &Module) -> impl Iterator<Item = (ResourceBinding, &Binding, u8)> {
    let used = kernel.bindings().iter().filter(|each| each.used && !each.immediate);
    used.zip(2..).map(|(each, slot)| {
        (ResourceBinding { group: each.group, binding: each.binding }, each, slot)
    })
}

fn to_hlsl(
    kernel: &Module,
    module: &naga::Module,
    info: &ModuleInfo,
    shader_model: hlsl::ShaderModel,
) -> Result<(String, String)> {
    let at = |slot: u8| hlsl::BindTarget { register: slot.into(), ..Default::default() };
    let binding_map = buffers(kernel).map(|(key, binding, slot)| {
        // The backend gives uniforms dynamic offsets, whose bounds DirectX does not check.
        (key, hlsl::BindTarget { restrict_indexing: binding.space == Space::Uniform, ..at(slot) })
    });
    let options = hlsl::Options {
        shader_model,
        binding_map: binding_map.collect(),
        fake_missing_bindings: false,
        special_constants_binding: Some(at(0)),
        immediates_target: Some(at(1)),
        ..Default::default()
    };
    let entry_point = Some((ShaderStage::Compute, kernel.entry_point().into()));
    let (mut text, pipeline) = (String::new(), hlsl::PipelineOptions { entry_point });
    let mut written =
        hlsl::Writer::new(&mut text, &options, &pipeline).write(module, info, None)?;
    Ok((written.entry_point_names.pop().ok_or("no entry point")??, text))
}

fn to_metal(kernel: &Module, module: &naga::Module, info: &ModuleInfo) -> Result<(String, String)> {
    let resources = buffers(kernel).map(|(key, binding, slot)| {
        let mutable = !matches!(binding.space, Space::Uniform | Space::Storage);
        (key, msl::BindTarget { buffer: Some(slot), mutable, ..Default::default() })
    });
    let resources = msl::EntryPointResources {
        resources: resources.collect(),
        sizes_buffer: Some(0),
        immediates_buffer: Some(1),
    };
    let (index, buffer) = (BoundsCheckPolicy::Restrict, BoundsCheckPolicy::Restrict);
    let options = msl::Options {
        lang_version: (3, 0),
        per_entry_point_map: [(kernel.entry_point().into(), resources)].into(),
        fake_missing_bindings: false,
        bounds_check_policies: BoundsCheckPolicies { index, buffer, ..Default::default() },
        ..Default::default()
    };
    let entry_point = Some((ShaderStage::Compute, kernel.entry_point().into()));
    let pipeline = msl::PipelineOptions { entry_point, ..Default::default() };
    let (text, mut written) = msl::write_string(module, info, &options, &pipeline)?;
    Ok((written.entry_point_names.pop().ok_or("no entry point")??, text))
}
