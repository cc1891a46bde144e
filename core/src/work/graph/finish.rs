//! From a capture that has ended to a graph.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use super::{
    capture::{Capture, Origin},
    pack::{Item, pack},
    replay::{GraphCore, Part},
};
use crate::{
    backend::{Region, Spot},
    ordering::allocation::RawBuffer,
    values::{Access, Caller, Result},
    work::step::{Fixed, Intent},
};

impl Capture {
    pub fn finish(mut self, caller: Caller) -> Result<GraphCore> {
        self.attribute_to(caller);
        self.unused_zeros.clear();
        self.release_survivors()?;
        let device = self.queue.device.share();
        let items = self.lifetimes();
        let packing = pack(&items, device.info.capabilities.limits.buffer_bytes);

        let (mut buffers, mut accesses, mut starts) = (Vec::new(), Vec::new(), Vec::new());
        for &bytes in &packing.sizes {
            accesses.push((buffers.len(), 0..bytes, Intent::Modify));
            buffers.push(Fixed { whole: self.allocate(bytes, "graph temporaries")?, resizes: 0 });
        }
        for (entry, place) in std::mem::take(&mut self.entries).into_iter().zip(packing.places) {
            starts.push(match entry.origin {
                Origin::Made { .. } => place,
                Origin::Outside(fixed) => {
                    let buffer = buffers.len();
                    accesses.extend(merge(entry.accesses).map(|(at, intent)| (buffer, at, intent)));
                    buffers.push(fixed);
                    Spot { buffer, offset: 0 }
                }
            });
        }
        for (spot, _) in self.parts.iter_mut().flat_map(|(it, _)| it.spots_mut()).flatten() {
            let start = starts[spot.buffer];
            *spot = Spot { offset: start.offset + spot.offset, ..start };
        }

        let mut graph = GraphCore {
            label: None,
            parts: Vec::new(),
            turn: Default::default(),
            buffers,
            accesses,
            temporary_bytes: packing.sizes.iter().sum(),
            device,
        };
        graph.parts = self.prepare(&graph)?;
        Ok(graph)
    }

    /// What the captured code has made and the application still has is an output, and stays where it is.
    fn release_survivors(&mut self) -> Result<()> {
        for number in 0..self.entries.len() {
            let origin = &mut self.entries[number].origin;
            if let Origin::Made { mark: Some(mark), generation, .. } = origin
                && let Some(allocation) = mark.remove()
                && (generation.is_some() || !allocation.is_arena())
            {
                let whole = RawBuffer::whole(allocation);
                let generation = generation.unwrap_or(whole.generation);
                let whole = RawBuffer { generation, ..whole };
                *origin = Origin::Outside(Fixed { whole, resizes: 0 });
                self.clear(number)?;
            }
        }
        Ok(())
    }

    /// An item for each entry. Those that are not temporaries have no life.
    fn lifetimes(&mut self) -> Vec<Item> {
        let mut items = Vec::from_iter(self.entries.iter().map(|entry| match entry.origin {
            Origin::Made { bytes, .. } => {
                Item { bytes: bytes.next_multiple_of(4), ..Item::default() }
            }
            Origin::Outside(_) => Item::default(),
        }));
        let has_rivals = self.queue.device.rules.usage_per_object;
        let commands = self.parts.iter_mut().flat_map(|(commands, _)| commands.spots_mut());
        for (now, mut spots) in commands.enumerate() {
            spots.retain(|(spot, _)| items[spot.buffer].bytes > 0);
            for (spot, access) in &spots {
                let Item { life, rivals, .. } = &mut items[spot.buffer];
                *life = if Range::is_empty(life) { now } else { life.start }..now + 1;
                let others = spots.iter().filter(|(_, theirs)| has_rivals && theirs != access);
                rivals.extend(others.map(|(other, _)| other.buffer));
            }
        }
        items
    }

    fn prepare(&mut self, graph: &GraphCore) -> Result<Vec<Part>> {
        graph.check_unmoved()?;
        let (device, memory) = (&graph.device, graph.buffers.iter().map(|it| it.whole.memory()));
        let memory = memory.collect::<Result<Vec<_>>>()?;
        let starts = Vec::from_iter(memory.iter().map(|place| match place {
            Some((memory, offset)) => Region { memory, offset: *offset, bytes: 0 },
            None => Region { memory: &device.no_memory, offset: 0, bytes: 0 },
        }));
        let parts = self.parts.drain(..).filter(|(commands, _)| commands.len() > 0);
        let parts = parts.map(|(commands, sized_on_host)| {
            let prepared = match sized_on_host {
                Some(_) => Ok(None),
                None => device.backend.prepare(commands.at(&starts)),
            };
            let prepared = prepared.map_err(|fault| device.explain(fault))?;
            let mut launches = BTreeMap::<Arc<str>, u64>::new();
            commands.kernels().for_each(|name| *launches.entry(name.clone()).or_default() += 1);
            Ok(Part { launches: Vec::from_iter(launches), commands, prepared, sized_on_host })
        });
        parts.collect()
    }
}

/// The same bytes in as few ranges as they allow, and at least one.
fn merge(mut accesses: Vec<(Range<u64>, Access)>) -> impl Iterator<Item = (Range<u64>, Intent)> {
    accesses.extend(accesses.is_empty().then_some((0..0, Access::Read)));
    accesses.sort_unstable_by_key(|(bytes, access)| (*access as u8, bytes.start));
    accesses.dedup_by(|(next, its_access), (kept, access)| {
        let joins = its_access == access && next.start <= kept.end;
        kept.end = if joins { kept.end.max(next.end) } else { kept.end };
        joins
    });
    accesses.into_iter().map(|(bytes, access)| match access {
        Access::Read => (bytes, Intent::Read),
        Access::Write => (bytes, Intent::Modify),
    })
}
