//! What a verified buffer holds.
//!
//! Each piece of each buffer is a window onto one table of noise, at an offset that depends on
//! both. So nothing is generated: writing is a `memcpy` from the cache, and checking a `memcmp`.

/// Large enough to hide a submission's cost, and small enough to stay in the cache.
pub(super) const PIECE: usize = 1 << 20;
/// A prime, so that this many buffers in a row, or pieces of one buffer, all start differently.
const WINDOWS: u64 = 262_139;

pub(super) struct Pattern(Box<[u8]>);

impl Pattern {
    pub fn new() -> Self {
        let mut noise = vec![0; PIECE + WINDOWS as usize];
        fastrand::Rng::with_seed(0).fill(&mut noise);
        // Even a buffer of one byte then differs from memory that was never written.
        noise.iter_mut().for_each(|byte| *byte = (*byte).max(1));
        Self(noise.into())
    }

    /// The `len` bytes of the piece of `buffer` that begins at `start`.
    pub fn piece(&self, buffer: u64, start: u64, len: usize) -> &[u8] {
        let window = (buffer % WINDOWS * 162_011 + start / PIECE as u64 * 108_581) % WINDOWS;
        &self.0[window as usize..][..len]
    }
}
