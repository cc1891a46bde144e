//! The backend's side of the contract.

use std::sync::Arc;

use tenure_core::{
    MemoryKind,
    backend::{self, Backend, Code, Direction, Fault, Object, Signal, downcast},
};

use crate::{
    completion::Answers,
    kernel::Program,
    memory::{Memory, Staging},
    stream::Stream,
};

#[derive(Clone)]
pub(crate) struct Gpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    /// The device is the application's.
    pub adopted: bool,
    pub answers: Arc<Answers>,
}

impl Gpu {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        Self { device, queue, adopted: false, answers: Arc::default() }
    }
}

impl Backend for Gpu {
    fn allocate(&self, _kind: MemoryKind, bytes: u64) -> Result<Object, Fault> {
        Ok(Arc::new(Memory::new(self, bytes)?))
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
        Ok(Arc::new(Program::new(self, code.name, module)?))
    }

    fn stream(&self, signal: Signal) -> Result<Box<dyn backend::Stream>, Fault> {
        Ok(Box::new(Stream::new(self.clone(), signal)?))
    }

    #[cfg(not(target_family = "wasm"))]
    fn before_blocking(&self, fence: tenure_core::Fence) {
        self.poll_briefly(fence);
    }
}
