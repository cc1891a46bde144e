//! Programs: getting code that the driver takes, and passing arguments to it.

use bytemuck::bytes_of;
use smallvec::SmallVec;
use tenure_core::backend::{Argument, Code, Fault, Module, Workgroups, downcast};
use tenure_kernels::c::{self, Dialect, Translation};

use crate::{
    compiler::{Form, Job, printable},
    device::Shared,
    driver::{Function, LoadError, Shape, Stream},
    memory::Place,
    ptx,
    source::{Native, Signature},
};

/// What fills one of a kernel's parameters. Each names an argument of the launch.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Slot {
    /// A buffer's address, or null.
    Address(usize),
    /// A buffer's size, in elements of this many bytes.
    Length(usize, u64),
    /// A value of this many bytes, or zeros if a buffer was given.
    Value(usize, usize),
}

pub(crate) struct Program {
    function: Function,
    slots: Vec<Slot>,
    /// The size of the grid that loops over an indirect launch's workgroups.
    fixed_grid: u32,
}

impl Program {
    pub fn new(device: &Shared, code: Code<'_>) -> Result<Self, Fault> {
        match (code.native.map(downcast::<Native>).transpose()?, code.wgsl) {
            (Some(Native::C(_, signature) | Native::Ptx(_, signature)), _)
                if signature.oldest_architecture > device.traits.architecture =>
            {
                Err(Fault::Unsupported(format!(
                    "a kernel for sm_{} and later, since it is sm_{}; give the kernel a WGSL form too",
                    signature.oldest_architecture, device.traits.architecture
                )))
            }
            (Some(Native::C(source, signature)), _) => Self::load(device, signature, |shape| {
                compile(device, source, signature, shape, "compiling CUDA C")
            }),
            (Some(Native::Ptx(text, signature)), _) => {
                Self::load(device, signature, |shape| load_ptx(device, text, shape))
            }
            (Some(Native::Translated(text)), Some(module)) => {
                Self::of_wgsl(device, module, Some(text), None)
            }
            (None, Some(module)) => Self::of_wgsl(device, module, None, code.indirect),
            (_, None) => {
                Err(Fault::Unsupported("PTX without the WGSL that it was made from".into()))
            }
        }
    }

    fn of_wgsl(
        device: &Shared,
        module: &Module,
        made_ahead: Option<&str>,
        indirect: Option<[u32; 3]>,
    ) -> Result<Self, Fault> {
        let translation = c::translate_for(module, Dialect::Cuda, indirect)?;
        let signature = signature_of(module, &translation);
        Self::load(device, &signature, |shape| {
            let loaded = made_ahead.map(|text| {
                ptx::check_origin(text, &translation).and_then(|()| load_ptx(device, text, shape))
            });
            match loaded {
                Some(Err(Fault::Compile(problem, _))) if device.traits.nvrtc.is_ok() => {
                    log::info!("compiling a kernel in place of its PTX: {problem}");
                }
                Some(outcome) => return outcome,
                None => {}
            }
            let purpose = "compiling WGSL (PTX made ahead of time serves all but empty bindings \
                           and odd numbers of f16)";
            compile(device, &translation.source, &signature, shape, purpose).map_err(in_translation)
        })
    }

    fn load(
        device: &Shared,
        signature: &Signature,
        load: impl FnOnce(&Shape<'_>) -> Result<Function, Fault>,
    ) -> Result<Self, Fault> {
        signature.check()?;
        let Signature { entry, slots, block, shared_bytes, .. } = signature;
        let sizes =
            slots.iter().map(|slot| if let Slot::Value(_, bytes) = slot { *bytes } else { 8 });
        let parameters = &sizes.collect::<Vec<_>>();
        let function =
            load(&Shape { entry, parameters, block: *block, shared_bytes: *shared_bytes })?;
        let fixed_grid = c::fixed_grid(*block, device.traits.multiprocessors);
        Ok(Self { function, slots: slots.clone(), fixed_grid })
    }

    #[inline]
    pub fn launch(
        &self,
        stream: &Stream,
        arguments: &[Argument<'_>],
        workgroups: Workgroups<'_>,
    ) -> Result<(), Fault> {
        let (workgroups, counts) = workgroups.as_loop(self.fixed_grid);
        static UNUSED: [u8; Argument::MAX_WGSL_VALUE] = [0; _];
        let mut words = SmallVec::<[u64; 32]>::new();
        for slot in &self.slots {
            let (Slot::Address(at) | Slot::Length(at, _) | Slot::Value(at, _)) = *slot;
            words.push(match (*slot, arguments.get(at).copied().or(counts)) {
                (Slot::Address(_), Some(Argument::Buffer(region, _))) => {
                    Place::of(region.memory, region.offset)?.address
                }
                (Slot::Length(_, element), Some(Argument::Buffer(region, _))) => {
                    region.bytes / element
                }
                _ => 0,
            });
        }
        let values = self.slots.iter().zip(&words).map(|(slot, word)| match *slot {
            Slot::Value(at, _) => match arguments[at] {
                Argument::Value(bytes) => bytes,
                _ => &UNUSED,
            },
            _ => bytes_of(word),
        });
        stream.launch(&self.function, workgroups, values)
    }
}

fn signature_of(module: &Module, translation: &Translation) -> Signature {
    let mut signature = Signature::new(&translation.entry, module.workgroup_size());
    signature.slots.extend(translation.parameters.iter().map(|parameter| match *parameter {
        c::Parameter::Address { binding } => Slot::Address(binding),
        c::Parameter::Length { binding } => Slot::Length(binding, 1),
        c::Parameter::Value { binding, bytes } => Slot::Value(binding, bytes),
    }));
    signature
}

/// A place in the C would mislead, since the user wrote WGSL.
pub(crate) fn in_translation(fault: Fault) -> Fault {
    match fault {
        Fault::Compile(message, _) => Fault::Compile(format!("as CUDA C: {message}"), None),
        other => other,
    }
}

/// Machine code if the driver takes it, and else PTX.
fn compile(
    device: &Shared,
    source: &str,
    signature: &Signature,
    shape: &Shape<'_>,
    purpose: &str,
) -> Result<Function, Fault> {
    let nvrtc = device.traits.nvrtc.as_ref();
    let nvrtc = nvrtc.map_err(|remedy| Fault::Unsupported(format!("{purpose}: {remedy}")))?;
    let architecture = device.traits.architecture;
    let (options, oldest) = (&signature.options, signature.oldest_architecture);
    let attempt = |form| {
        let image = Job { source, options, architecture, oldest, form }.run(nvrtc)?;
        Function::load(&device.unloader, &image, shape)
    };
    let loaded = match attempt(Form::Best) {
        Err(LoadError::Image(_) | LoadError::TooNew) => attempt(Form::Ptx),
        outcome => outcome,
    };
    loaded.map_err(|error| match error {
        LoadError::Other(fault) => fault,
        LoadError::Image(cause) => Fault::Compile(printable(&cause), None),
        LoadError::TooNew => Fault::Unsupported(nvrtc.version().map_or_else(
            |problem| problem,
            |newer| {
                let driver = device.context.gpu.driver.version;
                format!(
                    "code from NVRTC {newer}, since the driver is for CUDA {driver}; update the \
                     driver, or install NVRTC {driver}"
                )
            },
        )),
    })
}

fn load_ptx(device: &Shared, text: &str, shape: &Shape<'_>) -> Result<Function, Fault> {
    // The driver would take anything else for a binary, and trust the sizes in its header.
    let version = ptx::version(text).filter(|_| !text.contains('\0') && !text.starts_with('\x7f'));
    let version = version.ok_or_else(|| Fault::Compile("it is not PTX text".into(), None))?;
    let loaded = Function::load(&device.unloader, format!("{text}\0").as_bytes(), shape);
    loaded.map_err(|error| match error {
        LoadError::Other(fault) => fault,
        LoadError::Image(cause) => Fault::Compile(printable(&cause), ptx::position(&cause)),
        LoadError::TooNew => {
            let (version, driver) = (printable(version), device.context.gpu.driver.version);
            let problem = format!(
                "PTX {version} is newer than the driver, which is for CUDA {driver}; update the \
                 driver, or make the PTX with NVRTC {driver} or older"
            );
            Fault::Compile(problem, None)
        }
    })
}
