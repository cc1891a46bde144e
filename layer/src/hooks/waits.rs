//! The host's waits and questions, from which alone it learns that work is done.

use ash::vk::{self, Handle};

use super::{Device, device_of, slice};
use crate::{
    event::{Event, Point},
    trace::lock,
};

pub unsafe extern "system" fn wait_for_fences(
    handle: vk::Device,
    count: u32,
    fences: *const vk::Fence,
    all: vk::Bool32,
    timeout: u64,
) -> vk::Result {
    let device = device_of(handle);
    let work = lock(&device.work);
    let points: Vec<_> =
        slice(fences, count).iter().filter_map(|it| work.of_fence(it.as_raw())).collect();
    drop(work);
    let call = || (device.next.wait_for_fences)(handle, count, fences, all, timeout);
    let is_for_all = all != vk::FALSE || count == 1;
    let result = device.wait("vkWaitForFences", &points, is_for_all, timeout, call);
    if result == vk::Result::SUCCESS && !is_for_all {
        slice(fences, count).iter().for_each(|fence| _ = fence_status(handle, *fence));
    }
    result
}

pub unsafe extern "system" fn fence_status(handle: vk::Device, fence: vk::Fence) -> vk::Result {
    let device = device_of(handle);
    let point = lock(&device.work).of_fence(fence.as_raw());
    device.wait("vkGetFenceStatus", point.as_slice(), true, 0, || {
        (device.next.fence_status)(handle, fence)
    })
}

pub unsafe extern "system" fn wait_for_semaphores(
    handle: vk::Device,
    info: *const vk::SemaphoreWaitInfo<'_>,
    timeout: u64,
) -> vk::Result {
    let (device, count) = (device_of(handle), (*info).semaphore_count);
    let (work, pairs) = (
        lock(&device.work),
        slice((*info).p_semaphores, count).iter().zip(slice((*info).p_values, count)),
    );
    let points: Vec<_> =
        pairs.filter_map(|(it, value)| work.signal_of(it.as_raw(), *value)).collect();
    drop(work);
    let is_for_all = !(*info).flags.contains(vk::SemaphoreWaitFlags::ANY) || count == 1;
    let result = device.wait("vkWaitSemaphores", &points, is_for_all, timeout, || {
        (device.next.wait_for_semaphores)(handle, info, timeout)
    });
    if result == vk::Result::SUCCESS && !is_for_all {
        slice((*info).p_semaphores, count)
            .iter()
            .for_each(|it| _ = semaphore_value(handle, *it, &mut 0));
    }
    result
}

pub unsafe extern "system" fn semaphore_value(
    handle: vk::Device,
    semaphore: vk::Semaphore,
    value: *mut u64,
) -> vk::Result {
    let device = device_of(handle);
    let result = (device.next.semaphore_value)(handle, semaphore, value);
    if result == vk::Result::SUCCESS {
        let next = lock(&device.work).see(&device.trace, semaphore.as_raw(), *value);
        next.into_iter().for_each(|point| device.note_poll("vkGetSemaphoreCounterValue", point));
    }
    device.check(result)
}

pub unsafe extern "system" fn wait_for_queue(queue: vk::Queue) -> vk::Result {
    let device = device_of(queue);
    let points = lock(&device.work).last_of(Some(queue.as_raw()));
    device.wait("vkQueueWaitIdle", &points, true, u64::MAX, || (device.next.wait_for_queue)(queue))
}

pub unsafe extern "system" fn wait_for_device(handle: vk::Device) -> vk::Result {
    let device = device_of(handle);
    let points = lock(&device.work).last_of(None);
    device
        .wait("vkDeviceWaitIdle", &points, true, u64::MAX, || (device.next.wait_for_device)(handle))
}

pub unsafe extern "system" fn reset_fences(
    handle: vk::Device,
    count: u32,
    fences: *const vk::Fence,
) -> vk::Result {
    let device = device_of(handle);
    slice(fences, count).iter().for_each(|fence| lock(&device.work).forget_fence(fence.as_raw()));
    (device.next.reset_fences)(handle, count, fences)
}

pub unsafe extern "system" fn destroy_fence(
    handle: vk::Device,
    fence: vk::Fence,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    let device = device_of(handle);
    lock(&device.work).forget_fence(fence.as_raw());
    (device.next.destroy_fence)(handle, fence, allocator);
}

pub unsafe extern "system" fn destroy_semaphore(
    handle: vk::Device,
    semaphore: vk::Semaphore,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    let device = device_of(handle);
    lock(&device.work).forget_semaphore(semaphore.as_raw());
    (device.next.destroy_semaphore)(handle, semaphore, allocator);
}

impl Device {
    /// `call` waits for `points`, or for any of them, and with no `timeout` only asks.
    fn wait(
        &self,
        name: &'static str,
        points: &[Point],
        is_for_all: bool,
        timeout: u64,
        call: impl FnOnce() -> vk::Result,
    ) -> vk::Result {
        let Some(&last) = points.iter().max_by_key(|point| point.1) else {
            return self.check(call());
        };
        let number = (timeout > 0).then(|| lock(&self.work).next_wait());
        if let Some(number) = number {
            self.trace.push(Event::HostWait(number, last, self.trace.origin(name)));
        }
        let result = call();
        match result {
            vk::Result::SUCCESS if is_for_all => {
                points.iter().for_each(|it| lock(&self.work).reach(&self.trace, *it))
            }
            vk::Result::TIMEOUT | vk::Result::NOT_READY if timeout == 0 => {
                self.note_poll(name, last)
            }
            _ => {}
        }
        number.into_iter().for_each(|number| self.trace.push(Event::HostWake(number)));
        self.check(result)
    }

    fn note_poll(&self, name: &'static str, point: Point) {
        if lock(&self.work).is_poll_due() {
            self.trace.push(Event::Poll(point, self.trace.origin(name)));
        }
    }
}
