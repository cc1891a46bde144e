//! Command buffers, submissions and presents.

use std::ffi::{CStr, c_void};

use ash::vk::{self, Handle};

use super::{Device, chained, device_of, slice};
use crate::{
    event::Event,
    trace::lock,
    work::{Batch, Semaphores},
};

pub unsafe extern "system" fn begin_commands(
    commands: vk::CommandBuffer,
    info: *const vk::CommandBufferBeginInfo<'_>,
) -> vk::Result {
    let device = device_of(commands);
    lock(&device.work).begin(commands.as_raw());
    (device.next.begin_commands)(commands, info)
}

pub unsafe extern "system" fn begin_label(
    commands: vk::CommandBuffer,
    label: *const vk::DebugUtilsLabelEXT<'_>,
) {
    let device = device_of(commands);
    lock(&device.work)
        .label(commands.as_raw(), &CStr::from_ptr((*label).p_label_name).to_string_lossy());
    (device.next.begin_label)(commands, label);
}

pub unsafe extern "system" fn submit(
    queue: vk::Queue,
    count: u32,
    infos: *const vk::SubmitInfo<'_>,
    fence: vk::Fence,
) -> vk::Result {
    let (device, mut batch) =
        (device_of(queue), Batch { fence: fence.as_raw(), ..Batch::default() });
    for info in slice(infos, count) {
        batch.commands.extend(
            slice(info.p_command_buffers, info.command_buffer_count).iter().map(|it| it.as_raw()),
        );
        let waits = slice(info.p_wait_semaphores, info.wait_semaphore_count);
        add_semaphores(
            &mut batch,
            info.p_next,
            waits,
            slice(info.p_signal_semaphores, info.signal_semaphore_count),
        );
    }
    device
        .submit(queue, batch, "vkQueueSubmit", || (device.next.submit)(queue, count, infos, fence))
}

pub unsafe extern "system" fn submit2(
    queue: vk::Queue,
    count: u32,
    infos: *const vk::SubmitInfo2<'_>,
    fence: vk::Fence,
) -> vk::Result {
    let (device, mut batch) =
        (device_of(queue), Batch { fence: fence.as_raw(), ..Batch::default() });
    let pair = |it: &vk::SemaphoreSubmitInfo<'_>| (it.semaphore.as_raw(), it.value);
    for info in slice(infos, count) {
        let commands = slice(info.p_command_buffer_infos, info.command_buffer_info_count);
        batch.commands.extend(commands.iter().map(|it| it.command_buffer.as_raw()));
        batch.waits.extend(
            slice(info.p_wait_semaphore_infos, info.wait_semaphore_info_count).iter().map(pair),
        );
        batch.signals.extend(
            slice(info.p_signal_semaphore_infos, info.signal_semaphore_info_count).iter().map(pair),
        );
    }
    device.submit(queue, batch, "vkQueueSubmit2", || {
        (device.next.submit2)(queue, count, infos, fence)
    })
}

pub unsafe extern "system" fn bind_sparse(
    queue: vk::Queue,
    count: u32,
    infos: *const vk::BindSparseInfo<'_>,
    fence: vk::Fence,
) -> vk::Result {
    let (device, mut batch) =
        (device_of(queue), Batch { fence: fence.as_raw(), ..Batch::default() });
    let origin = device.trace.origin("vkQueueBindSparse");
    for info in slice(infos, count) {
        let waits = slice(info.p_wait_semaphores, info.wait_semaphore_count);
        add_semaphores(
            &mut batch,
            info.p_next,
            waits,
            slice(info.p_signal_semaphores, info.signal_semaphore_count),
        );
        let buffers = slice(info.p_buffer_binds, info.buffer_bind_count)
            .iter()
            .flat_map(|it| slice(it.p_binds, it.bind_count));
        let opaque = slice(info.p_image_opaque_binds, info.image_opaque_bind_count)
            .iter()
            .flat_map(|it| slice(it.p_binds, it.bind_count));
        let images = slice(info.p_image_binds, info.image_bind_count)
            .iter()
            .flat_map(|it| slice(it.p_binds, it.bind_count));
        for memory in
            buffers.chain(opaque).map(|bind| bind.memory).chain(images.map(|bind| bind.memory))
        {
            lock(&device.memories).bind_sparse(&device.trace, memory.as_raw(), origin);
        }
    }
    device.submit(queue, batch, origin.0, || (device.next.bind_sparse)(queue, count, infos, fence))
}

pub unsafe extern "system" fn present(
    queue: vk::Queue,
    info: *const vk::PresentInfoKHR<'_>,
) -> vk::Result {
    let device = device_of(queue);
    let result = (device.next.present)(queue, info);
    device.trace.push(Event::Present);
    device.check(result)
}

/// The values of timeline semaphores are in `chain`.
unsafe fn add_semaphores(
    batch: &mut Batch,
    chain: *const c_void,
    waits: &[vk::Semaphore],
    signals: &[vk::Semaphore],
) {
    let add = |all: &mut Semaphores, semaphores: &[vk::Semaphore], values: &[u64]| {
        let values = values.iter().copied().chain(std::iter::repeat(0));
        all.extend(semaphores.iter().map(|it| it.as_raw()).zip(values));
    };
    let kind = vk::StructureType::TIMELINE_SEMAPHORE_SUBMIT_INFO;
    let values = chained::<vk::TimelineSemaphoreSubmitInfo<'_>>(chain, kind)
        .next()
        .map(|it| *it)
        .unwrap_or_default();
    add(
        &mut batch.waits,
        waits,
        slice(values.p_wait_semaphore_values, values.wait_semaphore_value_count),
    );
    add(
        &mut batch.signals,
        signals,
        slice(values.p_signal_semaphore_values, values.signal_semaphore_value_count),
    );
}

impl Device {
    /// It is noted first, since another thread may see it end before the call returns.
    fn submit(
        &self,
        queue: vk::Queue,
        batch: Batch,
        name: &'static str,
        call: impl FnOnce() -> vk::Result,
    ) -> vk::Result {
        lock(&self.work).submit(&self.trace, queue.as_raw(), batch, name);
        self.check(call())
    }

    pub(super) fn check(&self, result: vk::Result) -> vk::Result {
        if result == vk::Result::ERROR_DEVICE_LOST {
            self.trace.push(Event::Lost);
            self.trace.flush();
        }
        result
    }
}
