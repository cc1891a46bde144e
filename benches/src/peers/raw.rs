//! wgpu by hand, on the very wgpu device that Tenure runs on.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use tenure::{Device, web::DeviceExt};
use wgpu::{Buffer, BufferUsages as Usages, CommandEncoder, MapMode, PollType, SubmissionIndex};

use super::STEP;
use crate::Outcome;

pub struct Raw<'a> {
    pub device: &'a wgpu::Device,
    pub queue: &'a wgpu::Queue,
    step: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
    word: Buffer,
}

fn create(device: &wgpu::Device, size: u64, usage: Usages) -> Buffer {
    let mapped_at_creation = usage.contains(Usages::MAP_WRITE);
    device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation })
}

impl<'a> Raw<'a> {
    pub fn under(device: &'a Device) -> Outcome<Self> {
        let (device, queue) = device.wgpu().ok_or("not a wgpu device")?;
        let source = wgpu::ShaderSource::Wgsl(STEP.into());
        let step = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &device
                .create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let word = create(device, 4, Usages::MAP_READ | Usages::COPY_DST);
        Ok(Self { device, queue, layout: step.get_bind_group_layout(0), step, word })
    }

    pub fn buffer(&self, bytes: u64) -> Buffer {
        create(self.device, bytes, Usages::STORAGE | Usages::COPY_SRC | Usages::COPY_DST)
    }

    /// Staging for writes starts out mapped.
    pub fn staging(&self, bytes: u64, mode: MapMode) -> Buffer {
        let usage = match mode {
            MapMode::Write => Usages::MAP_WRITE | Usages::COPY_SRC,
            MapMode::Read => Usages::MAP_READ | Usages::COPY_DST,
        };
        create(self.device, bytes, usage)
    }

    pub fn bind(&self, input: &Buffer, output: &Buffer) -> wgpu::BindGroup {
        let entries = &[(0, input), (1, output)].map(|(binding, buffer)| wgpu::BindGroupEntry {
            binding,
            resource: buffer.as_entire_binding(),
        });
        let descriptor = wgpu::BindGroupDescriptor { label: None, layout: &self.layout, entries };
        self.device.create_bind_group(&descriptor)
    }

    pub fn submit(&self, record: impl FnOnce(&mut CommandEncoder)) -> SubmissionIndex {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        record(&mut encoder);
        self.queue.submit([encoder.finish()])
    }

    /// One submission of one pass, with a launch for each bind group.
    pub fn steps<'g>(&self, bind_groups: impl IntoIterator<Item = &'g wgpu::BindGroup>) {
        self.submit(|encoder| {
            let mut pass = encoder.begin_compute_pass(&Default::default());
            pass.set_pipeline(&self.step);
            for bind_group in bind_groups {
                pass.set_bind_group(0, bind_group, &[]);
                pass.dispatch_workgroups(1, 1, 1);
            }
        });
    }

    /// Blocks until that submission is done, or all are.
    pub fn wait(&self, submission_index: Option<SubmissionIndex>) -> Outcome {
        self.device.poll(PollType::Wait { submission_index, timeout: None })?;
        Ok(())
    }

    /// Reads the word at `offset` after all that was submitted, blocking or else polling meanwhile.
    pub fn word(&self, buffer: &Buffer, offset: u64, blocking: bool) -> Outcome<u32> {
        self.submit(|encoder| encoder.copy_buffer_to_buffer(buffer, offset, &self.word, 0, 4));
        let done = Arc::new(AtomicBool::new(false));
        self.word.map_async(MapMode::Read, .., {
            let done = done.clone();
            move |_| done.store(true, Ordering::Release)
        });
        while !done.load(Ordering::Acquire) {
            self.device.poll(if blocking {
                PollType::wait_indefinitely()
            } else {
                PollType::Poll
            })?;
        }
        let word = bytemuck::pod_read_unaligned(&self.word.get_mapped_range(..)?);
        self.word.unmap();
        Ok(word)
    }
}
