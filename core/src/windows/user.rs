//! Users, as the text of their security identifiers (SIDs), and access for one alone.

use std::{
    ffi::c_void,
    io,
    os::windows::io::{AsRawHandle, OwnedHandle},
    ptr, slice,
};

use windows_sys::Win32::{
    Foundation::{HANDLE, LocalFree},
    Security::{
        Authorization::{
            ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW,
            GetSecurityInfo, SDDL_REVISION_1, SE_KERNEL_OBJECT,
        },
        GetTokenInformation, OWNER_SECURITY_INFORMATION, PSID, SECURITY_ATTRIBUTES,
        SECURITY_MAX_SID_SIZE, TOKEN_QUERY, TOKEN_USER, TokenUser,
    },
    System::Threading::{GetCurrentProcess, OpenProcessToken},
};

use super::call::{check, owned, wide};

/// Memory that the system has allocated for a result.
struct Allocated(*mut c_void);

impl Drop for Allocated {
    fn drop(&mut self) {
        // SAFETY: it is null, or from a call that asks for `LocalFree`.
        unsafe { LocalFree(self.0) };
    }
}

pub(super) fn current() -> io::Result<String> {
    // SAFETY: this has no preconditions, and its result needs no closing.
    of_process(unsafe { GetCurrentProcess() })
}

pub(super) fn of_process(process: HANDLE) -> io::Result<String> {
    #[repr(C)]
    struct Answer(TOKEN_USER, [u8; SECURITY_MAX_SID_SIZE as usize]);

    let (mut token, mut answer) = (ptr::null_mut(), Answer(TOKEN_USER::default(), [0; _]));
    let (to, size) = ((&raw mut answer).cast(), size_of::<Answer>() as u32);
    // SAFETY: the token is new. The answer has room for any SID, and then points to its own.
    unsafe {
        check(OpenProcessToken(process, TOKEN_QUERY, &mut token))?;
        let token = owned(token)?;
        check(GetTokenInformation(token.as_raw_handle(), TokenUser, to, size, &mut 0))?;
        text_of(answer.0.User.Sid)
    }
}

pub(super) fn owner_of(object: &OwnedHandle) -> io::Result<String> {
    let (mut owner, mut descriptor) = (ptr::null_mut(), Allocated(ptr::null_mut()));
    // SAFETY: the handle is open, and `owner` then points into `descriptor`.
    unsafe {
        match GetSecurityInfo(
            object.as_raw_handle(),
            SE_KERNEL_OBJECT,
            OWNER_SECURITY_INFORMATION,
            &mut owner,
            ptr::null_mut(),
            ptr::null_mut(),
            ptr::null_mut(),
            &mut descriptor.0,
        ) {
            0 if owner.is_null() => Ok("nobody".into()),
            0 => text_of(owner),
            code => Err(io::Error::from_raw_os_error(code as i32)),
        }
    }
}

/// # Safety
/// `sid` points to a SID.
unsafe fn text_of(sid: PSID) -> io::Result<String> {
    let mut text = ptr::null_mut();
    // SAFETY: the call makes a string that ends in a zero, which lives until `_allocated` is dropped.
    unsafe {
        check(ConvertSidToStringSidW(sid, &mut text))?;
        let _allocated = Allocated(text.cast());
        let len = (0..).take_while(|at| *text.add(*at) != 0).count();
        Ok(String::from_utf16_lossy(slice::from_raw_parts(text, len)))
    }
}

pub(super) fn check_is_current(user: &str) -> io::Result<()> {
    if user == current()? {
        return Ok(());
    }
    let problem = format!("its other end is user {user}; run both processes as one user");
    Err(io::Error::new(io::ErrorKind::PermissionDenied, problem))
}

/// Calls `create` with the attributes of an object that this user owns, and nobody else can open.
pub fn with_private_access<T>(
    create: impl FnOnce(&SECURITY_ATTRIBUTES) -> io::Result<T>,
) -> io::Result<T> {
    let user = current()?;
    let text = wide(format!("O:{user}D:P(A;;GA;;;{user})"));
    let mut descriptor = Allocated(ptr::null_mut());
    // SAFETY: the text ends in a zero, and the size is optional.
    check(unsafe {
        ConvertStringSecurityDescriptorToSecurityDescriptorW(
            text.as_ptr(),
            SDDL_REVISION_1,
            &mut descriptor.0,
            ptr::null_mut(),
        )
    })?;
    create(&SECURITY_ATTRIBUTES {
        nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
        lpSecurityDescriptor: descriptor.0,
        bInheritHandle: 0,
    })
}
