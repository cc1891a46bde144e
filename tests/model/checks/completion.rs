//! The completion thread that the CUDA and OpenCL backends share.

use std::sync::Arc;

use tenure_core::{
    BackendKind, DeviceInfo, DeviceOptions, MemoryKind,
    backend::{
        Backend, Code, Command, Completion, Direction, Fault, Mark, Object, Progress, Rules,
        Signal, Stream, Watched,
    },
    extension,
};

use crate::{callbacks::abandon, rig::*};

/// A driver that does nothing, and whose work ends whenever the scheduler lets it.
struct Idle;

impl Watched for Idle {
    // The other sort spins by the clock, which no schedule can repeat.
    const IS_POLLED: bool = true;

    fn wait(&self) -> Result<(), String> {
        std::preempt();
        Ok(())
    }
}

// SAFETY: it has no memory, and runs no work.
unsafe impl Backend for Idle {
    fn allocate(&self, _: MemoryKind, _: u64) -> Result<Object, Fault> {
        Ok(Arc::new(()))
    }

    fn staging(&self, _: Direction, _: u64) -> Result<Object, Fault> {
        Err(Fault::OutOfMemory)
    }

    fn read_staging(&self, _: &Object, _: u64, _: &mut [u8]) -> Result<(), Fault> {
        Err(Fault::OutOfMemory)
    }

    fn compile(&self, _: Code<'_>) -> Result<Object, Fault> {
        Err(Fault::OutOfMemory)
    }

    fn stream(&self, signal: Signal) -> Result<Box<dyn Stream>, Fault> {
        Ok(Box::new(Events(Completion::new(Progress::new(signal), "completion"))))
    }
}

struct Events(Completion<Idle>);

impl Stream for Events {
    fn record(&mut self, _: Command<'_>) -> Result<(), Fault> {
        Ok(())
    }

    fn flush(&mut self, mark: Mark) -> Result<(), Fault> {
        self.0.watch(mark, Idle)
    }
}

#[test]
fn every_fence_is_reached_even_if_a_callback_closes_the_device() {
    explore(&[Sort::Paged], |_| {
        let info = DeviceInfo::new(BackendKind::Host, 0, "idle".into(), String::new());
        let queue = extension::open(Idle, info, Rules::default(), &DeviceOptions::new())?.queue();
        let (buffer, own) = (filled(&queue, 1)?, queue.clone());
        abandon(queue.fence().into_future(), move || filled(&own, 2).map(drop).unwrap());
        let last = queue.fill(&buffer, 3)?;
        buffer.on_release(move || drop(queue))?;
        race(
            || last.wait(),
            move || {
                drop(buffer);
                Ok(())
            },
        )
        .map(drop)
    });
}
