//! Notices the host changing pinned bytes between queueing a copy and learning that it is done.
//!
//! The host's accesses are invisible, so their effect is looked for instead: the bytes are
//! fingerprinted when the copy is queued, again after the device writes them, and compared.

use std::collections::VecDeque;
use std::hash::Hasher;
use std::ops::Range;
use std::sync::Arc;

use super::{Block, Piece};
use crate::schedule::{Clock, Moment};

const MAX_WATCHES: usize = 64;
/// Ranges of up to `SAMPLES * SAMPLE_BYTES` are read whole; longer ones at even steps.
const SAMPLES: usize = 64;
const SAMPLE_BYTES: usize = 64;

struct Watch {
    block: Arc<Block>,
    addresses: Range<u64>,
    until: Moment,
    call: &'static str,
    fingerprint: u64,
}

#[derive(Default)]
pub struct Watches {
    /// Oldest first; no two overlap.
    watches: VecDeque<Watch>,
    /// What the device may be writing right now.
    in_flux: Vec<Range<u64>>,
    changes: Vec<String>,
}

impl Watches {
    pub fn begin(&mut self, piece: &Piece, until: Moment, call: &'static str) {
        let addresses = piece.addresses();
        self.compare(|watch| overlap(&watch.addresses, &addresses));
        self.forget(addresses.clone());
        if self.watches.len() == MAX_WATCHES {
            self.watches.pop_front();
        }
        let block = piece.mapping.block.clone();
        let mut watch = Watch { block, addresses, until, call, fingerprint: 0 };
        watch.fingerprint = watch.look();
        self.watches.push_back(watch);
    }

    pub fn device_will_write(&mut self, addresses: Range<u64>) {
        self.compare(|watch| overlap(&watch.addresses, &addresses));
        self.in_flux.push(addresses);
    }

    pub fn device_has_written(&mut self) {
        for watch in self.watches.iter_mut().filter(|watch| watch.is_among(&self.in_flux)) {
            watch.fingerprint = watch.look();
        }
        self.in_flux.clear();
    }

    /// Ends the watches of copies that the host now knows to be done.
    pub fn end(&mut self, known: &Clock) {
        self.compare(|watch| known.covers(watch.until));
        self.watches.retain(|watch| !known.covers(watch.until));
    }

    pub fn forget(&mut self, addresses: Range<u64>) {
        self.watches.retain(|watch| !overlap(&watch.addresses, &addresses));
    }

    pub fn take_change(&mut self) -> Option<String> {
        self.changes.pop()
    }

    fn compare(&mut self, chosen: impl Fn(&Watch) -> bool) {
        for watch in &mut self.watches {
            if !chosen(watch) || watch.is_among(&self.in_flux) {
                continue;
            }
            let now = watch.look();
            if std::mem::replace(&mut watch.fingerprint, now) != now {
                self.changes.push(format!(
                    "the host changed bytes in {:#x}..{:#x} before waiting for the {} that uses them",
                    watch.addresses.start, watch.addresses.end, watch.call
                ));
            }
        }
    }
}

impl Watch {
    fn is_among(&self, ranges: &[Range<u64>]) -> bool {
        ranges.iter().any(|range| overlap(range, &self.addresses))
    }

    fn look(&self) -> u64 {
        let start = (self.addresses.start - self.block.host_address()) as usize;
        let len = (self.addresses.end - self.addresses.start) as usize;
        let mut samples = [0; SAMPLES * SAMPLE_BYTES];
        let taken = len.min(samples.len());
        if taken == len {
            self.block.read(start, &mut samples[..len]);
        } else {
            for (index, sample) in samples.chunks_mut(SAMPLE_BYTES).enumerate() {
                self.block.read(start + (len - SAMPLE_BYTES) * index / (SAMPLES - 1), sample);
            }
        }
        let mut hasher = rustc_hash::FxHasher::default();
        hasher.write(&samples[..taken]);
        hasher.finish()
    }
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}
