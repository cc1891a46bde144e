//! Lending CUDA memory to a consumer whose streams are unknown.
#![allow(unsafe_code)]

use bytemuck::Pod;
use tenure_core::backend::{self, Fault};

use super::{DLDevice, abi, export::Lent};
use crate::{
    Access, Buffer, Claim, Lease, Queue, Result,
    cuda::{
        DeviceExt, LeaseExt,
        cudarc::driver::sys::{self, CUcontext},
    },
};

/// A lease lets its own queue go on, so a claim keeps that off the bytes too.
struct Loan<T> {
    lease: Lease,
    _claim: Claim<T>,
}

#[track_caller]
pub(super) fn lend<T: Pod>(queue: &Queue, buffer: &Buffer<T>, access: Access) -> Result<Lent> {
    let claim = buffer.claim(access)?;
    let lease = queue.lease(&claim, access)?;
    queue.fence().wait()?;
    let address = lease.cuda_pointer().unwrap_or_default();
    let device = DLDevice { device_type: abi::CUDA, device_id: queue.device().info().index as i32 };
    Ok(Lent { address, device, is_copy: false, owner: Box::new(Loan { lease, _claim: claim }) })
}

impl<T> Drop for Loan<T> {
    /// Consumers call the deleter when their last handle goes, with their work still running.
    fn drop(&mut self) {
        let device = self.lease.queue().device();
        if let Some(context) = device.cuda_context()
            && device.check().is_ok()
            // SAFETY: the lease keeps the device open, and so its context.
            && let Err(cause) = unsafe { synchronize(context) }
        {
            // The memory must not be reused under that work.
            let cause = format!("a DLPack tensor's work could not be waited for: {cause}");
            drop(backend::explain(&device, Fault::Lost(cause)));
        }
    }
}

/// Looks the calls up, because cudarc's own return an enum that a newer driver's codes overflow.
///
/// # Safety
/// `context` is a living context.
unsafe fn synchronize(context: CUcontext) -> Result<(), String> {
    type Push = unsafe extern "C" fn(CUcontext) -> u32;
    type Wait = unsafe extern "C" fn() -> u32;
    type Pop = unsafe extern "C" fn(*mut CUcontext) -> u32;
    let check = |code| if code == 0 { Ok(()) } else { Err(format!("CUDA error {code}")) };
    // SAFETY: the driver is loaded, since it has a context, and these are its signatures.
    unsafe {
        let driver = sys::culib();
        let (Ok(push), Ok(wait), Ok(pop)) = (
            driver.get::<Push>(b"cuCtxPushCurrent_v2\0"),
            driver.get::<Wait>(b"cuCtxSynchronize\0"),
            driver.get::<Pop>(b"cuCtxPopCurrent_v2\0"),
        ) else {
            return Err("the driver lacks the calls".into());
        };
        check(push(context))?;
        check(wait()).and(check(pop(&mut std::ptr::null_mut())))
    }
}
