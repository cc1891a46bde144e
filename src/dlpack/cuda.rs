//! Lending CUDA memory to a consumer whose streams are unknown.
#![allow(unsafe_code)]

use std::{mem::ManuallyDrop, thread, time::Duration};

use bytemuck::Pod;
use tenure_core::{backend::Fault, extension};

use super::{DLDevice, abi, export::Lent};
use crate::{
    Access, Buffer, Claim, Lease, Queue, Result,
    cuda::{
        DeviceExt, LeaseExt,
        cudarc::driver::sys::{self, CUcontext},
    },
};

/// The driver refuses to wait for a context while any of its streams is being captured.
const CAPTURE_UNSUPPORTED: u32 = 900;
const RETRY: Duration = Duration::from_millis(10);

/// A lease lets its own queue go on, so a claim keeps that off the bytes too.
struct Holds {
    lease: Lease,
    _claim: Claim<u8>,
}

struct Loan(Option<Holds>);

#[track_caller]
pub(super) fn lend<T: Pod>(queue: &Queue, buffer: &Buffer<T>, access: Access) -> Result<Lent> {
    let claim = buffer.cast::<u8>()?.claim(access)?;
    let lease = queue.lease_native(&claim, access)?;
    queue.fence().wait()?;
    let address = lease.cuda_pointer().unwrap_or_default();
    let device = DLDevice { device_type: abi::CUDA, device_id: queue.device().info().index as i32 };
    Ok(Lent {
        address,
        device,
        is_copy: false,
        owner: Box::new(Loan(Some(Holds { lease, _claim: claim }))),
    })
}

impl Drop for Loan {
    /// Consumers call the deleter when their last handle goes, with their work still running.
    fn drop(&mut self) {
        let Some(holds) = self.0.take().filter(|holds| !holds.settle()) else { return };
        // With no thread, the memory stays held for ever.
        let holds = ManuallyDrop::new(holds);
        drop(thread::Builder::new().name("tenure-dlpack".into()).spawn(move || {
            let holds = ManuallyDrop::into_inner(holds);
            while !holds.settle() {
                thread::sleep(RETRY);
            }
        }));
    }
}

impl Holds {
    /// Waits for the consumer's work. Returns `false` if that must be tried again.
    fn settle(&self) -> bool {
        let device = self.lease.queue().device();
        let Some(context) = device.cuda_context().filter(|_| device.check().is_ok()) else {
            return true;
        };
        // SAFETY: the lease keeps the device open, and so its context.
        match unsafe { synchronize(context) } {
            Err(CAPTURE_UNSUPPORTED) => return false,
            // The memory must not be reused under that work.
            Err(code) => {
                let cause =
                    format!("a DLPack tensor's work could not be waited for: CUDA error {code}");
                drop(extension::explain(&device, Fault::Lost(cause)));
            }
            Ok(()) => {}
        }
        true
    }
}

/// Looks the calls up, because cudarc's own return an enum that a newer driver's codes overflow.
///
/// # Safety
/// `context` is a living context.
unsafe fn synchronize(context: CUcontext) -> Result<(), u32> {
    const NOT_FOUND: u32 = 500;
    type Push = unsafe extern "C" fn(CUcontext) -> u32;
    type Wait = unsafe extern "C" fn() -> u32;
    type Pop = unsafe extern "C" fn(*mut CUcontext) -> u32;
    let check = |code| if code == 0 { Ok(()) } else { Err(code) };
    // SAFETY: the driver is loaded, since it has a context, and these are its signatures.
    unsafe {
        let driver = sys::culib();
        let (Ok(push), Ok(wait), Ok(pop)) = (
            driver.get::<Push>(b"cuCtxPushCurrent_v2\0"),
            driver.get::<Wait>(b"cuCtxSynchronize\0"),
            driver.get::<Pop>(b"cuCtxPopCurrent_v2\0"),
        ) else {
            return Err(NOT_FOUND);
        };
        check(push(context))?;
        check(wait()).and(check(pop(&mut std::ptr::null_mut())))
    }
}
