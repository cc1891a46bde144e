//! The backend's side of the contract.

use std::{ops::Deref, sync::Arc};

use tenure_core::{
    DriverMemory, MemoryKind,
    backend::{self, Backend, Code, Commands, Direction, Fault, Object, Signal, downcast},
    trace::Census,
};

use crate::{
    census::Allocations,
    handles::Handles,
    kernel::Program,
    memory::{Memory, Staging},
    packing::Packing,
    plan::Plan,
    shader::Shader,
    stream::Stream,
    submitter::Submitter,
};

#[derive(Clone)]
pub(crate) struct Gpu {
    pub handles: Handles,
    pub submitter: Arc<Submitter<Handles>>,
    /// The device is the application's.
    pub adopted: bool,

    pub packing: Option<Arc<Packing>>,
}

impl Gpu {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        let handles = Handles {
            device: device.into(),
            queue: queue.into(),
            answers: Arc::default(),
            destroyer: Arc::default(),
        };
        Self { submitter: Submitter::new(handles.clone()), handles, adopted: false, packing: None }
    }
}

impl Deref for Gpu {
    type Target = Handles;

    fn deref(&self) -> &Handles {
        &self.handles
    }
}

#[allow(unsafe_code)]
// SAFETY: the host can address none of its memory, and wgpu checks all the rest, but for the
// indices that a kernel's author has answered for.
unsafe impl Backend for Gpu {
    fn allocate(&self, _kind: MemoryKind, bytes: u64) -> Result<Object, Fault> {
        Ok(Arc::new(Memory::new(self, bytes)?))
    }

    fn needs_clearing(&self, memory: &Object) -> bool {
        downcast(memory).is_ok_and(Memory::is_dedicated)
    }

    fn driver_memory(&self) -> Option<DriverMemory> {
        let (report, mut memory) =
            (self.device.generate_allocator_report()?, DriverMemory::default());
        let dedicated = self.packing.as_ref().map_or(0, |packing| packing.dedicated_bytes());
        memory.reserved_bytes = report.total_reserved_bytes + dedicated;
        memory.unused_bytes = report.total_reserved_bytes - report.total_allocated_bytes;
        Some(memory)
    }

    fn census(&self) -> Option<Box<dyn Census>> {
        Some(Box::new(Allocations(self.device.clone())))
    }

    fn staging(&self, direction: Direction, bytes: u64) -> Result<Object, Fault> {
        Ok(Arc::new(Staging::new(self, direction, bytes)?))
    }

    fn read_staging(&self, staging: &Object, at: u64, into: &mut [u8]) -> Result<(), Fault> {
        downcast::<Staging>(staging)?.read(at, into)
    }

    fn compile(&self, code: Code<'_>) -> Result<Object, Fault> {
        let module =
            code.wgsl.ok_or_else(|| Fault::Unsupported("kernels that are not WGSL".into()))?;
        Ok(Arc::new(Program::new(self, &Shader::new(code.name, module)?)?))
    }

    fn prepare(&self, commands: Commands<'_>) -> Result<Option<Object>, Fault> {
        let _inside = backend::exit::enter();
        Ok(Some(Arc::new(Plan::new(self, commands)?)))
    }

    fn stream(&self, signal: Signal) -> Result<Box<dyn backend::Stream>, Fault> {
        Ok(Box::new(Stream::new(self.clone(), signal)?))
    }

    fn start(&self) {
        // Before it takes a turn, which the work that exit waits for may need.
        let _inside = backend::exit::enter();
        self.submitter.submit_all();
    }

    #[cfg(not(target_family = "wasm"))]
    fn before_blocking(
        &self,
        fence: tenure_core::Fence,
        deadline: Option<backend::Deadline>,
    ) -> Result<(), Fault> {
        self.help(fence, deadline);
        Ok(())
    }
}
