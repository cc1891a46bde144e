//! The default policy of PyTorch's CUDA caching allocator, for one stream.

use std::collections::{BTreeMap, BTreeSet};

use crate::MIB;

pub struct Block {
    address: u64,
    bytes: u64,
    is_small: bool,
}

#[derive(Default)]
pub struct CachingAllocator {
    /// It never releases, so this is its peak too.
    pub reserved_bytes: u64,
    segments: u64,
    /// Sizes and addresses, in the large pool and in the small one.
    by_size: [BTreeSet<(u64, u64)>; 2],
    by_address: BTreeMap<u64, u64>,
}

impl CachingAllocator {
    pub fn allocate(&mut self, bytes: u64) -> Block {
        let bytes = bytes.max(1).next_multiple_of(512);
        let is_small = bytes <= MIB;
        let best_fit = self.by_size[usize::from(is_small)].range((bytes, 0)..).next().copied();
        let (found, address) = best_fit.unwrap_or_else(|| self.add_segment(bytes));
        self.unlist(address, is_small);
        let rest = found - bytes;
        if rest < if is_small { 512 } else { MIB + 1 } {
            return Block { address, bytes: found, is_small };
        }
        self.free(Block { address: address + bytes, bytes: rest, is_small });
        Block { address, bytes, is_small }
    }

    pub fn free(&mut self, Block { mut address, mut bytes, is_small }: Block) {
        bytes += self.unlist(address + bytes, is_small);
        if let Some((&left, &size)) = self.by_address.range(..address).next_back()
            && left + size == address
        {
            (address, bytes) = (left, bytes + self.unlist(left, is_small));
        }
        self.by_address.insert(address, bytes);
        self.by_size[usize::from(is_small)].insert((bytes, address));
    }

    /// Segments are placed downwards, as most are in real snapshots, and never touch.
    fn add_segment(&mut self, request: u64) -> (u64, u64) {
        let bytes = match request {
            ..=MIB => 2 * MIB,
            _ if request < 10 * MIB => 20 * MIB,
            _ => request.next_multiple_of(2 * MIB),
        };
        self.reserved_bytes += bytes;
        self.segments += 1;
        (bytes, u64::MAX - self.reserved_bytes - self.segments)
    }

    /// Returns the size of the free block that was there, or 0.
    fn unlist(&mut self, address: u64, is_small: bool) -> u64 {
        let bytes = self.by_address.remove(&address).unwrap_or(0);
        self.by_size[usize::from(is_small)].remove(&(bytes, address));
        bytes
    }
}
