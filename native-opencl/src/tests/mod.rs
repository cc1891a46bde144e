//! What the conformance suite cannot reach. These need a device with fine-grained shared virtual
//! memory whose kernels run in this process, such as PoCL's.
#![allow(unsafe_code)]

mod kernels;
mod memory;
mod order;

use std::time::Duration;

use opencl_sys::{CL_COMPLETE, CL_OUT_OF_RESOURCES};
use tenure_core::{Access, Device, DeviceOptions, Fence, Queue};

use crate::{
    DeviceExt, LeaseExt, adapter,
    driver::{Event, Owned},
    memory::Sharing,
};

const PATIENCE: Duration = Duration::from_secs(60);

fn open(sharing: Sharing) -> (Device, Queue) {
    let on_cpu = crate::devices().unwrap().into_iter().find(|info| info.software).unwrap();
    let device = adapter::open_with(&DeviceOptions::new().index(on_cpu.index), |_| Ok(sharing));
    let device = device.unwrap();
    (device.clone(), device.queue())
}

/// Holds a queue, as a borrower's long work would.
struct Gate {
    event: Owned,
    // PoCL 3.1 aborts if a command fails whose event nobody holds.
    _barrier: Event,
}

impl Gate {
    /// Also gives the fence that follows it.
    fn across(queue: &Queue) -> (Self, Fence) {
        Self::after(queue, || ())
    }

    /// One that may fail. PoCL 3.1 aborts if that happens while an earlier command still runs.
    fn across_idle(queue: &Queue) -> (Self, Fence) {
        Self::after(queue, || queue.fence().wait().unwrap())
    }

    fn after(queue: &Queue, prepare: impl FnOnce()) -> (Self, Fence) {
        let buffer = queue.zeros::<u8>(1).unwrap();
        let lease = queue.lease(&buffer, Access::Read).unwrap();
        prepare();
        let (context, raw) = (queue.device().opencl().unwrap().0, lease.opencl_queue().unwrap());
        // SAFETY: the context and the queue are live.
        let gate = unsafe {
            let event = create!(clCreateUserEvent(context), clReleaseEvent).unwrap();
            let barrier = enqueue!(clEnqueueBarrierWithWaitList(raw), after 1, &event.raw);
            Self { event, _barrier: barrier.unwrap() }
        };
        drop(lease);
        (gate, queue.fence())
    }

    fn fail(&self) {
        // SAFETY: the event is live.
        unsafe { call!(clSetUserEventStatus(self.event.raw, CL_OUT_OF_RESOURCES)) }.unwrap();
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        // SAFETY: the event is live. The call is refused if it has failed already.
        _ = unsafe { call!(clSetUserEventStatus(self.event.raw, CL_COMPLETE)) };
    }
}
