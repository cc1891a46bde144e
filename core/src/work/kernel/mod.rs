//! Compiled kernels.

mod closure;
mod form;
mod source;

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

pub use closure::{HostKernel, Value};
pub use source::{Constant, KernelSource};
use tenure_kernels::{Features, Module, Space};

use self::form::{Form, load};
use crate::{
    backend::{Code, Object, OwnGrid, Parameter},
    foreign::Mutex,
    ordering::device::DeviceCore,
    values::{Caller, Capabilities, Error, Limits, Result, Site, within},
};

pub(crate) struct Compiled {
    pub name: Arc<str>,
    pub parameters: Vec<Parameter>,
    /// The number of parameters that are used.
    pub arity: usize,
    pub program: Object,
    /// The source's WGSL, whatever runs.
    pub wgsl: Option<Arc<Module>>,
    /// The WGSL's, even if native code has taken over: the launch is counted in its workgroups.
    pub workgroup_size: Option<[u32; 3]>,
    pub grid: Option<OwnGrid>,
    /// Programs by the bindings whose arrays they shorten.
    shortened: Mutex<BTreeMap<Vec<usize>, Object>>,
    /// The limit of workgroups, if its programs loop over them.
    loops_up_to: Option<[u32; 3]>,
    /// The kernel that does so in its place, once that has been asked for.
    looping: OnceLock<Option<Arc<Self>>>,
    // Last, so that the programs go while their driver is open.
    pub device: Arc<DeviceCore>,
}

impl Compiled {
    pub fn new(device: &Arc<DeviceCore>, source: KernelSource, caller: Caller) -> Result<Self> {
        device.health.check()?;
        let module = source.wgsl.as_ref().map(|_| parse(&source, device)).transpose()?;
        let name = source.label.clone().unwrap_or_else(|| {
            let native = source.native.first().map(|code| &*code.name);
            let entry_point = module.as_ref().map(Module::entry_point).or(native);
            format!("{} at {}", entry_point.unwrap_or_default(), Site::from(caller))
        });
        let form = Form::best(device, &name, &source.native, module.as_ref())?;
        Ok(Self::of_form(device, name.into(), module.map(Arc::new), form))
    }

    fn of_form(
        device: &Arc<DeviceCore>,
        name: Arc<str>,
        wgsl: Option<Arc<Module>>,
        Form { native, program }: Form<'_>,
    ) -> Self {
        let workgroup_size = wgsl.as_deref().map(Module::workgroup_size);
        let of_wgsl = || wgsl.as_ref().map(|module| Parameter::of_module(module, &device.rules));
        let parameters = native.and_then(|code| code.parameters.clone());
        let parameters = parameters.or_else(of_wgsl).unwrap_or_default();
        Self {
            name,
            arity: parameters.iter().filter(|parameter| parameter.used).count(),
            parameters,
            program,
            wgsl,
            workgroup_size: workgroup_size.or(native.and_then(|code| code.workgroup_size)),
            grid: native.and_then(|code| code.grid.clone()),
            shortened: Mutex::default(),
            loops_up_to: None,
            looping: OnceLock::new(),
            device: device.clone(),
        }
    }

    /// The kernel for its indirect launches: itself, or its WGSL in a loop over the workgroups.
    pub fn for_indirect(self: &Arc<Self>) -> Result<&Arc<Self>> {
        let Some(module) = self.wgsl.as_ref().filter(|_| self.is_sized_on_host()) else {
            return Ok(self);
        };
        if self.looping.get().is_none() {
            let (name, device) = (&self.name, &self.device);
            let indirect = Some(device.info.capabilities.limits.workgroups);
            let looping =
                match load(device, Code { name, wgsl: Some(module), native: None, indirect }) {
                    // The variant that runs now needs no compiler.
                    Err(Error::Unsupported { .. }) => None,
                    program => {
                        let form = Form { native: None, program: program? };
                        let direct =
                            Self::of_form(device, name.clone(), Some(module.clone()), form);
                        Some(Arc::new(Self { loops_up_to: indirect, ..direct }))
                    }
                };
            drop(self.looping.set(looping));
        }
        Ok(self.looping.get().and_then(Option::as_ref).unwrap_or(self))
    }

    /// Whether its indirect launches need their counts read back.
    pub fn is_sized_on_host(&self) -> bool {
        self.device.rules.loops_over_workgroups && self.loops_up_to.is_none()
    }

    #[cold]
    pub fn refuse(&self, problem: impl Into<String>) -> Error {
        Error::BadLaunch { kernel: self.name.clone(), problem: problem.into() }
    }

    /// The program in which the arrays of `bindings` are one element shorter than they are bound.
    pub fn shortened(&self, bindings: Vec<usize>) -> Result<Object> {
        if let Some(program) = self.shortened.lock().get(&bindings) {
            return Ok(program.clone());
        }
        let module = self.wgsl.as_ref().map(|module| module.with_shorter_arrays(&bindings));
        let module =
            module.transpose().map_err(|error| self.device.health.explain(error.into()))?;
        let (name, indirect) = (&self.name, self.loops_up_to);
        let program =
            load(&self.device, Code { name, wgsl: module.as_ref(), native: None, indirect })?;
        Ok(self.shortened.lock().entry(bindings).or_insert(program).clone())
    }
}

fn parse(source: &KernelSource, device: &DeviceCore) -> Result<Module> {
    let Capabilities { f16, subgroups, f64, int64, float_atomics, immediates, ref limits, .. } =
        device.info.capabilities;
    let features = Features { f16, subgroups, f64, int64, float_atomics, immediates };
    let module = source.parse(features)?;
    if device.portable {
        module.check_uniformity().map_err(|error| device.health.explain(error.into()))?;
    }
    check_limits(&module, limits)?;
    Ok(module)
}

fn check_limits(module: &Module, limits: &Limits) -> Result<()> {
    let (size, smaller) = (module.workgroup_size().map(u64::from), "use smaller workgroups");
    for (axis, (asked, limit)) in "xyz".chars().zip(size.into_iter().zip(limits.workgroup_size)) {
        within(format_args!("the workgroup's size in {axis}"), asked, limit.into(), smaller)?;
    }
    let (invocations, limit) = (size.iter().product(), limits.workgroup_invocations.into());
    within("the number of invocations in a workgroup", invocations, limit, smaller)?;
    let (bytes, limit) = (module.workgroup_bytes(), limits.workgroup_bytes);
    within("the workgroup memory in bytes", bytes, limit, "use smaller tiles")?;

    let used = || module.bindings().iter().filter(|binding| binding.used);
    let uniforms = used().filter(|binding| binding.space == Space::Uniform).count() as u64;
    let (storages, pack) = (used().count() as u64 - uniforms, "pack several into one");
    within("the number of uniform bindings", uniforms, limits.uniform_bindings.into(), pack)?;
    within("the number of storage bindings", storages, limits.storage_bindings.into(), pack)?;
    for binding in used() {
        let (name, renumber) = (&binding.name, "use a lower number");
        if binding.immediate {
            let (bytes, limit) = (binding.min_bytes, limits.immediate_bytes);
            let remedy = "move some of it to a `var<uniform>`";
            within(format_args!("the size in bytes of `{name}`"), bytes, limit, remedy)?;
            continue;
        }
        let (group, slot) = (binding.group.into(), binding.binding.into());
        let [groups, slots] =
            [limits.bind_groups, limits.binding_slots].map(|n| n.saturating_sub(1).into());
        within(format_args!("the @group of `{name}`"), group, groups, renumber)?;
        within(format_args!("the @binding of `{name}`"), slot, slots, renumber)?;
        let limit = match binding.space {
            Space::Uniform => limits.uniform_binding_bytes,
            _ => limits.storage_binding_bytes,
        };
        within(
            format_args!("the size in bytes of `{name}`"),
            binding.min_bytes,
            limit,
            "split it",
        )?;
    }
    Ok(())
}
