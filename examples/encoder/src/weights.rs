//! Streaming the tensors of a safetensors file to the device.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use safetensors::{Dtype, tensor::Metadata};
use tenure::{Access, Buffer, FileBuffer, Queue};

pub struct Weights<'a> {
    queue: &'a Queue,
    header: Metadata,
    data: FileBuffer<u8>,
}

impl<'a> Weights<'a> {
    /// Reads only the header: its length in eight bytes, then that much JSON.
    pub fn open(queue: &'a Queue, path: &Path) -> Result<Self> {
        let whole = FileBuffer::open(path, Access::Read)?;
        let (header, start) = read_header(&whole)
            .with_context(|| format!("{} is not a safetensors file", path.display()))?;
        let data = whole.view(start..)?;
        ensure!(data.len() >= header.data_len() as u64, "{} is cut short", path.display());
        Ok(Self { queue, header, data })
    }

    /// A buffer that holds the tensor. The file is never whole in host memory.
    pub fn load(&self, name: &str, shape: &[u32]) -> Result<Buffer<f32>> {
        let info = self.header.info(name).with_context(|| format!("the model has no {name}"))?;
        ensure!(
            info.dtype == Dtype::F32
                && info.shape.iter().copied().eq(shape.iter().map(|&n| n as usize)),
            "{name} is {} {:?}, and should be F32 {shape:?}",
            info.dtype,
            info.shape,
        );
        let (start, end) = info.data_offsets;
        let tensor = self.data.view(start as u64..end as u64)?.cast::<f32>()?;
        Ok(self.queue.upload_file(&tensor)?.labelled(name))
    }
}

/// The header, and where the tensors start.
fn read_header(file: &FileBuffer<u8>) -> Result<(Metadata, u64)> {
    let length = u64::from_le(file.view(..8)?.cast()?.read()?[0]);
    let json = file.view(8..)?.view(..length)?.read()?;
    Ok((serde_json::from_slice(&json)?, 8 + length))
}
