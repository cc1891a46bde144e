//! The backend's side of the contract, and the guard that keeps wgpu's errors from panicking.

use std::{
    pin::pin,
    sync::Arc,
    task::{Context, Poll, Waker},
};

use tenure_core::{
    MemoryKind,
    backend::{self, Backend, Code, Direction, Fault, Object, Signal, downcast},
};
use wgpu::ErrorFilter;

use crate::{
    kernel::Program,
    memory::{Memory, Staging},
    stream::Stream,
};

#[derive(Clone)]
pub(crate) struct Gpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
}

impl Gpu {
    /// Runs calls that may fail. Outside an error scope, wgpu would treat a failure as fatal.
    pub fn checked<T>(&self, calls: impl FnOnce(&wgpu::Device) -> T) -> Result<T, Fault> {
        let filters = [ErrorFilter::Internal, ErrorFilter::Validation, ErrorFilter::OutOfMemory];
        let [internal, validation, memory] =
            filters.map(|filter| self.device.push_error_scope(filter));
        let made = calls(&self.device);
        // Natively a scope's verdict is there at once.
        let verdicts = [memory, validation, internal].map(|scope| {
            match pin!(scope.pop()).poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(verdict) => verdict,
                Poll::Pending => None,
            }
        });
        match verdicts.into_iter().flatten().next() {
            None => Ok(made),
            Some(wgpu::Error::OutOfMemory { .. }) => Err(Fault::OutOfMemory),
            Some(error) => Err(Fault::Refused(error.to_string())),
        }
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
        // wgpu discards a whole batch for one bad command, so nothing after it could be trusted.
        let on_error = signal.clone();
        self.device.on_uncaptured_error(Arc::new(move |error| {
            // wgpu tells of a destroyed device only later, once its queue is empty.
            on_error.lose(&format!("wgpu refused a call, as on a destroyed device: {error}"));
        }));
        let on_loss = signal.clone();
        self.device.set_device_lost_callback(move |reason, message| match reason {
            wgpu::DeviceLostReason::Destroyed => on_loss.lose("its wgpu device was destroyed"),
            wgpu::DeviceLostReason::Unknown => on_loss.lose(&message),
        });
        Ok(Box::new(Stream::new(self.clone(), signal)?))
    }
}
