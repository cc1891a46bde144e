//! Device memory that other processes can reach: a sealed memory file, whose name says what it is.
//!
//! The kernel counts its descriptors and mappings, so it outlives any process that made it.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::ptr;

use crate::abi::{CUresult, Status};

const NAME: &str = "cuda-stand-in";
const SEALS: i32 = libc::F_SEAL_SHRINK | libc::F_SEAL_GROW;

#[derive(Clone, Copy)]
pub struct Label {
    /// No other memory of any process has it.
    pub id: u64,
    /// The device, as it is numbered when all are visible.
    pub card: usize,
    /// It was created for `cuMemExportToShareableHandle`.
    pub exportable: bool,
}

impl Label {
    pub fn new(card: usize, exportable: bool) -> Self {
        Self { id: RandomState::new().hash_one(std::process::id()), card, exportable }
    }

    /// `None` unless `path` leads to one of the stand-in's files.
    fn at(path: &str) -> Option<Self> {
        let target = fs::read_link(path).ok()?;
        let mut words = target.to_str()?.strip_prefix("/memfd:")?.strip_prefix(NAME)?.split(' ');
        let (id, card) = (words.nth(1)?.parse().ok()?, words.next()?.parse().ok()?);
        Some(Self { id, card, exportable: words.next()?.parse().ok()? })
    }
}

pub struct MemoryFile {
    file: File,
    pub base: usize,
    pub len: usize,
    pub label: Label,
}

impl MemoryFile {
    pub fn create(len: usize, label: Label) -> Status<Self> {
        let Label { id, card, exportable } = label;
        let name = CString::new(format!("{NAME} {id} {card} {exportable}")).unwrap_or_default();
        let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
        // SAFETY: the name is a C string, and the descriptor is new.
        let file = unsafe { File::from_raw_fd(checked(libc::memfd_create(name.as_ptr(), flags))?) };
        file.set_len(len as u64).or(Err(CUresult::OUT_OF_MEMORY))?;
        // SAFETY: the command takes a number.
        checked(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_ADD_SEALS, SEALS) })?;
        Self::map(file, 0, len, label)
    }

    /// What `process` has under `descriptor`, if that is such a file.
    pub fn open(process: u32, descriptor: RawFd) -> Option<Self> {
        let path = format!("/proc/{process}/fd/{descriptor}");
        // First, because opening anything else could block.
        Label::at(&path)?;
        let file = File::options().read(true).write(true).open(path).ok()?;
        let label = Label::at(&format!("/proc/self/fd/{}", file.as_raw_fd()))?;
        // SAFETY: the command takes no argument.
        let seals = checked(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GET_SEALS) }).ok()?;
        let len = file.metadata().ok().filter(|_| seals & SEALS == SEALS)?.len();
        Self::map(file, 0, len as usize, label).ok()
    }

    pub fn map(file: File, start: u64, len: usize, label: Label) -> Status<Self> {
        let (access, descriptor) = (libc::PROT_READ | libc::PROT_WRITE, file.as_raw_fd());
        // SAFETY: a new mapping disturbs nothing.
        match unsafe {
            libc::mmap(ptr::null_mut(), len, access, libc::MAP_SHARED, descriptor, start as _)
        } {
            libc::MAP_FAILED => Err(CUresult::OUT_OF_MEMORY),
            base => Ok(Self { file, base: base as usize, len, label }),
        }
    }

    pub fn descriptor(&self) -> RawFd {
        self.file.as_raw_fd()
    }

    /// A descriptor for the caller to close. Nothing promises that `exec` closes it.
    pub fn duplicate(&self) -> Status<RawFd> {
        // SAFETY: the descriptor is open.
        checked(unsafe { libc::dup(self.descriptor()) })
    }

    /// Lets the process that made it see that this one uses it, until this is dropped or dies.
    pub fn announce_use(&self) -> Status {
        self.file.lock_shared().or(Err(CUresult::OPERATING_SYSTEM))
    }

    pub fn is_used_elsewhere(&self) -> bool {
        self.file.try_lock().map(|()| self.file.unlock()).is_err()
    }
}

impl Drop for MemoryFile {
    fn drop(&mut self) {
        // A child that has yet to call `exec` would keep the lock.
        let _ = self.file.unlock();
        // SAFETY: these pages came from `mmap`.
        unsafe { libc::munmap(self.base as *mut _, self.len) };
    }
}

fn checked(result: i32) -> Status<i32> {
    if result < 0 { Err(CUresult::OPERATING_SYSTEM) } else { Ok(result) }
}
