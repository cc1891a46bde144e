//! One end of a connected pipe.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io,
    os::windows::{
        fs::OpenOptionsExt,
        io::{AsRawHandle, OwnedHandle},
    },
    ptr,
    time::{Duration, Instant},
};

use windows_sys::Win32::{
    Foundation::{ERROR_MORE_DATA, ERROR_PIPE_BUSY, HANDLE},
    Storage::FileSystem::{FILE_FLAG_OVERLAPPED, ReadFile, SECURITY_IDENTIFICATION, WriteFile},
    System::Pipes::{
        GetNamedPipeServerProcessId, PIPE_READMODE_MESSAGE, SetNamedPipeHandleState, WaitNamedPipeW,
    },
};

use super::{
    call::{check, has_code, milliseconds, wide},
    event::{Completion, Interrupt},
    process::OwnProcess,
    user,
};
use crate::foreign::Mutex;

/// What a pipe carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// A stream.
    Bytes,
    /// Each write arrives whole, as one read.
    Messages,
}

/// A connection to a process of this user's. Once the other end has closed, reading gives what is
/// left, and then fails with [`io::ErrorKind::BrokenPipe`].
#[derive(Debug)]
pub struct Pipe {
    handle: OwnedHandle,
    reading: Mutex<Completion>,
    writing: Mutex<Completion>,
    interrupt: Interrupt,
    /// The process at the other end.
    pub peer_id: u32,
    /// `None` if that had ended already.
    pub peer: Option<OwnProcess>,
}

/// All users have one namespace of pipes, so each name begins with its user.
pub(super) fn path_of(name: &OsStr) -> io::Result<OsString> {
    const MOST_CHARACTERS: usize = 256;
    let mut path = OsString::from(format!(r"\\.\pipe\tenure-{}-", user::current()?));
    path.push(name);
    match (wide(&path).len() - 1).saturating_sub(MOST_CHARACTERS) {
        0 => Ok(path),
        spare => Err(io::Error::other(format!(
            "it is {spare} characters too long for a pipe's name; choose another"
        ))),
    }
}

impl Pipe {
    /// Connects to the server of that name.
    ///
    /// # Errors
    /// [`io::ErrorKind::WouldBlock`] if it has not accepted within `patience`, and
    /// [`io::ErrorKind::PermissionDenied`] if it is another user's.
    pub fn connect(name: &OsStr, framing: Framing, patience: Duration) -> io::Result<Self> {
        let (path, began) = (path_of(name)?, Instant::now());
        let mut options = File::options();
        options.read(true).write(true).custom_flags(FILE_FLAG_OVERLAPPED);
        // Or a server that has taken the name could act as this user.
        options.security_qos_flags(SECURITY_IDENTIFICATION);
        let handle = loop {
            match options.open(&path) {
                Err(error) if has_code(&error, ERROR_PIPE_BUSY) => {}
                opened => break OwnedHandle::from(opened?),
            }
            let left = patience.checked_sub(began.elapsed()).filter(|left| !left.is_zero());
            let left = left.ok_or(io::ErrorKind::WouldBlock)?;
            // SAFETY: the name ends in a zero. Whatever the outcome, opening tells how things are.
            unsafe { WaitNamedPipeW(wide(&path).as_ptr(), milliseconds(Some(left))) };
        };
        // The server's process may have ended and its number been reused, but the owner stays.
        user::check_is_current(&user::owner_of(&handle)?)?;
        if framing == Framing::Messages {
            let (pipe, mode) = (handle.as_raw_handle(), PIPE_READMODE_MESSAGE);
            // SAFETY: the handle is open, and the last two are optional.
            check(unsafe { SetNamedPipeHandleState(pipe, &mode, ptr::null(), ptr::null()) })?;
        }
        Self::new(handle, GetNamedPipeServerProcessId)
    }

    pub(super) fn new(
        handle: OwnedHandle,
        ask_for_peer: unsafe extern "system" fn(HANDLE, *mut u32) -> i32,
    ) -> io::Result<Self> {
        let mut peer_id = 0;
        // SAFETY: it takes an open pipe, and a place for the answer.
        check(unsafe { ask_for_peer(handle.as_raw_handle(), &mut peer_id) })?;
        Ok(Self {
            peer: OwnProcess::open(peer_id)?,
            peer_id,
            handle,
            reading: Mutex::new(Completion::new()?),
            writing: Mutex::new(Completion::new()?),
            interrupt: Interrupt::new()?,
        })
    }

    /// Returns the bytes read, or `None` after a timeout or an [interruption](Self::interrupt). A
    /// message that is longer than `into` loses its end.
    pub fn read(&self, into: &mut [u8], timeout: Option<Duration>) -> io::Result<Option<usize>> {
        let completion = &mut *self.reading.lock();
        let mut read = |into: &mut [u8]| {
            let (pipe, len) = (self.handle.as_raw_handle(), length_of(into));
            // SAFETY: `into` has that length, and outlives the operation.
            completion.run(&self.handle, Some(&self.interrupt), timeout, |operation| unsafe {
                ReadFile(pipe, into.as_mut_ptr(), len, ptr::null_mut(), operation)
            })
        };
        match read(into) {
            Err(error) if has_code(&error, ERROR_MORE_DATA) => {
                while read(&mut [0; 4096]).is_err_and(|error| has_code(&error, ERROR_MORE_DATA)) {}
                Ok(Some(into.len()))
            }
            outcome => outcome,
        }
    }

    /// Returns the bytes written, or `None` if there was no room within `timeout`.
    pub fn write(&self, bytes: &[u8], timeout: Option<Duration>) -> io::Result<Option<usize>> {
        let (pipe, len) = (self.handle.as_raw_handle(), length_of(bytes));
        // SAFETY: `bytes` has that length, and outlives the operation.
        self.writing.lock().run(&self.handle, None, timeout, |operation| unsafe {
            WriteFile(pipe, bytes.as_ptr(), len, ptr::null_mut(), operation)
        })
    }

    /// Makes the [`read`](Self::read) that is waiting, or the next that would, return.
    pub fn interrupt(&self) {
        self.interrupt.raise();
    }
}

fn length_of(bytes: &[u8]) -> u32 {
    bytes.len().try_into().unwrap_or(u32::MAX)
}
