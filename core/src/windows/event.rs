//! Waiting for overlapped I/O, in a way that a timeout or another thread can end.

use std::{
    io,
    os::windows::io::{AsRawHandle, OwnedHandle},
    ptr,
    time::Duration,
};

use windows_sys::Win32::{
    Foundation::{ERROR_IO_PENDING, ERROR_OPERATION_ABORTED, WAIT_OBJECT_0},
    System::{
        IO::{CancelIoEx, GetOverlappedResult, OVERLAPPED},
        Threading::{CreateEventW, SetEvent, WaitForMultipleObjects},
    },
};

use super::call::{check, has_code, milliseconds, owned};

fn event(stays_set: bool) -> io::Result<OwnedHandle> {
    // SAFETY: the event is new, with no name and default security.
    unsafe { owned(CreateEventW(ptr::null(), stays_set.into(), 0, ptr::null())) }
}

/// Ends one wait: the one that is under way, or else the next.
#[derive(Debug)]
pub(super) struct Interrupt(OwnedHandle);

impl Interrupt {
    pub fn new() -> io::Result<Self> {
        event(false).map(Self)
    }

    pub fn raise(&self) {
        // SAFETY: the handle is an open event, for which this cannot fail.
        unsafe { SetEvent(self.0.as_raw_handle()) };
    }
}

/// Tells when an operation is complete. It serves one at a time.
#[derive(Debug)]
pub(super) struct Completion(OwnedHandle);

impl Completion {
    pub fn new() -> io::Result<Self> {
        event(true).map(Self)
    }

    /// Runs the operation that `start` begins on `file`, and returns the bytes that it moved. If it is
    /// interrupted or takes too long, it is cancelled and the result is `None`.
    ///
    /// The system has finished with the operation's memory when this returns.
    pub fn run(
        &mut self,
        file: &OwnedHandle,
        interrupt: Option<&Interrupt>,
        timeout: Option<Duration>,
        start: impl FnOnce(*mut OVERLAPPED) -> i32,
    ) -> io::Result<Option<usize>> {
        let (file, done) = (file.as_raw_handle(), self.0.as_raw_handle());
        let mut operation = OVERLAPPED { hEvent: done, ..Default::default() };
        let operation = &raw mut operation;
        if let Err(error) = check(start(operation)) {
            if !has_code(&error, ERROR_IO_PENDING) {
                return Err(error);
            }
            let events = [done, interrupt.map_or(done, |it| it.0.as_raw_handle())];
            let (count, timeout) = (1 + u32::from(interrupt.is_some()), milliseconds(timeout));
            // SAFETY: the handles are open, and `operation` is pending on `file`.
            unsafe {
                if WaitForMultipleObjects(count, events.as_ptr(), 0, timeout) != WAIT_OBJECT_0 {
                    CancelIoEx(file, operation);
                }
            }
        }
        let mut bytes = 0;
        // SAFETY: `operation` was started on `file`. A cancelled one may yet succeed, so this waits.
        match check(unsafe { GetOverlappedResult(file, operation, &mut bytes, 1) }) {
            Err(error) if has_code(&error, ERROR_OPERATION_ABORTED) => Ok(None),
            outcome => outcome.map(|()| Some(bytes as usize)),
        }
    }
}
