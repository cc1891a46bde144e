//! A launch's arguments, as bind groups and the values behind them.

use std::convert::Infallible;

use smallvec::SmallVec;
use tenure_core::backend::{Argument, Command, Commands, Fault, downcast};

use crate::{
    bind_groups::{BindGroups, Bound},
    device::Gpu,
    kernel::Program,
    memory::Memory,
};

/// The size of the buffers that carry values.
const VALUE_PAGE: usize = 1 << 16;

pub(crate) struct Bindings {
    gpu: Gpu,
    groups: BindGroups,
    /// Laid out as in `pages`.
    values: Vec<u8>,
    pub pages: Vec<Memory>,
    alignment: usize,
    /// No values go beyond this.
    end: usize,
}

impl Bindings {
    pub fn new(gpu: Gpu) -> Self {
        let alignment = gpu.device.limits().min_uniform_buffer_offset_alignment as usize;
        let (groups, values, pages) = Default::default();
        Self { gpu, groups, values, pages, alignment, end: usize::MAX }
    }

    /// For `commands` alone, with no more memory than their values need.
    pub fn for_only(gpu: Gpu, commands: Commands<'_>) -> Self {
        let mut bindings = Self { end: 0, ..Self::new(gpu) };
        let Ok(()) = commands.try_for_each::<Infallible>(|command| {
            let Command::Launch { arguments, .. } = command else { return Ok(()) };
            for argument in arguments {
                if let Argument::Value(bytes) = argument {
                    bindings.end =
                        bindings.start_after(bindings.end, bytes) + bytes.len().next_multiple_of(4);
                }
            }
            Ok(())
        });
        bindings
    }

    fn start_after(&self, end: usize, value: &[u8]) -> usize {
        let start = end.next_multiple_of(self.alignment);
        if start % VALUE_PAGE + value.len() > VALUE_PAGE {
            start.next_multiple_of(VALUE_PAGE)
        } else {
            start
        }
    }

    /// Calls `set` with each group's number, bind group and dynamic offsets. Returns the immediate.
    #[inline]
    pub fn bind<'a>(
        &mut self,
        program: &Program,
        arguments: &[Argument<'a>],
        mut set: impl FnMut(u32, &wgpu::BindGroup, &[u32]),
    ) -> Result<Option<&'a [u8]>, Fault> {
        let (arguments, immediate) = match arguments {
            [bound @ .., Argument::Value(last)] if program.has_immediate => (bound, Some(*last)),
            _ => (arguments, None),
        };
        let mut value_starts: SmallVec<[usize; 8]> = SmallVec::new();
        for argument in arguments {
            if let Argument::Value(bytes) = argument {
                value_starts.push(self.place_value(bytes)?);
            }
        }

        let (mut arguments, mut value_starts) = (arguments.iter(), value_starts.into_iter());
        for group in &program.groups {
            let mut buffers: SmallVec<[Bound<'_>; 8]> = SmallVec::new();
            let mut dynamic_offsets: SmallVec<[u32; 8]> = SmallVec::new();
            for (slot, argument) in group.slots.iter().zip(&mut arguments) {
                let (bound, dynamic_offset) = match *argument {
                    Argument::Buffer(region, _) => (
                        Bound {
                            memory: downcast(region.memory)?,
                            offset: region.offset,
                            bytes: region.bytes,
                        },
                        0,
                    ),
                    Argument::Value(value) => {
                        let start = value_starts.next().unwrap_or_default();
                        let (memory, offset) =
                            (&self.pages[start / VALUE_PAGE], start % VALUE_PAGE);
                        let (offset, dynamic_offset) =
                            if slot.dynamic { (0, offset) } else { (offset, 0) };
                        let bytes = value.len().next_multiple_of(4) as u64;
                        (Bound { memory, offset: offset as u64, bytes }, dynamic_offset as u32)
                    }
                    Argument::Empty => return Err(Fault::Refused("an empty binding".into())),
                };
                buffers.push(bound);
                dynamic_offsets.extend(slot.dynamic.then_some(dynamic_offset));
            }
            self.groups.with(&self.gpu, group, &buffers, |bind_group| {
                set(group.index, bind_group, &dynamic_offsets);
            })?;
        }
        Ok(immediate)
    }

    /// Returns where the value starts in `values`.
    fn place_value(&mut self, value: &[u8]) -> Result<usize, Fault> {
        let start = self.start_after(self.values.len(), value);
        if start / VALUE_PAGE == self.pages.len() {
            self.pages.push(Memory::new(&self.gpu, VALUE_PAGE.min(self.end - start) as u64)?);
        }
        self.values.resize(start + value.len().next_multiple_of(4), 0);
        self.values[start..][..value.len()].copy_from_slice(value);
        Ok(start)
    }

    /// Each page with the bytes that it is to have. Later values use the same pages again.
    pub fn take_values(&mut self) -> Vec<(wgpu::Buffer, Vec<u8>)> {
        let pages = self.pages.iter().zip(self.values.chunks(VALUE_PAGE));
        let values = pages.map(|(page, bytes)| (page.buffer.clone(), bytes.to_vec())).collect();
        self.values.clear();
        values
    }
}
