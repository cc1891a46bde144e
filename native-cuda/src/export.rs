//! Memory for programs and drivers that do not speak Tenure's protocol, and memory from them.
#![allow(unsafe_code)]

use std::{
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    sync::Arc,
};

use bytemuck::Pod;
use tenure_core::{
    Access, Buffer, Device, Lease, MemoryKind, Pending, Queue, Result,
    backend::{Fault, Region, downcast},
    extension,
};

use crate::{
    Sealed,
    driver::{Allocation, Context, Opened, attribute},
    interop::{cuda_of, kind_at},
    memory::{Adopted, Backing, Memory, Place},
};

/// CUDA's own ways across processes and drivers, on Linux. They order nothing and count no users;
/// a channel does both.
///
/// On another backend each is [`Error::Unsupported`](tenure_core::Error::Unsupported). A buffer that
/// has passed through one is never donated or grown.
pub trait ExportExt: Sealed {
    /// A buffer of `len` zeros, and the `cudaIpcMemHandle_t` by which CuPy or PyTorch opens it at
    /// offset 0. It has whole blocks of 2 MiB to itself, outside the pool and the budget.
    ///
    /// Keep the buffer until the other process has closed the handle, or that one's use of it is
    /// undefined. Wait for your work on it before that process starts its own, and the reverse.
    ///
    /// # Errors
    /// [`Error::Driver`](tenure_core::Error::Driver) if there is no memory, even after a trim.
    fn zeros_with_ipc_handle<T: Pod>(&self, len: u64) -> Result<(Buffer<T>, [u8; 64])>;

    /// `len` elements from `byte_offset` on, in the allocation that another process's
    /// `cudaIpcMemHandle_t` names. The handle is closed once the buffer is freed and the work on it
    /// is done, just before its [release callbacks](Buffer::on_release) run.
    ///
    /// # Safety
    /// Until then the other process lives and keeps the allocation. While work here uses these
    /// bytes nothing else writes them, nor reads them if that work writes.
    ///
    /// # Errors
    /// [`Error::Unsupported`](tenure_core::Error::Unsupported) for this process's own handle, for
    /// another GPU's, and for elements that are misaligned or lie outside the allocation;
    /// [`Error::Driver`](tenure_core::Error::Driver) if the driver refuses the handle.
    unsafe fn open_ipc_handle<T: Pod>(
        &self,
        handle: &[u8; 64],
        byte_offset: u64,
        len: u64,
    ) -> Result<Buffer<T>>;

    /// A [shareable](Queue::shareable) buffer, or a view of one, as a dma-buf for a network card or
    /// another driver. It is ready once the work that conflicts with `access` is done.
    ///
    /// # Errors
    /// The result is [`Error::Unsupported`](tenure_core::Error::Unsupported) if the device has no
    /// dma-buf export, or the buffer has no memory of its own; and those of [`Queue::lease`].
    fn export_dma_buf<T: Pod>(&self, buffer: &Buffer<T>, access: Access) -> Pending<DmaBuf>;
}

/// A dma-buf descriptor, with a [`Lease`] on the bytes that it was made for. Drop it once the other
/// driver's work is done.
///
/// The descriptor reaches all of that buffer's memory, for writing too, and no other buffer's.
#[derive(Debug)]
#[must_use = "the lease ends when this is dropped"]
pub struct DmaBuf {
    descriptor: OwnedFd,
    offset: u64,
    lease: Lease,
}

impl DmaBuf {
    /// Where the leased bytes start in the dma-buf.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// What holds them, and gives their size and their address.
    pub fn lease(&self) -> &Lease {
        &self.lease
    }
}

impl AsFd for DmaBuf {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

impl ExportExt for Queue {
    #[track_caller]
    fn zeros_with_ipc_handle<T: Pod>(&self, len: u64) -> Result<(Buffer<T>, [u8; 64])> {
        let (device, bytes) = (self.device(), len.saturating_mul(size_of::<T>() as u64));
        let context = &cuda_of(&device)?.0.context;
        let made = match Allocation::with_handle(context, bytes) {
            Err(Fault::OutOfMemory) if device.trim() > 0 => Allocation::with_handle(context, bytes),
            made => made,
        };
        let (memory, handle) = made.map_err(|fault| extension::explain(&device, fault))?;
        Ok((exposed(&device, Memory::Device(memory), 0, len)?, handle))
    }

    #[track_caller]
    unsafe fn open_ipc_handle<T: Pod>(
        &self,
        handle: &[u8; 64],
        byte_offset: u64,
        len: u64,
    ) -> Result<Buffer<T>> {
        let (device, bytes) = (self.device(), len.saturating_mul(size_of::<T>() as u64));
        let context = &cuda_of(&device)?.0.context;
        let open = || {
            // SAFETY: as the caller promises.
            let opened = unsafe { Opened::new(context, handle) }?;
            // From its start, because an offset past its end may lie in another allocation.
            let kind = kind_at(context, opened.address, byte_offset.saturating_add(bytes), 1)?;
            let address = opened.address.wrapping_add(byte_offset);
            kind_at(context, address, bytes, align_of::<T>())?;
            Ok(Adopted::new(context, Place { address, kind }, Backing::Unknown, Arc::new(opened)))
        };
        let memory = open().map_err(|fault| extension::explain(&device, fault))?;
        let skew = memory.place.address as u8;
        exposed(&device, Memory::Adopted(memory), skew, len)
    }

    #[track_caller]
    fn export_dma_buf<T: Pod>(&self, buffer: &Buffer<T>, access: Access) -> Pending<DmaBuf> {
        match export(self, buffer, access) {
            Ok(dma_buf) => extension::after(vec![self.fence()], dma_buf),
            Err(error) => extension::ready(Err(error)),
        }
    }
}

#[track_caller]
fn exposed<T: Pod>(device: &Device, memory: Memory, skew: u8, len: u64) -> Result<Buffer<T>> {
    // SAFETY: both callers give device memory with room for `len` elements, which the host cannot address.
    let buffer = unsafe {
        extension::adopt_memory(device, Arc::new(memory), skew, len, MemoryKind::Device)
    }?;
    extension::expose(&buffer).map(|()| buffer)
}

#[track_caller]
fn export<T: Pod>(queue: &Queue, buffer: &Buffer<T>, access: Access) -> Result<DmaBuf> {
    let device = queue.device();
    let (context, lease) = (&cuda_of(&device)?.0.context, queue.lease_native(buffer, access)?);
    // SAFETY: the descriptor goes with the lease, and its memory is not the host's.
    let made = dma_buf_of(context, unsafe { extension::leased(&lease) });
    let (descriptor, offset) = made.map_err(|fault| extension::explain(&device, fault))?;
    extension::expose(buffer).map(|()| DmaBuf { descriptor, offset, lease })
}

fn dma_buf_of(context: &Context, region: Option<Region<'_>>) -> Result<(OwnedFd, u64), Fault> {
    let what = if context.gpu.attribute(attribute::DMA_BUF_SUPPORTED).map_err(Fault::Refused)? == 0
    {
        "dma-buf export; send the buffer through a channel, or read it"
    } else if let Some(Region { memory, offset, .. }) = region
        && let Memory::Shareable(memory) = downcast(memory)?
    {
        return Ok((memory.dma_buf()?, offset));
    } else {
        "a dma-buf of a buffer with no memory of its own; make it with `Queue::shareable`"
    };
    Err(Fault::Unsupported(what.into()))
}
