//! Bind groups, made once for each combination of buffers. The pool hands out the same buffers
//! again and again, so a steady loop makes none.

use std::num::NonZeroU64;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tenure_core::backend::Fault;

use crate::{
    device::Gpu,
    kernel::{Group, Slot},
    memory::Memory,
};

/// A bind group that goes unused while this many others are used is dropped.
const GENERATION: usize = 4096;

/// What one slot of a bind group refers to.
#[derive(Clone, Copy)]
pub(crate) struct Bound<'a> {
    pub memory: &'a Memory,
    pub offset: u64,
    pub bytes: u64,
}

#[derive(Default)]
pub(crate) struct BindGroups {
    recent: FxHashMap<Box<[u64]>, wgpu::BindGroup>,
    older: FxHashMap<Box<[u64]>, wgpu::BindGroup>,
}

impl BindGroups {
    /// Calls `bind` with the bind group of these buffers.
    #[inline]
    pub fn with(
        &mut self,
        gpu: &Gpu,
        group: &Group,
        buffers: &[Bound<'_>],
        bind: impl FnOnce(&wgpu::BindGroup),
    ) -> Result<(), Fault> {
        let mut key = SmallVec::<[u64; 32]>::new();
        key.push(group.id);
        buffers
            .iter()
            .flat_map(|each| [each.memory.id, each.offset, each.bytes])
            .for_each(|word| key.push(word));
        if let Some(known) = self.recent.get(&*key) {
            bind(known);
            return Ok(());
        }
        let (key, bind_group) = match self.older.remove_entry(&*key) {
            Some(entry) => entry,
            None => (key.into_boxed_slice(), create(gpu, group, buffers)?),
        };
        bind(&bind_group);
        if self.recent.len() >= GENERATION {
            self.older = std::mem::take(&mut self.recent);
        }
        self.recent.insert(key, bind_group);
        Ok(())
    }
}

fn create(gpu: &Gpu, group: &Group, buffers: &[Bound<'_>]) -> Result<wgpu::BindGroup, Fault> {
    let unfit = |(slot, bound): (&Slot, &Bound<'_>)| {
        slot.uniform && !bound.memory.buffer.usage().contains(wgpu::BufferUsages::UNIFORM)
    };
    if group.slots.iter().zip(buffers).any(unfit) {
        let what = "a uniform binding of a wgpu buffer without UNIFORM usage";
        return Err(Fault::Unsupported(what.into()));
    }
    let entries = group.slots.iter().zip(buffers).map(|(slot, bound)| wgpu::BindGroupEntry {
        binding: slot.binding,
        resource: wgpu::BindingResource::Buffer(wgpu::BufferBinding {
            buffer: &bound.memory.buffer,
            offset: bound.offset,
            size: NonZeroU64::new(bound.bytes),
        }),
    });
    let entries: SmallVec<[_; 8]> = entries.collect();
    let descriptor =
        wgpu::BindGroupDescriptor { label: None, layout: &group.layout, entries: &entries };
    gpu.checked(|device| device.create_bind_group(&descriptor))
}
