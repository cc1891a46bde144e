//! The pool: which block serves a request, and which memory goes back to the driver.
//!
//! It is a plain data structure that calls no driver. A segment is a row of blocks. A free block
//! may await a fence; it then serves that fence's timeline at once, and the others after
//! [`Pool::reclaim`] has seen the fence reached. Taking and giving back a block cost constant time.

mod bins;
mod blocks;
mod chain;
mod growth;
mod policy;
#[cfg(test)]
mod tests;

use std::num::NonZeroU32;

use bins::Bins;
use chain::{Chain, Ends};
pub(crate) use growth::Eviction;
pub(crate) use policy::{BLOCK_ALIGNMENT, Form, Request};
use slab::Slab;

use crate::{
    MemoryKind,
    point::{Frontier, Point},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BlockId(NonZeroU32);

impl BlockId {
    fn new(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }

    fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// One allocation or address range of the driver's, `M`.
pub(crate) struct Segment<M> {
    pub memory: M,
    pub kind: MemoryKind,
    size: u64,
    shelf: u8,
    /// The size of its pages, if it is an address range.
    page: Option<u64>,
}

pub(crate) struct Block<H> {
    pub segment: u32,
    pub offset: u64,
    pub size: u64,
    left: Option<BlockId>,
    right: Option<BlockId>,
    state: State<H>,
}

enum State<H> {
    /// A buffer has it; `H` says which.
    Live(H),
    /// Free, once the fence, if any, is reached.
    Free(Option<Point>),
    /// Free once the fences of several timelines are reached, and of no use until then.
    Parked(Frontier),
    /// Reserved addresses with no memory behind them.
    Hole,
    /// In no list: on its way from one state to another.
    Loose,
}

/// Bytes by state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Usage {
    pub reserved: u64,
    pub cached: u64,
    pub pending: u64,
    /// The part of `cached` and `pending` that could go back to the driver.
    pub releasable: u64,
}

pub(crate) struct Pool<M, H> {
    segments: Slab<Segment<M>>,
    blocks: Slab<Block<H>>,
    /// By rack (holes, clean blocks, then one for each timeline) and shelf.
    bins: Vec<Option<Box<Bins>>>,
    bin_links: Chain,
    /// For each timeline, the blocks that await it, oldest first.
    awaiting: Vec<Ends>,
    /// The clean blocks that could go back to the driver, longest idle first.
    idle: Ends,
    /// The links of `awaiting` and `idle`.
    age_links: Chain,
    usage: Usage,
}

/// A block that was just taken, and the fence that its first user must follow.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Taken {
    pub block: BlockId,
    pub awaits: Option<Point>,
}

const HOLES: usize = 0;
const CLEAN: usize = 1;

fn rack_of(timeline: usize) -> usize {
    CLEAN + 1 + timeline
}

impl<M, H> Pool<M, H> {
    pub fn new() -> Self {
        Self {
            segments: Slab::new(),
            blocks: Slab::new(),
            bins: Vec::new(),
            bin_links: Chain::default(),
            awaiting: Vec::new(),
            idle: Ends::default(),
            age_links: Chain::default(),
            usage: Usage::default(),
        }
    }

    pub fn usage(&self) -> Usage {
        self.usage
    }

    pub fn block(&self, id: BlockId) -> &Block<H> {
        &self.blocks[id.index()]
    }

    pub fn segment(&self, block: BlockId) -> &Segment<M> {
        &self.segments[self.block(block).segment as usize]
    }

    /// A well-fitting block that the request's timeline can use without waiting for another.
    /// It stays loose until [`occupy`](Self::occupy) names its holder.
    pub fn take(&mut self, request: &Request) -> Option<Taken> {
        let own =
            self.find(rack_of(request.timeline), request).filter(|id| self.suits(*id, request));
        let clean = self.find(CLEAN, request).filter(|id| self.suits(*id, request));
        let best = own.into_iter().chain(clean).min_by_key(|id| self.block(*id).size)?;
        Some(self.carve(best, request))
    }

    /// A block that awaits any timeline, and with `wasteful`, of any size that is large enough.
    pub fn borrow(&mut self, request: &Request, wasteful: bool) -> Option<Taken> {
        let best = (CLEAN..rack_of(self.awaiting.len()))
            .filter_map(|rack| self.find(rack, request))
            .filter(|id| self.suits(*id, request) || (wasteful && request.splits()))
            .min_by_key(|id| self.block(*id).size)
            .or_else(|| self.find_on_other_shelf(request).filter(|_| wasteful))?;
        Some(self.carve(best, request))
    }

    /// The last resort before running out: a clean block among those of the other range of sizes.
    fn find_on_other_shelf(&self, request: &Request) -> Option<BlockId> {
        let bins = self.bins.get(CLEAN * policy::SHELVES + request.other_shelf()?)?.as_ref()?;
        bins.find(&self.bin_links, request.size, |id| self.block(id).size)
    }

    pub fn occupy(&mut self, id: BlockId, holder: H) {
        self.blocks[id.index()].state = State::Live(holder);
    }

    pub fn holder_mut(&mut self, id: BlockId) -> Option<&mut H> {
        match &mut self.blocks[id.index()].state {
            State::Live(holder) => Some(holder),
            _ => None,
        }
    }

    /// Frees a block that the work up to `awaits` may still use.
    pub fn give_back(&mut self, id: BlockId, awaits: Frontier) {
        match *awaits {
            [] => self.merge_and_file(id, None),
            [point] => self.merge_and_file(id, Some(point)),
            _ => self.file(id, State::Parked(awaits)),
        }
    }

    /// Makes the blocks whose fences are reached free for everyone. Each block passes through
    /// here once for each fence, so the cost is constant over time.
    pub fn reclaim(&mut self, reached: impl Fn(Point) -> bool) {
        for timeline in 0..self.awaiting.len() {
            while let Some(id) = self.awaiting[timeline].first
                && self.block(id).awaits().first().is_some_and(|point| reached(*point))
            {
                let awaits = self.block(id).awaits().iter().copied();
                let awaits = awaits.filter(|point| !reached(*point)).collect();
                self.unfile(id);
                self.give_back(id, awaits);
            }
        }
    }

    /// For each timeline, the fence that has kept a block waiting the longest.
    pub fn oldest_awaited(&self) -> Frontier {
        let oldest = self.awaiting.iter().filter_map(|list| list.first);
        oldest.filter_map(|id| self.block(id).awaits().first().copied()).collect()
    }

    pub fn largest_free_block(&self, kind: Option<MemoryKind>) -> u64 {
        let bins = self.bins.iter().enumerate().skip(CLEAN * policy::SHELVES);
        bins.filter(|(at, _)| {
            kind.is_none_or(|kind| {
                at % policy::SHELVES / policy::SHELVES_OF_A_KIND == kind as usize
            })
        })
        .filter_map(|(_, bins)| bins.as_ref()?.largest(&self.bin_links, |id| self.block(id).size))
        .max()
        .unwrap_or(0)
    }

    /// Every block that has memory behind it, with its holder if it is live.
    pub fn mapped_blocks(&self) -> impl Iterator<Item = (BlockId, Option<&H>)> {
        self.blocks.iter().filter_map(|(index, block)| match &block.state {
            State::Live(holder) => Some((BlockId::new(index), Some(holder))),
            State::Hole => None,
            _ => Some((BlockId::new(index), None)),
        })
    }

    fn find(&self, rack: usize, request: &Request) -> Option<BlockId> {
        let bins = self.bins.get(rack * policy::SHELVES + request.shelf())?.as_ref()?;
        let find = |size| bins.find(&self.bin_links, size, |id| self.block(id).size);
        // A segment made when memory was tight has the request's exact size.
        let rounded = find(request.block_size()).filter(|id| self.suits(*id, request));
        rounded.or_else(|| find(request.size))
    }

    fn suits(&self, id: BlockId, request: &Request) -> bool {
        let segment = self.segment(id);
        match (segment.page, request.form) {
            (Some(_), Form::Growing { .. }) => request.suits(self.block(id).size),
            (Some(_), _) => true,
            (None, _) => request.suits(segment.size),
        }
    }

    /// Takes the front of a free block, and leaves the rest free.
    fn carve(&mut self, id: BlockId, request: &Request) -> Taken {
        let awaits = self.block(id).awaits().first().copied();
        self.unfile(id);
        self.trim_to_fit(id, request, awaits);
        Taken { block: id, awaits }
    }

    fn trim_to_fit(&mut self, id: BlockId, request: &Request, awaits: Option<Point>) {
        if request.splits()
            && let Some(rest) = self.split(id, request.block_size())
        {
            self.merge_and_file(rest, awaits);
        }
    }
}

impl<H> Block<H> {
    fn awaits(&self) -> &[Point] {
        match &self.state {
            State::Free(awaits) => awaits.as_slice(),
            State::Parked(awaits) => awaits,
            _ => &[],
        }
    }
}
