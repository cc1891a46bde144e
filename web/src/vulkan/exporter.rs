//! Memory that another API on the same GPU computes in, and passing it to and fro.

use std::{
    os::fd::{FromRawFd, OwnedFd},
    sync::Arc,
};

use ash::{khr, vk};
use parking_lot::Mutex;
use tenure_core::backend::{
    Exported, ExternalHandle, Fault, Graphics, Passed, Region, downcast, exit,
};
use wgpu::hal::{api::Vulkan, vulkan};

use super::{
    device::{MEMORY_HANDLE, exports_semaphores},
    explain, hal_of, memory,
    timeline::Timeline,
};
use crate::{
    handles::{Handles, fatal},
    memory::Memory,
};

pub(crate) struct Exporter {
    gpu: Handles,
    family: u32,
    computed: Timeline,
    drawn: Timeline,
    exports_semaphores: bool,
    signals: Mutex<Signals>,
}

/// Values of `drawn`.
#[derive(Default)]
struct Signals {
    /// The last that the queue was given for its next submission, whoever makes that.
    staged: u64,
    /// How often one was given. A submission that comes while one is being replaced takes none.
    stagings: u64,
    has_submitted: bool,
}

impl Exporter {
    /// For a device that [can be one](super::device::uuid_of_exporter).
    pub fn new(gpu: &Handles) -> Result<Self, Fault> {
        let _inside = exit::enter();
        let hal = hal_of(&gpu.device)?;
        let exports_semaphores = exports_semaphores(&hal);
        Ok(Self {
            gpu: gpu.clone(),
            family: hal.queue_family_index(),
            computed: Timeline::new(&gpu.device, exports_semaphores)?,
            drawn: Timeline::new(&gpu.device, exports_semaphores)?,
            exports_semaphores,
            signals: Mutex::default(),
        })
    }

    fn with_queue<T>(&self, call: impl FnOnce(&vulkan::Queue) -> T) -> Result<T, Fault> {
        // SAFETY: only semaphores of Tenure's own are staged there, which outlive their submissions.
        let queue = unsafe { self.gpu.queue.as_hal::<Vulkan>() };
        queue.map(|queue| call(&queue)).ok_or_else(refused)
    }

    /// Submits the barrier that moves `region` from one queue family to another.
    fn transfer(&self, region: Region<'_>, [from, to]: [u32; 2]) -> Result<(), Fault> {
        let buffer = &downcast::<Memory>(region.memory)?.buffer;
        // SAFETY: `region` keeps the buffer, and `keeper` does until the barrier has run.
        let handle =
            unsafe { buffer.as_hal::<Vulkan>().map(|it| it.raw_handle()) }.ok_or_else(refused)?;
        let (access, stage) = (
            vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE,
            vk::PipelineStageFlags::ALL_COMMANDS,
        );
        let barrier = vk::BufferMemoryBarrier::default()
            .buffer(handle)
            .offset(region.offset)
            .size(region.bytes)
            .src_access_mask(access)
            .dst_access_mask(access)
            .src_queue_family_index(from)
            .dst_queue_family_index(to);
        let raw = hal_of(&self.gpu.device)?.raw_device().clone();
        let encoded = self.gpu.checked(|device| {
            // wgpu's own commands may not share an encoder with raw ones.
            let [mut encoder, mut keeper] =
                [(); 2].map(|()| device.create_command_encoder(&Default::default()));
            // SAFETY: it is one barrier, on a buffer of this device.
            unsafe {
                encoder.as_hal_mut::<Vulkan, _, _>(|hal| {
                    let (commands, flags) = (hal?.raw_handle(), vk::DependencyFlags::empty());
                    raw.cmd_pipeline_barrier(commands, stage, stage, flags, &[], &[barrier], &[]);
                    Some(())
                })
            }?;
            let transition = wgpu::BufferTransition { buffer, state: wgpu::BufferUses::COPY_SRC };
            keeper.transition_resources([transition].into_iter(), [].into_iter());
            Some([keeper.finish(), encoder.finish()])
        });
        self.gpu.submit_now(encoded.map_err(fatal)?.ok_or_else(refused)?).map_err(fatal)
    }

    /// Signals after all that has been submitted. Any thread's submission may take the signal, and
    /// two in one would have no order, so a later value takes the place of one that is still staged.
    fn signal(&self) -> Result<u64, Fault> {
        let stage = |signals: &mut Signals| {
            signals.stagings += 1;
            self.with_queue(|queue| {
                queue.remove_signal_semaphore(self.drawn.handle);
                queue.add_signal_semaphore(self.drawn.handle, Some(signals.staged));
            })
        };
        let mut signals = self.signals.lock();
        signals.staged += 1;
        stage(&mut signals)?;
        let own = signals.staged;
        loop {
            let stagings = signals.stagings;
            drop(signals);
            let submitted = self.gpu.submit_now([]);
            signals = self.signals.lock();
            let is_left =
                self.with_queue(|queue| queue.remove_signal_semaphore(self.drawn.handle))?;
            if is_left && signals.stagings > stagings {
                stage(&mut signals)?;
                continue;
            }
            submitted.map_err(fatal)?;
            signals.has_submitted = true;
            return if is_left { Err(refused()) } else { Ok(own) };
        }
    }

    /// Until wgpu itself knows that the work so far has ended.
    fn wait_for_all(&self) {
        let _inside = exit::enter();
        tenure_core::extension::contain(|| {
            self.gpu.device.poll(wgpu::PollType::wait_indefinitely())
        });
    }
}

fn refused() -> Fault {
    Fault::Lost("its wgpu device was destroyed or lost".into())
}

impl Graphics for Exporter {
    fn most_bytes(&self) -> u64 {
        self.gpu.device.limits().max_buffer_size / 4 * 4
    }

    fn allocate(&self, bytes: u64) -> Result<Exported, Fault> {
        let (_inside, most) = (exit::enter(), self.most_bytes());
        if bytes > most {
            return Err(Fault::Unsupported(format!(
                "a drawable buffer of {bytes} bytes; the wgpu device's max_buffer_size is {most}"
            )));
        }
        let descriptor = Memory::describe(bytes);
        let (buffer, allocation, bytes) =
            self.gpu.checked(|device| memory::allocate(device, &descriptor, MEMORY_HANDLE))??;
        let (memory, hal) =
            (Arc::new(Memory::owning(&self.gpu, buffer)), hal_of(&self.gpu.device)?);
        // On a device that is lost, wgpu has freed the allocation already.
        // SAFETY: the buffer is only asked for, and is not destroyed meanwhile.
        let alive = unsafe { memory.buffer.as_hal::<Vulkan>() };
        alive
            .as_ref()
            .ok_or_else(|| Fault::Refused("the wgpu device was destroyed or lost".into()))?;
        let calls = khr::external_memory_fd::Device::new(
            hal.shared_instance().raw_instance(),
            hal.raw_device(),
        );
        let info = vk::MemoryGetFdInfoKHR::default().memory(allocation).handle_type(MEMORY_HANDLE);
        // SAFETY: it was allocated for this type of handle, which is a new descriptor.
        let descriptor =
            unsafe { OwnedFd::from_raw_fd(calls.get_memory_fd(&info).map_err(explain)?) };
        drop(alive);
        Ok(Exported { handle: Arc::new(descriptor), bytes, memory })
    }

    fn semaphores(&self) -> Result<Option<[ExternalHandle; 2]>, Fault> {
        let export =
            |timeline: &Timeline| timeline.export().map(|it| Arc::new(it) as ExternalHandle);
        self.exports_semaphores
            .then(|| Ok([export(&self.computed)?, export(&self.drawn)?]))
            .transpose()
    }

    fn acquire(&self, region: Region<'_>, computed: Option<u64>) -> Result<(), Fault> {
        let _inside = exit::enter();
        if computed.is_some() {
            let stage = vk::PipelineStageFlags::ALL_COMMANDS;
            self.with_queue(|queue| {
                queue.add_wait_semaphore(self.computed.handle, computed, stage)
            })?;
        }
        self.transfer(region, [vk::QUEUE_FAMILY_EXTERNAL, self.family])
    }

    fn release(&self, region: Region<'_>) -> Result<u64, Fault> {
        let _inside = exit::enter();
        let transferred = self.transfer(region, [self.family, vk::QUEUE_FAMILY_EXTERNAL]);
        transferred.and_then(|()| self.signal()).inspect_err(|_| self.wait_for_all())
    }

    fn wait(&self, drawn: u64) {
        self.drawn.wait(drawn);
    }

    fn passed(&self) -> Result<Passed, Fault> {
        Ok(Passed { computed: self.computed.value()?, drawn: self.drawn.value()? })
    }

    fn stop_waiting(&self, computed: u64) {
        self.computed.raise_to(computed);
    }
}

impl Drop for Exporter {
    // Each acquire has been followed by a release, or has failed and left its wait staged.
    fn drop(&mut self) {
        let _inside = exit::enter();
        drop(self.with_queue(|queue| queue.remove_wait_semaphore(self.computed.handle)));
        // A submission uses its semaphores until its fence is signalled, which is after they are.
        if self.signals.get_mut().has_submitted {
            self.wait_for_all();
        }
    }
}
