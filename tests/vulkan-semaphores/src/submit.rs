//! Submissions that return at once, as a GPU's do.
//!
//! lavapipe makes one wait until the binary semaphore of the last is signalled. Its queue runs in order
//! anyway, so only timelines are passed on.

use ash::vk;

use crate::{lavapipe::real, timeline};

/// # Safety
/// As for `slice::from_raw_parts`, but null will do for none.
unsafe fn list<'a, T>(start: *const T, count: u32) -> &'a [T] {
    // SAFETY: as the caller promises.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, count as usize) } }
}

fn timelines(semaphores: &[vk::Semaphore], values: &[u64]) -> (Vec<vk::Semaphore>, Vec<u64>) {
    semaphores
        .iter()
        .zip(values)
        .filter(|(it, _)| timeline::is_one(**it))
        .map(|(it, at)| (*it, *at))
        .unzip()
}

pub unsafe extern "system" fn submit(
    queue: vk::Queue,
    count: u32,
    given: *const vk::SubmitInfo<'_>,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: each list has the length that is given with it, and a chain says what it holds.
    unsafe {
        let [given] = list(given, count) else {
            return real!(vkQueueSubmit)(queue, count, given, fence);
        };
        let Some(values) = crate::find::<vk::TimelineSemaphoreSubmitInfo<'_>>(given.p_next) else {
            return real!(vkQueueSubmit)(queue, count, given, fence);
        };
        let (waits, awaited) = timelines(
            list(given.p_wait_semaphores, given.wait_semaphore_count),
            list(values.p_wait_semaphore_values, values.wait_semaphore_value_count),
        );
        let (signals, signalled) = timelines(
            list(given.p_signal_semaphores, given.signal_semaphore_count),
            list(values.p_signal_semaphore_values, values.signal_semaphore_value_count),
        );
        let stages = vec![vk::PipelineStageFlags::ALL_COMMANDS; waits.len()];
        let mut values = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&awaited)
            .signal_semaphore_values(&signalled);
        let own = vk::SubmitInfo::default()
            .command_buffers(list(given.p_command_buffers, given.command_buffer_count))
            .wait_semaphores(&waits)
            .wait_dst_stage_mask(&stages)
            .signal_semaphores(&signals)
            .push_next(&mut values);
        real!(vkQueueSubmit)(queue, 1, &own, fence)
    }
}
