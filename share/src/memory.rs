//! Host memory that other processes can map, and that none of them can take away.
#![allow(unsafe_code)]

use std::{ptr::NonNull, sync::Arc};

use tenure_core::backend::{Fault, HostMemory};

use crate::system::{Descriptor, Mapping};

/// The mapping of shared memory that cannot shrink.
#[derive(Debug)]
pub struct SealedMemory {
    mapping: Mapping,
    /// Kept only by the process that made it.
    descriptor: Option<Arc<Descriptor>>,
}

impl SealedMemory {
    /// `bytes` of zeros.
    pub fn create(bytes: u64) -> Result<HostMemory, Fault> {
        let len = usize::try_from(bytes).map_err(|_| Fault::OutOfMemory)?;
        let (mapping, descriptor) = Mapping::create(len)?;
        let memory = Self { mapping, descriptor: Some(Arc::new(descriptor)) };
        memory.into_host_memory(len).ok_or(Fault::OutOfMemory)
    }

    /// Maps a peer's memory. `Err` says what is wrong with it.
    pub(crate) fn open(descriptor: &Descriptor, bytes: u64) -> Result<HostMemory, String> {
        const UNMAPPED: &str = "memory that cannot be mapped";
        let size = Mapping::lasting_bytes(descriptor)?;
        let len = usize::try_from(bytes).ok().filter(|_| bytes <= size);
        let len = len.ok_or(format!("a descriptor of {size} bytes, where it claims {bytes}"))?;
        let mapping =
            Mapping::of(descriptor, len).map_err(|error| format!("{UNMAPPED}: {error}"))?;
        Self { mapping, descriptor: None }.into_host_memory(len).ok_or(UNMAPPED.into())
    }

    /// The descriptor of memory that [`create`](Self::create) made.
    pub fn descriptor_of(memory: &HostMemory) -> Result<Arc<Descriptor>, Fault> {
        let descriptor = memory.owner::<Self>().and_then(|sealed| sealed.descriptor.clone());
        descriptor.ok_or_else(|| Fault::Refused("the memory is not shareable".into()))
    }

    fn into_host_memory(self, len: usize) -> Option<HostMemory> {
        let start = NonNull::new(self.mapping.start())?;
        // SAFETY: the system keeps `len` bytes behind the mapping, and the protocol gives each byte to
        // one writer or to any number of readers.
        Some(unsafe { HostMemory::new(start, len, Arc::new(self)) })
    }
}

/// Shared bytes that no buffer stands for: the two ends of a copied share.
pub(crate) struct Transit(pub HostMemory);

impl Transit {
    /// For the end whose turn it is: the sender before its message and after the release, and the
    /// receiver in between.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: out of turn nobody writes, and in turn only `bytes_mut` does.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr(), self.0.byte_len()) }
    }

    /// Likewise, and for the receiver only if it may write.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: a mirror serves one share at a time, and a writable share is opened only once.
        unsafe { std::slice::from_raw_parts_mut(self.0.as_ptr(), self.0.byte_len()) }
    }
}
