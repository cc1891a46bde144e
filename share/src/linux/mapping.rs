//! Memory files whose size is sealed, since touching a page past a file's end is fatal.

use std::{io, os::fd::OwnedFd};

use memmap2::{MmapOptions, MmapRaw};
use rustix::fs::{self, MemfdFlags, SealFlags};

use tenure_core::backend::Fault;

#[derive(Debug)]
pub(crate) struct Mapping(MmapRaw);

impl Mapping {
    pub fn create(len: usize) -> Result<(Self, OwnedFd), Fault> {
        // The kernel grants a memory file of any size, and kills a process once it is filled. It
        // does refuse private memory that could never be had, so ask for that much first.
        drop(MmapOptions::new().len(len).map_anon().map_err(|_| Fault::OutOfMemory)?);
        let create = || {
            let file = fs::memfd_create("tenure", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
            fs::ftruncate(&file, len as u64)?;
            fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
            Ok((Self::of(&file, len)?, file))
        };
        create().map_err(|error: io::Error| match error.kind() {
            io::ErrorKind::OutOfMemory => Fault::OutOfMemory,
            _ => Fault::Refused(format!("no shared memory: {error}; check `ulimit -n`")),
        })
    }

    /// The bytes of a peer's memory that are sure to stay. `Err` says what is wrong with it.
    pub fn lasting_bytes(file: &OwnedFd) -> Result<u64, String> {
        if !fs::fcntl_get_seals(file).is_ok_and(|seals| seals.contains(SealFlags::SHRINK)) {
            return Err("a descriptor that is not a memory file sealed against shrinking".into());
        }
        Ok(fs::fstat(file).map_or(0, |status| status.st_size as u64))
    }

    pub fn of(file: &OwnedFd, len: usize) -> io::Result<Self> {
        MmapOptions::new().len(len).map_raw(file).map(Self)
    }

    pub fn start(&self) -> *mut u8 {
        self.0.as_mut_ptr()
    }
}
