//! The host bytes behind an allocation.
//!
//! No reference to them is ever formed: the caller may be touching pinned bytes at the same time,
//! and noticing that is part of the job.
#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::MemoryFile;
use super::history::History;
use crate::abi::{CUresult, Status};

/// No byte is zero, and as a float of 16, 32 or 64 bits it is absurd or not a number.
const JUNK: [u8; 4] = [0xb3, 0xff, 0xfd, 0xff];
/// Junk is written this much at a time on first touch, so untouched memory costs nothing.
const CHUNK: usize = 2 << 20;
const SMALL: usize = 64 << 10;

/// A count of bytes in use.
#[derive(Default)]
pub struct Meter(Arc<AtomicUsize>);

/// Bytes that stay on a meter until this is dropped.
pub struct Charge(Arc<AtomicUsize>, usize);

impl Meter {
    pub fn bytes(&self) -> usize {
        self.0.load(Relaxed)
    }

    pub fn charge(&self, bytes: usize) -> Charge {
        self.0.fetch_add(bytes, Relaxed);
        Charge(self.0.clone(), bytes)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}

enum Source {
    Heap,
    Pages,
    Caller,
    File,
}

pub struct Block {
    base: usize,
    len: usize,
    source: Source,
    /// Once it is set, the bytes are there and not at `base`.
    file: OnceLock<MemoryFile>,
    untouched: Box<[AtomicBool]>,
    charge: Mutex<Option<Charge>>,
    pub history: Mutex<History>,
}

impl Block {
    /// Memory that only the device sees.
    pub fn hidden(len: usize, charge: Option<Charge>) -> Status<Self> {
        if len > SMALL {
            return Self::pages(len, charge);
        }
        // SAFETY: `malloc` has no preconditions.
        match unsafe { libc::malloc(len) } as usize {
            0 => Err(CUresult::OUT_OF_MEMORY),
            base => Ok(Self::new(base, len, Source::Heap, charge)),
        }
    }

    /// Memory that the host sees too, on pages of its own.
    pub fn shared(len: usize, charge: Charge, junk: bool) -> Status<Self> {
        let mut block = Self::pages(len, Some(charge))?;
        if junk {
            block.pointer(0..len);
        }
        block.untouched = Box::default();
        Ok(block)
    }

    /// The caller's own memory, which it vouches for by passing its address to the driver.
    pub fn callers(address: u64, len: usize, charge: Option<Charge>) -> Self {
        Self::new(address as usize, len, Source::Caller, charge)
    }

    /// Memory that other processes may have written already.
    pub fn in_file(file: MemoryFile, charge: Option<Charge>) -> Self {
        let block = Self::new(file.base, file.len, Source::File, charge);
        block.file.get_or_init(|| file);
        block
    }

    fn pages(len: usize, charge: Option<Charge>) -> Status<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping disturbs nothing.
        let base = unsafe { libc::mmap(ptr::null_mut(), len, access, flags, -1, 0) };
        if base == libc::MAP_FAILED {
            return Err(CUresult::OUT_OF_MEMORY);
        }
        if len >= CHUNK {
            // SAFETY: a hint about the mapping just made.
            unsafe { libc::madvise(base, len, libc::MADV_HUGEPAGE) };
        }
        Ok(Self::new(base as usize, len, Source::Pages, charge))
    }

    fn new(base: usize, len: usize, source: Source, charge: Option<Charge>) -> Self {
        let chunks = match source {
            Source::Heap | Source::Pages => len.div_ceil(CHUNK),
            Source::Caller | Source::File => 0,
        };
        let untouched = (0..chunks).map(|_| AtomicBool::new(true)).collect();
        let (file, history) = Default::default();
        Self { base, len, source, file, untouched, charge: Mutex::new(charge), history }
    }

    pub fn host_address(&self) -> u64 {
        self.base as u64
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn file(&self) -> Option<&MemoryFile> {
        self.file.get()
    }

    /// No work may be running.
    pub fn move_to(&self, file: MemoryFile) -> &MemoryFile {
        assert_eq!(file.len, self.len);
        // SAFETY: both have `len` bytes, and the file's mapping is new.
        unsafe {
            ptr::copy_nonoverlapping(self.pointer(0..self.len), file.base as *mut _, self.len)
        };
        self.file.get_or_init(|| file)
    }

    pub fn fill_with_junk(&self) {
        self.fill(0..self.len, JUNK);
    }

    /// Gives the pages back but keeps their addresses, so that the host faults if it returns.
    pub fn revoke(&mut self) {
        *self.charge.get_mut() = None;
        *self.history.get_mut() = History::default();
        if matches!(self.source, Source::Pages) {
            // SAFETY: the pages are this block's own, and nobody else refers to it.
            unsafe {
                libc::madvise(self.base as *mut _, self.len, libc::MADV_DONTNEED);
                libc::mprotect(self.base as *mut _, self.len, libc::PROT_NONE);
            }
        }
        self.untouched = Box::default();
    }

    pub fn read(&self, offset: usize, into: &mut [u8]) {
        let from = self.pointer(offset..offset + into.len());
        // SAFETY: `pointer` checked the range, and no slice covers a block.
        unsafe { ptr::copy_nonoverlapping(from, into.as_mut_ptr(), into.len()) }
    }

    pub fn write(&self, offset: usize, from: &[u8]) {
        let into = self.pointer(offset..offset + from.len());
        // SAFETY: `pointer` checked the range, and no slice covers a block.
        unsafe { ptr::copy_nonoverlapping(from.as_ptr(), into, from.len()) }
    }

    pub fn copy_from(&self, offset: usize, source: &Block, from: Range<usize>) {
        let len = from.len();
        // SAFETY: `pointer` checked both ranges.
        unsafe { ptr::copy(source.pointer(from), self.pointer(offset..offset + len), len) }
    }

    pub fn fill(&self, range: Range<usize>, pattern: [u8; 4]) {
        let len = range.len();
        // SAFETY: `pointer` checked the range.
        unsafe { fill(self.pointer(range), len, pattern) }
    }

    fn pointer(&self, range: Range<usize>) -> *mut u8 {
        assert!(range.start <= range.end && range.end <= self.len);
        let mut chunk = range.start / CHUNK;
        while chunk * CHUNK < range.end && chunk < self.untouched.len() {
            if self.untouched[chunk].load(Relaxed) {
                self.untouched[chunk].store(false, Relaxed);
                let start = chunk * CHUNK;
                // SAFETY: the chunk lies inside the block.
                unsafe { fill((self.base + start) as *mut u8, CHUNK.min(self.len - start), JUNK) };
            }
            chunk += 1;
        }
        (self.file().map_or(self.base, |file| file.base) + range.start) as *mut u8
    }
}

/// # Safety
/// `len` bytes at `start` may be written.
unsafe fn fill(start: *mut u8, len: usize, pattern: [u8; 4]) {
    // SAFETY: every write ends at or before `len`, and each copy's source precedes its target.
    unsafe {
        if pattern == [pattern[0]; 4] {
            return start.write_bytes(pattern[0], len);
        }
        let mut done = len.min(4);
        ptr::copy_nonoverlapping(pattern.as_ptr(), start, done);
        // Doubling a prefix that stays in cache is as fast as `memcpy` at any optimisation level.
        while done < len {
            let step = done.min(len - done).min(16 << 10);
            ptr::copy_nonoverlapping(start, start.add(done), step);
            done += step;
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        match self.source {
            // SAFETY: the block got this pointer from `malloc`.
            Source::Heap => unsafe { libc::free(self.base as *mut _) },
            // SAFETY: the block got these pages from `mmap`.
            Source::Pages => _ = unsafe { libc::munmap(self.base as *mut _, self.len) },
            Source::Caller | Source::File => {}
        }
    }
}
