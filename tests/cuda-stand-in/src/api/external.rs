//! Vulkan's memory and timeline semaphores, imported.

use super::require;
use crate::abi::*;
use crate::context::Owner;
use crate::driver::Locked;
use crate::memory::{HOST_PAGE, Kind, Label, Mapping, MemoryFile};
use crate::objection::Offence;
use crate::schedule::{Clock, Work};
use crate::vulkan;

pub struct ExternalMemory {
    pub owner: Owner,
    memory: vulkan::Memory,
    /// The addresses of the buffers that have been mapped onto it.
    buffers: Vec<u64>,
}

pub struct ExternalSemaphore {
    pub owner: Owner,
    semaphore: vulkan::Semaphore,
    /// Covers its signals and its waits.
    uses: Clock,
}

entry_points!(
    #[since(10000)]
    fn cuImportExternalMemory(
        d: &mut Locked,
        out: Out<CUexternalMemory>,
        description: In<CUDA_EXTERNAL_MEMORY_HANDLE_DESC>,
    ) -> Status {
        let (owner, description) = (d.current()?, description.get()?);
        require(description.r#type == CUexternalMemoryHandleType::OPAQUE_FD && !out.is_null())?;
        require(
            description.flags <= ExternalMemoryFlags::DEDICATED.0
                && description.reserved == [0; 16],
        )?;
        if !d.settings.descriptors {
            return Err(CUresult::NOT_SUPPORTED);
        }
        let descriptor = description.handle[0] as i32;
        let memory = vulkan::Memory::behind(descriptor).ok_or(CUresult::INVALID_HANDLE)?;
        if description.size == 0 || description.size > memory.len {
            let why =
                format!("{} bytes are claimed, and the file has {}", description.size, memory.len);
            return d.refuse(Offence::Misuse, CUresult::INVALID_VALUE, why);
        }
        vulkan::close(descriptor);
        let (handle, memory) =
            (CUexternalMemory(d.new_handle()), vulkan::Memory { len: description.size, ..memory });
        d.external_memories.insert(handle, ExternalMemory { owner, memory, buffers: Vec::new() });
        out.set(handle)
    }

    #[since(10000)]
    fn cuExternalMemoryGetMappedBuffer(
        d: &mut Locked,
        out: Out<CUdeviceptr>,
        handle: CUexternalMemory,
        description: In<CUDA_EXTERNAL_MEMORY_BUFFER_DESC>,
    ) -> Status {
        let (owner, CUDA_EXTERNAL_MEMORY_BUFFER_DESC { offset, size, flags, .. }) =
            (d.current()?, description.get()?);
        let Some(ExternalMemory { memory, .. }) = d.external_memories.get(&handle) else {
            return d.unknown("external memory", handle.0);
        };
        require(flags == 0 && size > 0 && !out.is_null())?;
        require(offset.checked_add(size).is_some_and(|end| end <= memory.len))?;
        if !(memory.start + offset).is_multiple_of(HOST_PAGE) {
            return d.unsupported("a buffer that starts within a page of external memory");
        }
        let (file, label) =
            (memory.file.try_clone(), Label::new(d.settings.card_of(owner.device), false));
        let file = MemoryFile::map(
            file.or(Err(CUresult::OPERATING_SYSTEM))?,
            memory.start + offset,
            size as usize,
            label,
        )?;
        let (start, block) =
            (d.memory.claim_barely_aligned(file.len)?, d.memory.block_in(file, None));
        let mapping = Mapping::new(start, Kind::Device, owner, block, d.serial);
        d.memory.insert(mapping);
        d.external_memories.entry(handle).and_modify(|it| it.buffers.push(start));
        out.set(start)
    }

    #[since(10000)]
    fn cuDestroyExternalMemory(d: &mut Locked, handle: CUexternalMemory) -> Status {
        let Some(ExternalMemory { owner, buffers, .. }) = d.external_memories.remove(&handle)
        else {
            return d.unknown("external memory", handle.0);
        };
        if buffers.iter().any(|start| d.memory.live(*start).is_some()) && !d.leaks_excused {
            d.object(Offence::Misuse, "cuDestroyExternalMemory: a buffer on it has not been freed");
        }
        d.health(owner.device)
    }

    #[since(10000)]
    fn cuImportExternalSemaphore(
        d: &mut Locked,
        out: Out<CUexternalSemaphore>,
        description: In<CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC>,
    ) -> Status {
        let (owner, description) = (d.current()?, description.get()?);
        require(description.r#type == CUexternalSemaphoreHandleType::TIMELINE_SEMAPHORE_FD)?;
        require(description.flags == 0 && description.reserved == [0; 16] && !out.is_null())?;
        let descriptor = description.handle[0] as i32;
        let semaphore = vulkan::Semaphore::behind(descriptor).ok_or(CUresult::INVALID_HANDLE)?;
        vulkan::close(descriptor);
        let handle = CUexternalSemaphore(d.new_handle());
        d.external_semaphores
            .insert(handle, ExternalSemaphore { owner, semaphore, uses: Clock::default() });
        out.set(handle)
    }

    #[since(10000)]
    fn cuSignalExternalSemaphoresAsync(
        d: &mut Locked,
        semaphores: In<CUexternalSemaphore>,
        values: In<CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS>,
        count: u32,
        stream: CUstream,
    ) -> Status {
        (0..count as usize).try_for_each(|at| {
            let value = values.at(at).get()?.params[0];
            enqueue(d, semaphores.at(at).get()?, stream, |semaphore| Work::Signal(semaphore, value))
        })
    }

    #[since(10000)]
    fn cuWaitExternalSemaphoresAsync(
        d: &mut Locked,
        semaphores: In<CUexternalSemaphore>,
        values: In<CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS>,
        count: u32,
        stream: CUstream,
    ) -> Status {
        (0..count as usize).try_for_each(|at| {
            let value = values.at(at).get()?.params[0];
            enqueue(d, semaphores.at(at).get()?, stream, |it| Work::Host(HostCall::Wait(it, value)))
        })
    }

    #[since(10000)]
    fn cuDestroyExternalSemaphore(d: &mut Locked, handle: CUexternalSemaphore) -> Status {
        let Some(ExternalSemaphore { owner, uses, .. }) = d.external_semaphores.remove(&handle)
        else {
            return d.unknown("external semaphore", handle.0);
        };
        if !uses.is_within(&d.streams.host) && !d.is_any_device_lost() {
            d.object(
                Offence::Misuse,
                "cuDestroyExternalSemaphore: a signal or a wait may be pending",
            );
        }
        d.health(owner.device)
    }
);

fn enqueue(
    d: &mut Locked,
    handle: CUexternalSemaphore,
    stream: CUstream,
    work: impl FnOnce(vulkan::Semaphore) -> Work,
) -> Status {
    let slot = d.stream(stream)?;
    let Some(&ExternalSemaphore { semaphore, .. }) = d.external_semaphores.get(&handle) else {
        return d.unknown("external semaphore", handle.0);
    };
    d.forbid_capture_on(slot)?;
    let moment = d.enqueue(slot, work(semaphore));
    d.external_semaphores.entry(handle).and_modify(|it| it.uses.include(moment));
    Ok(())
}
