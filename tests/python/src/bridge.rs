//! `tenure::dlpack` behind C functions, which Python loads with ctypes.
//!
//! Each call opens a device of its own, and every handle to that is gone when it returns.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, CString, c_char, c_void},
    ptr::NonNull,
    sync::atomic::{AtomicU32, Ordering},
};

use tenure::{Access, Device, DeviceOptions, Queue, Result, dlpack::Tensor};

/// # Safety
/// `backend` is a C string.
unsafe fn open(backend: *const c_char) -> Result<Queue> {
    // SAFETY: as the caller promises.
    let backend = unsafe { CStr::from_ptr(backend) }.to_string_lossy().parse()?;
    Ok(Device::open(&DeviceOptions::new().backend(backend)).wait()?.queue())
}

/// Null, or the message, which is leaked.
fn report(call: impl FnOnce() -> Result<()>) -> *const c_char {
    call().err().map_or(std::ptr::null(), |error| {
        CString::new(error.to_string()).unwrap_or_default().into_raw()
    })
}

/// Exports the floats 1 to 6, which are a view, as two rows. Counts the release of their memory.
///
/// # Safety
/// `backend` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn export_rows(
    backend: *const c_char,
    writable: bool,
    legacy: bool,
    releases: &'static AtomicU32,
    raw: &mut Option<NonNull<c_void>>,
) -> *const c_char {
    report(|| {
        // SAFETY: as the caller promises.
        let queue = unsafe { open(backend) }?;
        let buffer = queue.upload(&[0.0f32, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?.view(1..)?;
        buffer.on_release(|| _ = releases.fetch_add(1, Ordering::SeqCst))?;
        let access = if writable { Access::Write } else { Access::Read };
        let tensor = Tensor::export(&queue, &buffer, &[2, 3], access)?;
        *raw = Some(if legacy { tensor.into_legacy()?.cast() } else { tensor.into_raw().cast() });
        Ok(())
    })
}

/// Imports a tensor of floats, sums it, and fills it with the sum.
///
/// # Safety
/// `backend` is a C string, and `raw` a tensor of that form.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fill_with_sum(
    backend: *const c_char,
    raw: NonNull<c_void>,
    legacy: bool,
    sum: &mut f32,
) -> *const c_char {
    report(|| {
        // SAFETY: as the caller promises.
        let (tensor, queue) = unsafe {
            let (old, new) = (raw.cast(), raw.cast());
            (if legacy { Tensor::from_legacy(old) } else { Tensor::from_raw(new) }?, open(backend)?)
        };
        let buffer = tensor.import::<f32>(&queue)?;
        *sum = queue.read(&buffer).wait()?.iter().sum();
        queue.fill(&buffer, *sum)?.wait()
    })
}
