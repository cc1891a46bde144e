//! Sections of memory, which peers open by name.
//!
//! A handle that the sender put into the receiver's process would leak if the sender died before
//! saying so, and the receiver would have to trust its number.
#![allow(unsafe_code)]

use std::{
    hash::{BuildHasher, RandomState},
    io,
    num::NonZeroU128,
    os::windows::io::{AsRawHandle, OwnedHandle},
};

use windows_sys::Win32::{
    Foundation::{
        ERROR_ALREADY_EXISTS, ERROR_COMMITMENT_LIMIT, GetLastError, INVALID_HANDLE_VALUE,
    },
    System::Memory::{
        CreateFileMappingW, FILE_MAP_READ, FILE_MAP_WRITE, MEM_COMMIT, MEMORY_BASIC_INFORMATION,
        MEMORY_MAPPED_VIEW_ADDRESS, MapViewOfFile, OpenFileMappingW, PAGE_READWRITE,
        UnmapViewOfFile, VirtualQuery,
    },
};

use tenure_core::{
    backend::Fault,
    extension::{owned, wide, with_private_access},
};

const ACCESS: u32 = FILE_MAP_READ | FILE_MAP_WRITE;

/// Memory that this user's processes can open by its key, for as long as one has it open.
#[derive(Debug)]
pub struct Section {
    handle: OwnedHandle,
    pub(super) key: NonZeroU128,
}

fn name_of(key: NonZeroU128) -> Vec<u16> {
    wide(format!(r"Local\tenure-{key:032x}"))
}

impl Section {
    fn create(bytes: u64) -> io::Result<Self> {
        let [high, low] = [0, 1].map(|half| u128::from(RandomState::new().hash_one(half)));
        let key = NonZeroU128::MIN | (high << 64 | low);
        let (name, high, low) = (name_of(key), (bytes >> 32) as u32, bytes as u32);
        // SAFETY: the name ends in a zero, and the handle is new.
        with_private_access(|access| unsafe {
            let (paging_file, name) = (INVALID_HANDLE_VALUE, name.as_ptr());
            let handle = CreateFileMappingW(paging_file, access, PAGE_READWRITE, high, low, name);
            let (is_taken, handle) = (GetLastError() == ERROR_ALREADY_EXISTS, owned(handle)?);
            if is_taken { Err(io::ErrorKind::AlreadyExists)? } else { Ok(Self { handle, key }) }
        })
    }

    pub(super) fn open(key: NonZeroU128) -> io::Result<Self> {
        let name = name_of(key);
        // SAFETY: the name ends in a zero, and the handle is new.
        Ok(Self { handle: unsafe { owned(OpenFileMappingW(ACCESS, 0, name.as_ptr())) }?, key })
    }
}

#[derive(Debug)]
pub(crate) struct Mapping(*mut u8);

// SAFETY: a view belongs to its process, and this only gives its address.
unsafe impl Send for Mapping {}
// SAFETY: likewise.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub fn create(len: usize) -> Result<(Self, Section), Fault> {
        let create = || {
            let section = Section::create(len.max(1) as u64)?;
            Ok((Self::of(&section, len)?, section))
        };
        create().map_err(|error: io::Error| {
            let is_over_limit = error.raw_os_error() == Some(ERROR_COMMITMENT_LIMIT as i32);
            if is_over_limit || error.kind() == io::ErrorKind::OutOfMemory {
                return Fault::OutOfMemory;
            }
            Fault::Refused(format!("no shared memory: {error}"))
        })
    }

    /// The bytes of a peer's memory that are sure to stay. `Err` says what is wrong with it.
    pub fn lasting_bytes(section: &Section) -> Result<u64, String> {
        let whole = Self::of(section, 0);
        let whole = whole.map_err(|error| format!("memory that cannot be mapped: {error}"))?;
        let mut pages = MEMORY_BASIC_INFORMATION::default();
        // SAFETY: the size is that of `pages`, which a failure leaves empty.
        unsafe { VirtualQuery(whole.0.cast(), &mut pages, size_of::<MEMORY_BASIC_INFORMATION>()) };
        // Pages that are only reserved fault when touched. Committed ones cannot be taken away.
        Ok(if pages.State == MEM_COMMIT { pages.RegionSize as u64 } else { 0 })
    }

    /// A `len` of 0 maps all of it.
    pub fn of(section: &Section, len: usize) -> io::Result<Self> {
        // SAFETY: the handle is open, and the system chooses a free address.
        let view = unsafe { MapViewOfFile(section.handle.as_raw_handle(), ACCESS, 0, 0, len) };
        if view.Value.is_null() {
            return Err(io::Error::last_os_error());
        }
        Ok(Self(view.Value.cast()))
    }

    pub fn start(&self) -> *mut u8 {
        self.0
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the view is this one's own, and whatever uses its bytes keeps this alive.
        unsafe { UnmapViewOfFile(MEMORY_MAPPED_VIEW_ADDRESS { Value: self.0.cast() }) };
    }
}
