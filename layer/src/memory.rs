//! A device's memory objects, which are segments, and its buffers and images, which are blocks in those.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    event::{Block, Event, Origin},
    trace::Trace,
};

/// Handles of different types may be equal.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Resource {
    Buffer(u64),
    Image(u64),
    /// All of a memory object, some of which is bound to sparse resources.
    Sparse(u64),
}

#[derive(Default)]
pub struct Memories {
    segments: FxHashMap<u64, Segment>,
    resources: FxHashMap<Resource, Known>,
    /// Segments and blocks are numbered apart, so that a number is never given twice.
    segments_made: u32,
    blocks_made: u64,
}

struct Segment {
    whole: Block,
    kind: &'static str,
    bound: FxHashSet<Resource>,
}

#[derive(Default)]
struct Known {
    /// Its number in the trace, and its memory object.
    bound: Option<(u64, u64)>,
    /// A name may come before the memory.
    label: Option<Arc<str>>,
}

impl Memories {
    pub fn allocate(
        &mut self,
        trace: &Trace,
        memory: u64,
        bytes: u64,
        kind: &'static str,
        origin: Origin,
    ) {
        let whole = Block { segment: self.segments_made, offset: 0, bytes };
        self.segments_made = self.segments_made.wrapping_add(1);
        self.segments.insert(memory, Segment { whole, kind, bound: FxHashSet::default() });
        trace.push(Event::Reserve(whole, kind, origin));
    }

    /// Resources may outlive their memory.
    pub fn free(&mut self, trace: &Trace, memory: u64) {
        if let Some(segment) = self.segments.remove(&memory) {
            segment.bound.into_iter().for_each(|resource| self.destroy(trace, resource));
            trace.push(Event::Release(segment.whole));
        }
    }

    pub fn bind(
        &mut self,
        trace: &Trace,
        resource: Resource,
        memory: u64,
        [offset, bytes]: [u64; 2],
        origin: Origin,
    ) {
        let Some(segment) = self.segments.get_mut(&memory) else { return };
        let known = self.resources.entry(resource).or_default();
        if known.bound.is_none() {
            self.blocks_made += 1;
            known.bound = Some((self.blocks_made, memory));
            segment.bound.insert(resource);
            let block = Block { offset, bytes: bytes.min(segment.whole.bytes), ..segment.whole };
            trace.push(Event::Allocate(self.blocks_made, block, segment.kind, origin));
            known
                .label
                .take()
                .into_iter()
                .for_each(|it| trace.push(Event::Label(self.blocks_made, it)));
        }
    }

    pub fn bind_sparse(&mut self, trace: &Trace, memory: u64, origin: Origin) {
        let resource = Resource::Sparse(memory);
        if self.segments.contains_key(&memory) && !self.resources.contains_key(&resource) {
            self.bind(trace, resource, memory, [0, u64::MAX], origin);
            self.name(trace, resource, "sparse resources".into());
        }
    }

    pub fn name(&mut self, trace: &Trace, resource: Resource, label: Arc<str>) {
        match self.resources.entry(resource).or_default() {
            Known { bound: Some((number, _)), .. } => trace.push(Event::Label(*number, label)),
            unbound => unbound.label = Some(label),
        }
    }

    pub fn destroy(&mut self, trace: &Trace, resource: Resource) {
        if let Some(Known { bound: Some((number, memory)), .. }) = self.resources.remove(&resource)
        {
            self.segments.get_mut(&memory).map(|segment| segment.bound.remove(&resource));
            trace.push(Event::Free(number));
        }
    }
}
