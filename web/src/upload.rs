//! Upload staging while a batch fills it.

pub(crate) use platform::{Filling, USAGE};

#[cfg(not(target_family = "wasm"))]
mod platform {
    use tenure_core::backend::Fault;
    use wgpu::BufferUsages as Usages;

    use crate::memory::{Memory, unmapped};

    pub const USAGE: Usages = Usages::MAP_WRITE.union(Usages::COPY_SRC);

    pub struct Filling {
        pub id: u64,
        buffer: wgpu::Buffer,
        mapped: wgpu::BufferViewMut,
    }

    impl Filling {
        pub fn begin(staging: &Memory) -> Result<Self, Fault> {
            let mapped = staging.buffer.get_mapped_range_mut(..).map_err(unmapped)?;
            Ok(Self { id: staging.id, buffer: staging.buffer.clone(), mapped })
        }

        pub fn put(&mut self, at: usize, data: &[u8]) {
            self.mapped.slice(at..at + data.len()).copy_from_slice(data);
        }

        /// Hands the bytes to the device. Returns the buffer if it must be mapped again afterwards.
        pub fn finish(self, _: &wgpu::Queue) -> Option<wgpu::Buffer> {
            drop(self.mapped);
            self.buffer.unmap();
            Some(self.buffer)
        }
    }
}

// WebAssembly cannot reach a browser's mapping, so wgpu would copy all of it in and out again, and
// would throw if the device were destroyed in between.
#[cfg(target_family = "wasm")]
mod platform {
    use tenure_core::backend::Fault;
    use wgpu::BufferUsages as Usages;

    use crate::memory::Memory;

    pub const USAGE: Usages = Usages::COPY_DST.union(Usages::COPY_SRC);

    pub struct Filling {
        pub id: u64,
        buffer: wgpu::Buffer,
        bytes: Vec<u8>,
    }

    impl Filling {
        pub fn begin(staging: &Memory) -> Result<Self, Fault> {
            Ok(Self { id: staging.id, buffer: staging.buffer.clone(), bytes: Vec::new() })
        }

        /// Core fills staging from its start on.
        pub fn put(&mut self, at: usize, data: &[u8]) {
            self.bytes.resize(at, 0);
            self.bytes.extend_from_slice(data);
        }

        pub fn finish(mut self, queue: &wgpu::Queue) -> Option<wgpu::Buffer> {
            self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
            queue.write_buffer(&self.buffer, 0, &self.bytes);
            None
        }
    }
}
