//! This user's processes.

use std::{
    io,
    os::windows::io::{AsRawHandle, OwnedHandle},
    time::Duration,
};

use windows_sys::Win32::{
    Foundation::{ERROR_INVALID_PARAMETER, WAIT_OBJECT_0},
    System::{
        ProcessStatus::K32EnumProcesses,
        Threading::{
            OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE,
            QueryFullProcessImageNameW, WaitForSingleObject,
        },
    },
};

use super::{
    call::{check, has_code, milliseconds, owned},
    user,
};

/// A process of the same user as this one.
#[derive(Debug)]
pub struct OwnProcess(OwnedHandle);

impl OwnProcess {
    /// `None` if it has ended. Fails if it is another user's.
    pub(super) fn open(id: u32) -> io::Result<Option<Self>> {
        let access = PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_SYNCHRONIZE;
        // SAFETY: the handle is new.
        let process = match unsafe { owned(OpenProcess(access, 0, id)) } {
            Err(error) if has_code(&error, ERROR_INVALID_PARAMETER) => return Ok(None),
            opened => Self(opened?),
        };
        match user::of_process(process.0.as_raw_handle()) {
            Err(_) if process.ends_within(Duration::ZERO) => Ok(None),
            user => user::check_is_current(&user?).map(|()| Some(process)),
        }
    }

    pub(crate) fn ids() -> io::Result<Vec<u32>> {
        let (mut ids, mut bytes) = (vec![0u32; 1 << 16], 0);
        let size = size_of_val(&*ids) as u32;
        // SAFETY: the size is that of the list.
        check(unsafe { K32EnumProcesses(ids.as_mut_ptr(), size, &mut bytes) })?;
        ids.truncate(bytes as usize / size_of::<u32>());
        ids.retain(|id| matches!(Self::open(*id), Ok(Some(_))));
        Ok(ids)
    }

    /// The name of its program's file.
    pub fn name(&self) -> Option<String> {
        let mut path = [0; 1024];
        let (process, mut len) = (self.0.as_raw_handle(), path.len() as u32);
        // SAFETY: the handle is open, and the length is that of `path`.
        check(unsafe { QueryFullProcessImageNameW(process, 0, path.as_mut_ptr(), &mut len) })
            .ok()?;
        String::from_utf16_lossy(&path[..len as usize]).rsplit('\\').next().map(Into::into)
    }

    /// Waits at most `timeout` for its end.
    pub fn ends_within(&self, timeout: Duration) -> bool {
        let timeout = milliseconds(Some(timeout));
        // SAFETY: the handle is open.
        unsafe { WaitForSingleObject(self.0.as_raw_handle(), timeout) == WAIT_OBJECT_0 }
    }
}
