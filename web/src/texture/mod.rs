//! Copies between buffers and the application's textures.
//!
//! wgpu wants rows at multiples of 256 bytes. Others go through a temporary, which the device that draws
//! fills, so that no further hand-over is needed.

mod region;

use bytemuck::Pod;
use tenure_core::{
    Access, Buffer, Device, Lease, MemoryKind, Queue, Rectangle, Result, backend::Fault, extension,
};
use wgpu::TextureUsages;

use self::region::Rows;
pub use self::region::TextureRegion;
use crate::{
    device::Gpu,
    interop::{DeviceExt, LeaseExt, gpu_that_draws, sealed::Sealed},
};

const ROW_ALIGNMENT: u64 = wgpu::COPY_BYTES_PER_ROW_ALIGNMENT as u64;

/// Copies between a buffer and a texture of the wgpu device that its queue runs or draws on.
///
/// The buffer has the rows, and then the layers, with no gaps, at any width. A copy follows Tenure's
/// earlier work on the buffer and all that the application has submitted, and precedes the later work
/// of both. It takes a [lease](Queue::lease) for that, and waits as that does.
pub trait QueueExt: Sealed {
    /// Fills the texels from `from`.
    ///
    /// # Errors
    /// [`LengthMismatch`](tenure_core::Error::LengthMismatch), in bytes;
    /// [`Unsupported`](tenure_core::Error::Unsupported) for a device that does not draw, a missing usage or
    /// a region that the texture lacks; [`Driver`](tenure_core::Error::Driver) if wgpu refuses; and those of a lease.
    #[track_caller]
    fn copy_to_texture<'a, T: Pod>(
        &self,
        from: &Buffer<T>,
        to: impl Into<TextureRegion<'a>>,
    ) -> Result<()>;

    /// Fills `to` from the texels.
    ///
    /// # Errors
    /// As for [`copy_to_texture`](Self::copy_to_texture).
    #[track_caller]
    fn copy_from_texture<'a, T: Pod>(
        &self,
        from: impl Into<TextureRegion<'a>>,
        to: &Buffer<T>,
    ) -> Result<()>;
}

impl Sealed for Queue {}

impl QueueExt for Queue {
    fn copy_to_texture<'a, T: Pod>(
        &self,
        from: &Buffer<T>,
        to: impl Into<TextureRegion<'a>>,
    ) -> Result<()> {
        copy(self, &from.cast()?, to.into(), Access::Read)
    }

    fn copy_from_texture<'a, T: Pod>(
        &self,
        from: impl Into<TextureRegion<'a>>,
        to: &Buffer<T>,
    ) -> Result<()> {
        copy(self, &to.cast()?, from.into(), Access::Write)
    }
}

/// `access` is what it does to the buffer.
#[track_caller]
fn copy(
    queue: &Queue,
    buffer: &Buffer<u8>,
    region: TextureRegion<'_>,
    access: Access,
) -> Result<()> {
    let (device, is_read) = (queue.device(), access == Access::Read);
    let graphics = &extension::drawing_device(&device);
    let gpu = gpu_that_draws(graphics)?;
    let rows = region.rows(if is_read { TextureUsages::COPY_DST } else { TextureUsages::COPY_SRC });
    let rows = rows.map_err(|what| extension::explain(&device, Fault::Unsupported(what)))?;
    match [buffer.len(), rows.bytes * rows.count] {
        [0, 0] => return buffer.check(),
        [own, theirs] if own == theirs => {}
        [own, theirs] if is_read => return Err(extension::length_mismatch(own, theirs)),
        [own, theirs] => return Err(extension::length_mismatch(theirs, own)),
    }
    let copy = TextureCopy { graphics, gpu, region, rows, access };
    let drawable = queue.with_memory(MemoryKind::Drawable).ok();
    let Some(drawable) = drawable.filter(|_| buffer.kind() != MemoryKind::Drawable) else {
        return copy.run(queue, buffer);
    };
    // That keeps an ordinary buffer's bytes on the GPU.
    let shared = drawable.unspecified(buffer.len())?.labelled("texels");
    if is_read {
        queue.copy(buffer, &shared)?;
        copy.run(queue, &shared)
    } else {
        copy.run(queue, &shared)?;
        queue.copy(&shared, buffer).map(drop)
    }
}

struct TextureCopy<'a> {
    graphics: &'a Device,
    gpu: &'a Gpu,
    region: TextureRegion<'a>,
    rows: Rows,
    access: Access,
}

impl TextureCopy<'_> {
    #[track_caller]
    fn run(&self, queue: &Queue, buffer: &Buffer<u8>) -> Result<()> {
        let (Rows { bytes, block_bytes, .. }, lease) =
            (self.rows, queue.lease(buffer, self.access)?);
        let lent = lease.wgpu_on(&self.gpu.device)?;
        if bytes.is_multiple_of(ROW_ALIGNMENT) && lent.offset().is_multiple_of(block_bytes.max(4)) {
            return self.submit(&lease, bytes);
        }
        let range = lent.offset()..lent.offset() + buffer.len();
        self.run_padded(&self.graphics.adopt_wgpu_buffer(lent.buffer())?.view(range)?)
    }

    /// `packed` is the leased bytes, as a buffer of the device that draws.
    #[track_caller]
    fn run_padded(&self, packed: &Buffer<u8>) -> Result<()> {
        let (queue, pitch) =
            (self.graphics.queue(), self.rows.bytes.next_multiple_of(ROW_ALIGNMENT));
        let padded = queue.unspecified::<u8>(pitch * self.rows.count)?.labelled("padded texels");
        let rows = Rectangle::new(self.rows.bytes, self.rows.count);
        if self.access == Access::Read {
            queue.copy_2d(packed, &padded, rows.to_pitch(pitch))?;
            self.submit(&queue.lease(&padded, Access::Read)?, pitch)
        } else {
            self.submit(&queue.lease(&padded, Access::Write)?, pitch)?;
            queue.copy_2d(&padded, packed, rows.from_pitch(pitch))?;
            // The lease ends next, and follows only what is submitted.
            queue.flush()
        }
    }

    fn submit(&self, lease: &Lease, pitch: u64) -> Result<()> {
        let (lent, Rows { size, to_a_layer, .. }) = (lease.wgpu_on(&self.gpu.device)?, self.rows);
        let (offset, bytes_per_row) = (lent.offset(), Some(pitch as u32));
        let layout =
            wgpu::TexelCopyBufferLayout { offset, bytes_per_row, rows_per_image: Some(to_a_layer) };
        let (buffer, texture) =
            (wgpu::TexelCopyBufferInfo { buffer: lent.buffer(), layout }, self.region.place);
        let commands = self.gpu.checked(|device| {
            let mut encoder = device.create_command_encoder(&Default::default());
            match self.access {
                Access::Read => encoder.copy_buffer_to_texture(buffer, texture, size),
                Access::Write => encoder.copy_texture_to_buffer(texture, buffer, size),
            }
            encoder.finish()
        });
        let submitted = commands.and_then(|commands| self.gpu.submit_now([commands]));
        submitted.map_err(|fault| extension::explain(self.graphics, fault))
    }
}
