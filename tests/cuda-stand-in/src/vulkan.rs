//! What is behind the descriptors that lavapipe and `tests/vulkan-semaphores` export.
#![allow(unsafe_code)]

use std::fs::File;
use std::os::fd::{BorrowedFd, FromRawFd, RawFd};
use std::os::unix::fs::FileExt;

/// A copy of the caller's descriptor, and the first words of its file.
fn words_of<const N: usize>(descriptor: RawFd) -> Option<(File, [u64; N])> {
    // SAFETY: the entry point's caller vouches for the descriptor.
    let borrowed = (descriptor >= 0).then(|| unsafe { BorrowedFd::borrow_raw(descriptor) })?;
    let (file, mut words) = (File::from(borrowed.try_clone_to_owned().ok()?), [[0; 8]; N]);
    file.read_exact_at(words.as_flattened_mut(), 0).ok()?;
    Some((file, words.map(u64::from_ne_bytes)))
}

/// An import that succeeds takes the caller's descriptor.
pub fn close(descriptor: RawFd) {
    // SAFETY: the caller has given it up.
    drop(unsafe { File::from_raw_fd(descriptor) });
}

pub struct Memory {
    pub file: File,
    /// Where the bytes start in the file, and how many there are.
    pub start: u64,
    pub len: u64,
}

impl Memory {
    /// lavapipe's file begins with its own length and the place of its data.
    pub fn behind(descriptor: RawFd) -> Option<Self> {
        let (file, [length, start]) = words_of(descriptor)?;
        let len = length
            .checked_sub(start)
            .filter(|_| file.metadata().is_ok_and(|it| it.len() == length))?;
        Some(Self { file, start, len })
    }
}

/// A timeline, as two functions of this process.
#[derive(Clone, Copy)]
pub struct Semaphore {
    number: u64,
    signal: extern "C" fn(u64, u64),
    wait: extern "C" fn(u64, u64),
}

impl Semaphore {
    pub fn behind(descriptor: RawFd) -> Option<Self> {
        let (_, [magic, process, number, signal, wait]) = words_of(descriptor)?;
        let is_one =
            magic.to_ne_bytes() == *b"timeline" && process == u64::from(std::process::id());
        // SAFETY: the file says that they are such functions, of a library that is never unloaded.
        let function = |address: u64| unsafe {
            std::mem::transmute::<usize, extern "C" fn(u64, u64)>(address as usize)
        };
        is_one.then(|| Self { number, signal: function(signal), wait: function(wait) })
    }

    pub fn signal(self, value: u64) {
        (self.signal)(self.number, value);
    }

    pub fn wait(self, value: u64) {
        (self.wait)(self.number, value);
    }
}
