//! The listening end of a pipe.

use std::{
    ffi::OsStr,
    io,
    os::windows::io::{AsRawHandle, OwnedHandle},
    ptr,
};

use windows_sys::Win32::{
    Foundation::{ERROR_ACCESS_DENIED, ERROR_NO_DATA, ERROR_PIPE_CONNECTED},
    Storage::FileSystem::{
        FILE_FLAG_FIRST_PIPE_INSTANCE, FILE_FLAG_OVERLAPPED, PIPE_ACCESS_DUPLEX,
    },
    System::Pipes::{
        ConnectNamedPipe, CreateNamedPipeW, GetNamedPipeClientProcessId, GetNamedPipeHandleStateW,
        PIPE_READMODE_MESSAGE, PIPE_REJECT_REMOTE_CLIENTS, PIPE_TYPE_BYTE, PIPE_TYPE_MESSAGE,
        PIPE_UNLIMITED_INSTANCES,
    },
};

use super::{
    call::{check, has_code, owned, wide},
    event::{Completion, Interrupt},
    pipe::{Framing, Pipe, path_of},
    user::with_private_access,
};
use crate::foreign::Mutex;

const BUFFER_BYTES: u32 = 64 << 10;

/// A name that this user's processes on this machine can connect to.
///
/// The system queues no clients: one can connect, and the next must wait until that is accepted.
#[derive(Debug)]
pub struct Server {
    path: Vec<u16>,
    framing: Framing,
    /// The instance of the pipe that the next client gets.
    next: Mutex<(OwnedHandle, Completion)>,
    interrupt: Interrupt,
}

impl Server {
    /// Takes `name`, which has no backslash.
    ///
    /// # Errors
    /// [`io::ErrorKind::AddrInUse`] if it is taken, or a connection that was made to it is still open.
    pub fn bind(name: &OsStr, framing: Framing) -> io::Result<Self> {
        let path = wide(path_of(name)?);
        let first = match instance(&path, framing, FILE_FLAG_FIRST_PIPE_INSTANCE) {
            Err(error) if has_code(&error, ERROR_ACCESS_DENIED) => Err(io::ErrorKind::AddrInUse)?,
            first => first?,
        };
        // Wine 8 ignores that flag.
        if instances_of(&first)? > 1 {
            Err(io::ErrorKind::AddrInUse)?;
        }
        let next = Mutex::new((first, Completion::new()?));
        Ok(Self { path, framing, next, interrupt: Interrupt::new()? })
    }

    /// Waits for a client. `None` if it is [interrupted](Self::interrupt).
    ///
    /// # Errors
    /// [`io::ErrorKind::PermissionDenied`] if the client is another user's. It listens on.
    pub fn accept(&self) -> io::Result<Option<Pipe>> {
        let (next, completion) = &mut *self.next.lock();
        // SAFETY: the handle is an open instance of a pipe.
        let connected = completion.run(next, Some(&self.interrupt), None, |operation| unsafe {
            ConnectNamedPipe(next.as_raw_handle(), operation)
        });
        match connected {
            Ok(None) => return Ok(None),
            Ok(Some(_)) => {}
            // The client came before this call, and may have gone again.
            Err(error) if has_code(&error, ERROR_PIPE_CONNECTED) => {}
            Err(error) if has_code(&error, ERROR_NO_DATA) => {}
            Err(error) => return Err(error),
        }
        let connected = std::mem::replace(next, instance(&self.path, self.framing, 0)?);
        Pipe::new(connected, GetNamedPipeClientProcessId).map(Some)
    }

    /// Makes the [`accept`](Self::accept) that is waiting, or the next that would, return.
    pub fn interrupt(&self) {
        self.interrupt.raise();
    }
}

fn instance(path: &[u16], framing: Framing, flags: u32) -> io::Result<OwnedHandle> {
    let mode = match framing {
        Framing::Bytes => PIPE_TYPE_BYTE,
        Framing::Messages => PIPE_TYPE_MESSAGE | PIPE_READMODE_MESSAGE,
    };
    // SAFETY: the path ends in a zero, and the handle is new.
    with_private_access(|access| unsafe {
        owned(CreateNamedPipeW(
            path.as_ptr(),
            PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | flags,
            mode | PIPE_REJECT_REMOTE_CLIENTS,
            PIPE_UNLIMITED_INSTANCES,
            BUFFER_BYTES,
            BUFFER_BYTES,
            0,
            access,
        ))
    })
}

fn instances_of(pipe: &OwnedHandle) -> io::Result<u32> {
    let (pipe, mut count, none) = (pipe.as_raw_handle(), 0, ptr::null_mut());
    // SAFETY: the handle is open, and every answer is optional.
    check(unsafe { GetNamedPipeHandleStateW(pipe, none, &mut count, none, none, none.cast(), 0) })?;
    Ok(count)
}
