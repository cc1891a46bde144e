//! Reading a file that is still being written.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use rustix::fs::{FallocateFlags, fallocate};

const LOOK_AGAIN: Duration = Duration::from_millis(20);
/// What has been read is given back to the disk in pieces of this size.
const PIECE: u64 = 16 << 20;
const LAST_LINE: &[u8] = b",\"end\"]\n";

pub struct Tail {
    file: File,
    has_ended: Arc<AtomicBool>,
    read: u64,
    /// The file's size when the program had ended. A process that it has left behind may write on.
    end: Option<u64>,
}

impl Tail {
    pub fn new(path: &Path, has_ended: Arc<AtomicBool>) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(path)?;
        Ok(Self { file, has_ended, read: 0, end: None })
    }
}

impl Read for Tail {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        loop {
            if self.end.is_none() && self.has_ended.load(Relaxed) {
                self.end = Some(self.file.metadata()?.len());
            }
            let left = self.end.map_or(u64::MAX, |end| end.saturating_sub(self.read));
            let bytes = (&self.file).take(left).read(into)?;
            if bytes == 0 && self.end.is_none() && !into.is_empty() {
                thread::sleep(LOOK_AGAIN);
                continue;
            }
            let pieces = self.read / PIECE;
            self.read += bytes as u64;
            if self.read / PIECE > pieces {
                // A file system that cannot do this only keeps more.
                fallocate(
                    &self.file,
                    FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE,
                    0,
                    self.read,
                )
                .ok();
            }
            if into[..bytes].ends_with(LAST_LINE) {
                self.end = Some(self.read);
            }
            return Ok(bytes);
        }
    }
}
