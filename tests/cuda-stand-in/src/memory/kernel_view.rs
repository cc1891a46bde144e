//! Memory as a running kernel sees it, with a record of every byte that it touches.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tenure_ptx::GlobalMemory;

use super::{Piece, Touch};
use crate::context::Owner;
use crate::driver;
use crate::objection::Offence;

/// The driver's lock is taken once for each aligned stretch of this size that a kernel enters.
const WINDOW: u64 = 64 << 10;

/// The part of one mapping that lies in one stretch.
struct Window {
    piece: Piece,
    start: u64,
    end: u64,
    writable: bool,
    /// A bit for each byte read, and for each byte written.
    touched: [Vec<u64>; 2],
}

pub struct KernelView {
    owner: Owner,
    launched_at: u64,
    windows: Vec<Window>,
    by_stretch: FxHashMap<u64, usize>,
    /// The windows last read and last written.
    recent: [usize; 2],
    /// Why an access was refused.
    pub refusal: Option<(Offence, String)>,
}

impl KernelView {
    pub fn new(owner: Owner, launched_at: u64) -> Self {
        let by_stretch = FxHashMap::default();
        Self { owner, launched_at, windows: Vec::new(), by_stretch, recent: [0; 2], refusal: None }
    }

    /// Every run of bytes that was touched.
    pub fn into_accesses(self) -> Vec<(Piece, Touch)> {
        let mut accesses = Vec::new();
        for Window { piece, touched, .. } in self.windows {
            for (bits, touch) in touched.iter().zip([Touch::Read, Touch::Write]) {
                accesses.extend(runs(bits).map(|run| {
                    let bytes = piece.bytes.start + run.start..piece.bytes.start + run.end;
                    (Piece { mapping: piece.mapping.clone(), bytes }, touch)
                }));
            }
        }
        accesses
    }

    /// Marks as many of `len` bytes as lie in one window; gives it, their offset and their number.
    fn enter(&mut self, address: u64, len: usize, touch: Touch) -> Option<(&Piece, usize, usize)> {
        let holds = |window: &Window| window.start <= address && address < window.end;
        let mut index = self.recent[touch as usize];
        if !self.windows.get(index).is_some_and(holds) {
            index = match self.by_stretch.get(&(address / WINDOW)) {
                Some(&index) if holds(&self.windows[index]) => index,
                // Small pinned allocations can share a stretch.
                Some(_) => self.windows.iter().position(holds).or_else(|| self.open(address))?,
                None => self.open(address)?,
            };
            self.recent[touch as usize] = index;
        }
        let window = &mut self.windows[index];
        if touch == Touch::Write && !window.writable {
            let why = format!("{} is read-only", window.piece.mapping);
            self.refusal = Some((Offence::BadAddress, why));
            return None;
        }
        let first = (address - window.start) as usize;
        let len = len.min((window.end - address) as usize);
        mark(&mut window.touched[touch as usize], first..first + len);
        Some((&window.piece, window.piece.bytes.start + first, len))
    }

    fn open(&mut self, address: u64) -> Option<usize> {
        let d = &mut *driver::lock();
        let context = d.contexts.get(&self.owner.handle)?;
        let Some(mapping) = d.memory.containing(address).filter(|m| m.existed_at(self.launched_at))
        else {
            let why = "the address is out of bounds, or its memory was freed".into();
            self.refusal = Some((Offence::BadAddress, why));
            return None;
        };
        if !mapping.allows(context, Touch::Read) {
            let why = format!("{} has no access to {mapping}", self.owner);
            self.refusal = Some((Offence::WrongContext, why));
            return None;
        }
        if mapping.alias.is_some() {
            let why = format!("kernels reach {mapping} only by cuMemHostGetDevicePointer");
            self.refusal = Some((Offence::BadAddress, why));
            return None;
        }
        let stretch = address / WINDOW;
        let start = mapping.start.max(stretch * WINDOW);
        let end = mapping.end().min((stretch + 1) * WINDOW);
        let bytes = (start - mapping.start) as usize..(end - mapping.start) as usize;
        let touched = [(); 2].map(|()| vec![0; bytes.len().div_ceil(64)]);
        let writable = mapping.allows(context, Touch::Write);
        let piece = Piece { mapping: mapping.clone(), bytes };
        if piece.is_shared() {
            d.watches.device_will_write(start..end);
        }
        self.by_stretch.insert(stretch, self.windows.len());
        self.windows.push(Window { piece, start, end, writable, touched });
        Some(self.windows.len() - 1)
    }
}

impl GlobalMemory for KernelView {
    fn load(&mut self, address: u64, into: &mut [u8]) -> bool {
        let Some((piece, offset, len)) = self.enter(address, into.len(), Touch::Read) else {
            return false;
        };
        piece.mapping.block.read(offset, &mut into[..len]);
        len == into.len() || self.load(address + len as u64, &mut into[len..])
    }

    fn store(&mut self, address: u64, from: &[u8]) -> bool {
        let Some((piece, offset, len)) = self.enter(address, from.len(), Touch::Write) else {
            return false;
        };
        piece.mapping.block.write(offset, &from[..len]);
        len == from.len() || self.store(address + len as u64, &from[len..])
    }
}

fn mark(bits: &mut [u64], mut range: Range<usize>) {
    while range.start < range.end {
        let shift = range.start % 64;
        let count = (range.end - range.start).min(64 - shift);
        bits[range.start / 64] |= u64::MAX >> (64 - count) << shift;
        range.start += count;
    }
}

/// The stretches of set bits.
fn runs(bits: &[u64]) -> impl Iterator<Item = Range<usize>> {
    let next = |from: usize, flip: u64| {
        let mut mask = u64::MAX << (from % 64);
        bits.iter().enumerate().skip(from / 64).find_map(|(index, word)| {
            let found = (word ^ flip) & std::mem::replace(&mut mask, u64::MAX);
            (found != 0).then(|| index * 64 + found.trailing_zeros() as usize)
        })
    };
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = next(end, 0)?;
        end = next(start, u64::MAX).unwrap_or(bits.len() * 64);
        Some(start..end)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn marked_bytes_come_back_as_whole_runs() {
        let mut bits = [0; 4];
        for range in [0..1, 60..64, 64..70, 71..200, 255..256] {
            super::mark(&mut bits, range);
        }
        assert_eq!(super::runs(&bits).collect::<Vec<_>>(), [0..1, 60..70, 71..200, 255..256]);
    }
}
