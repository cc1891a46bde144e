//! Each verb, on the device and in the model.

use bytemuck::Pod;
use tenure::{Error, Queue, Rectangle};

use super::{Program, Twin, effect::Effect};
use crate::{check::*, kernels::noise};

/// Keeps launches quick on devices that interpret them.
const LONGEST_BINDING: usize = 400;

impl Program {
    pub(super) fn allocate(&mut self, queue: &Queue) -> Check {
        let kinds = &self.device.info().capabilities.memory_kinds;
        let kind = if self.random.u8(..8) == 0 { self.random.usize(..kinds.len()) } else { 0 };
        let (queue, size) = (queue.with_memory(kinds[kind])?, self.size());
        let (made, bytes) = match self.random.u8(..4) {
            0 | 1 => (queue.zeros(size as u64), vec![0; size]),
            2 => {
                let filled = |buffer| queue.fill(&buffer, 0xa5).map(|_| buffer);
                (queue.unspecified(size as u64).and_then(filled), vec![0xa5; size])
            }
            _ => {
                let bytes = noise(size as u64, self.random.u64(..));
                (queue.upload(&bytes), bytes)
            }
        };
        let made = self.unless_full(made)?;
        self.twins.extend(made.map(|buffer| Twin { buffer, bytes }));
        Ok(())
    }

    pub(super) fn resize(&mut self, queue: &Queue) -> Check {
        let (twin, size) = (self.random.usize(..self.twins.len()), self.size());
        let graphs = self.take_graphs_of(twin);
        let buffer = &mut self.twins[twin].buffer;
        let resize = if size as u64 > buffer.len() { Queue::grow } else { Queue::truncate };
        let resized = resize(queue, buffer, size as u64);
        if self.unless_full(resized)?.is_some() && size != self.twins[twin].bytes.len() {
            self.twins[twin].bytes.resize(size, 0);
            self.check_refused(&graphs)?;
        }
        Ok(())
    }

    pub(super) fn write(&mut self, queue: &Queue) -> Check {
        let part = self.part(usize::MAX, 1);
        let data = noise(part.range.len() as u64, self.random.u64(..));
        let written = queue.write(&self.view(&part)?, &data);
        // Only a graph needs memory for the data.
        if self.capturing.is_some() {
            _ = self.unless_full(written)?
        } else {
            _ = written?
        }
        self.apply(Effect::Write(part, data));
        Ok(())
    }

    pub(super) fn fill(&mut self, queue: &Queue) -> Check {
        match self.random.u8(..5) {
            0 => self.fill_with(queue, 0u8),
            1 => self.fill_with(queue, self.random.clone().u8(..)),
            2 => self.fill_with(queue, self.random.clone().u32(..).to_le_bytes()),
            3 => self.fill_with(queue, [1u8, 2, self.random.clone().u8(..)]),
            _ => self.fill_with(queue, self.random.clone().u128(..).to_le_bytes()),
        }
    }

    fn fill_with<T: Pod>(&mut self, queue: &Queue, pattern: T) -> Check {
        let part = self.part(usize::MAX, size_of::<T>());
        queue.fill(&self.view(&part)?.cast::<T>()?, pattern)?;
        let data = bytemuck::bytes_of(&pattern).repeat(part.range.len() / size_of::<T>());
        self.apply(Effect::Write(part, data));
        Ok(())
    }

    pub(super) fn copy(&mut self, queue: &Queue) -> Check {
        let from = self.part(usize::MAX, 1);
        let Some(to) = self.any_place(from.range.len()) else { return Ok(()) };
        queue.copy(&self.view(&from)?.read_only(), &self.view(&to)?)?;
        let width = from.range.len();
        self.apply(Effect::Copy { sides: [from, to], width, pitches: [width.max(1); 2] });
        Ok(())
    }

    pub(super) fn copy_2d(&mut self, queue: &Queue) -> Check {
        let unit = [1, 4][self.random.usize(..2)];
        let (width, height) = (unit * self.random.usize(1..8), self.random.usize(1..12));
        let pitches = [(); 2].map(|()| width + unit * self.random.usize(..4));
        let [Some(from), Some(to)] =
            pitches.map(|pitch| self.any_place((height - 1) * pitch + width))
        else {
            return Ok(());
        };
        let shape = Rectangle::new(width as u64, height as u64);
        let shape = shape.from_pitch(pitches[0] as u64).to_pitch(pitches[1] as u64);
        let copied = queue.copy_2d(&self.view(&from)?, &self.view(&to)?, shape);
        if self.unless_full(copied)?.is_some() {
            self.apply(Effect::Copy { sides: [from, to], width, pitches });
        }
        Ok(())
    }

    pub(super) fn launch(&mut self, queue: &Queue) -> Check {
        let [source, result] = [(); 2].map(|()| {
            let unit = if self.random.u8(..5) == 0 { 1 } else { 4 };
            self.part(LONGEST_BINDING, unit)
        });
        let (views, salt) = ([self.view(&source)?, self.view(&result)?], self.random.u32(..));
        let launch = queue.launch(&self.mixer.0).bind(&views[0]).bind(&views[1]).value(salt);
        let is_indirect = self.random.u8(..3) == 0;
        let launch = if is_indirect {
            launch.workgroups_from(&self.grid)
        } else {
            launch.workgroups([1; 3])
        };
        let launched = launch.submit();
        let shared =
            source.range.start.max(result.range.start)..source.range.end.min(result.range.end);
        if source.twin == result.twin && !shared.is_empty() {
            refused!(launched, Error::BadLaunch { .. });
        } else if self.unless_full(launched)?.is_some() {
            self.apply(Effect::Mix { source, result, salt, is_indirect });
        }
        Ok(())
    }

    pub(super) fn change_grid(&mut self, queue: &Queue) -> Check {
        let counts = [[1; 3], [1; 3], [1, 0, 1], [1, 1, u32::MAX]][self.random.usize(..4)];
        self.is_grid_runnable = counts == [1; 3];
        Ok(queue.write(&self.grid, &counts).map(drop)?)
    }
}
