//! The backend's side of the contract.

use std::{
    ffi::CStr,
    sync::{Arc, OnceLock, atomic::AtomicU64},
};

use opencl_sys::{
    CL_DEVICE_GLOBAL_MEM_SIZE, CL_DEVICE_MAX_COMPUTE_UNITS, CL_DEVICE_SINGLE_FP_CONFIG,
    CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT,
};
use tenure_core::{
    MemoryKind,
    backend::{self, Backend, Code, Direction, Fault, HostMemory, Object, Signal, downcast},
};

use crate::{
    bytes::ByteMover,
    completion::Streams,
    driver::{self, Context, Gpu, Status},
    kernel::Program,
    memory::{Memory, Sharing},
    stream::Stream,
};

pub(crate) struct OpenCl(pub Arc<Shared>);

/// What a device's streams and memory have in common.
pub(crate) struct Shared {
    pub context: Arc<Context>,
    pub sharing: Sharing,
    /// Whether the driver can prefetch.
    pub migrates: bool,
    /// Whether its streams' own queues keep the times of their commands, which some drivers charge for.
    pub is_timed: bool,
    pub compute_units: u32,
    pub streams: Streams,
    /// The bytes of the device's memory that this context has not taken.
    pub room: AtomicU64,
    /// Compiled when it is first needed.
    pub bytes: OnceLock<ByteMover>,
    build_options: &'static CStr,
}

impl OpenCl {
    pub fn new(gpu: Gpu, sharing: Sharing, is_timed: bool) -> Result<Self, Status> {
        // Without `-w`, some compilers print their warnings on the application's standard error.
        let build_options =
            match gpu.number(CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT {
                0 => c"-cl-std=CL1.2 -w",
                _ => c"-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt",
            };
        Ok(Self(Arc::new(Shared {
            context: Arc::new(Context::new(gpu)?),
            sharing,
            migrates: gpu.version() >= (2, 1),
            is_timed,
            compute_units: gpu.number(CL_DEVICE_MAX_COMPUTE_UNITS) as u32,
            streams: Streams::default(),
            room: gpu.number(CL_DEVICE_GLOBAL_MEM_SIZE).into(),
            bytes: OnceLock::new(),
            build_options,
        })))
    }
}

impl Shared {
    pub fn build(&self, source: &str) -> Result<driver::Program, Fault> {
        let program = driver::Program::build(&self.context, source, self.build_options);
        backend::exit::watch();
        program
    }
}

#[allow(unsafe_code)]
// SAFETY: each memory object is the driver's allocation of its own, or what core has given it to wrap.
// Queues run in order, and a mark is signalled once the events of its commands have ended.
unsafe impl Backend for OpenCl {
    fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<Object, Fault> {
        Ok(Arc::new(Memory::new(&self.0, kind, bytes)?))
    }

    fn staging(&self, _direction: Direction, bytes: u64) -> Result<Object, Fault> {
        Ok(Arc::new(Memory::staging(&self.0, bytes)?))
    }

    fn read_staging(&self, staging: &Object, at: u64, into: &mut [u8]) -> Result<(), Fault> {
        downcast::<Memory>(staging)?.read_download(at, into)
    }

    fn compile(&self, code: Code<'_>) -> Result<Object, Fault> {
        let module =
            code.wgsl.ok_or_else(|| Fault::Unsupported("kernels that are not WGSL".into()))?;
        Ok(Arc::new(Program::new(&self.0, module, code.indirect)?))
    }

    fn stream(&self, signal: Signal) -> Result<Box<dyn backend::Stream>, Fault> {
        backend::exit::watch();
        Ok(Box::new(Stream::new(self.0.clone(), signal)?))
    }

    fn host_memory(&self, memory: &Object) -> Option<HostMemory> {
        Memory::on_host(memory)
    }

    fn wrap(&self, memory: HostMemory) -> Result<Object, Fault> {
        Ok(Arc::new(Memory::wrap(&self.0, memory)))
    }
}
