//! Kernels written for CUDA.
#![allow(unsafe_code)]

use std::sync::Arc;

use bytemuck::Pod;
use tenure_core::{
    Access, BackendKind, KernelSource,
    backend::{Fault, NativeCode, Parameter},
};

use crate::kernel::Slot;

/// A CUDA kernel's name, block size and parameters, in the order in which it declares them.
///
/// ```
/// # use tenure_cuda::Signature;
/// // extern "C" __global__ void axpy(const float *x, float *y, size_t n, float a)
/// Signature::new("axpy", [256, 1, 1]).reads::<f32>().writes::<f32>().length().value::<f32>();
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Signature {
    pub(crate) entry: String,
    pub(crate) block: [u32; 3],
    pub(crate) slots: Vec<Slot>,
    pub(crate) shared_bytes: u32,
    pub(crate) options: Vec<String>,
    parameters: Vec<Parameter>,
    last_buffer: Option<Slot>,
    has_stray_length: bool,
}

impl Signature {
    /// The kernel whose symbol is `entry`, run in blocks of this many threads.
    pub fn new(entry: impl Into<String>, block: [u32; 3]) -> Self {
        let (slots, options, parameters, last_buffer) = Default::default();
        let (entry, shared_bytes, has_stray_length) = (entry.into(), 0, false);
        Self {
            entry,
            block,
            slots,
            shared_bytes,
            options,
            parameters,
            last_buffer,
            has_stray_length,
        }
    }

    /// A pointer to a buffer that it only reads. An empty buffer's is null.
    pub fn reads<T: Pod>(self) -> Self {
        self.buffer::<T>(Access::Read)
    }

    /// A pointer to a buffer that it may read and write. An empty buffer's is null.
    pub fn writes<T: Pod>(self) -> Self {
        self.buffer::<T>(Access::Write)
    }

    /// The number of elements of the last buffer, in 64 bits. A launch gives no argument for it.
    pub fn length(mut self) -> Self {
        self.has_stray_length |= self.last_buffer.is_none();
        self.slots.extend(self.last_buffer);
        self
    }

    /// One `T`, by value.
    pub fn value<T: Pod>(mut self) -> Self {
        self.slots.push(Slot::Value(self.parameters.len(), size_of::<T>()));
        self.parameters.push(Parameter::value::<T>());
        self
    }

    /// Gives each block this much `extern __shared__` memory, up to all that the device has.
    pub fn shared_bytes(self, shared_bytes: u32) -> Self {
        Self { shared_bytes, ..self }
    }

    /// Adds an option for NVRTC, such as `--use_fast_math` or `-DTILE=32`.
    pub fn option(mut self, option: impl Into<String>) -> Self {
        self.options.push(option.into());
        self
    }

    fn buffer<T: Pod>(mut self, access: Access) -> Self {
        let argument = self.parameters.len();
        self.slots.push(Slot::Address(argument));
        self.last_buffer = Some(Slot::Length(argument, size_of::<T>().max(1) as u64));
        self.parameters.push(Parameter::buffer::<T>(access));
        self
    }

    pub(crate) fn check(&self) -> Result<(), Fault> {
        let problem = if self.has_stray_length {
            "its signature has a `length` before any buffer".into()
        } else if self.block.contains(&0) || self.block[2] > 64 {
            format!("its block is {:?}: each side is at least 1, and z at most 64", self.block)
        } else {
            return Ok(());
        };
        Err(Fault::Compile(problem, None))
    }

    fn into_source(self, native: impl FnOnce(Self) -> Native) -> KernelSource {
        KernelSource::from(NativeCode {
            backend: BackendKind::Cuda,
            name: self.entry.clone(),
            parameters: Some(self.parameters.clone()),
            workgroup_size: Some(self.block),
            payload: Arc::new(native(self)),
        })
    }
}

pub(crate) enum Native {
    C(String, Signature),
    Ptx(String, Signature),
    /// PTX made from the source's WGSL.
    Translated(String),
}

/// Sources that only CUDA runs. Each stands alone, or takes over from a WGSL kernel through
/// [`KernelSource::with_variant`].
pub trait KernelSourceExt: crate::Sealed {
    /// CUDA C++, which NVRTC compiles for the device.
    ///
    /// # Safety
    /// `signature` is the kernel's. In every launch that is made of it, the kernel touches only
    /// the buffers that it is given, and writes only those declared as written.
    unsafe fn cuda_c(source: impl Into<String>, signature: Signature) -> Self;

    /// PTX, which the driver compiles. It needs no NVRTC.
    ///
    /// # Safety
    /// As for [`cuda_c`](Self::cuda_c).
    unsafe fn ptx(text: impl Into<String>, signature: Signature) -> Self;

    /// PTX from `tenure translate --to ptx` or `compile_to_ptx`, as a
    /// variant of the WGSL that it was made from. PTX of other WGSL is noticed, and not run.
    ///
    /// # Safety
    /// The text is as Tenure made it.
    unsafe fn ptx_of_wgsl(text: impl Into<String>) -> Self;
}

impl crate::Sealed for KernelSource {}

impl KernelSourceExt for KernelSource {
    unsafe fn cuda_c(source: impl Into<String>, signature: Signature) -> Self {
        signature.into_source(|signature| Native::C(source.into(), signature))
    }

    unsafe fn ptx(text: impl Into<String>, signature: Signature) -> Self {
        signature.into_source(|signature| Native::Ptx(text.into(), signature))
    }

    unsafe fn ptx_of_wgsl(text: impl Into<String>) -> Self {
        Self::from(NativeCode {
            backend: BackendKind::Cuda,
            name: String::new(),
            parameters: None,
            workgroup_size: None,
            payload: Arc::new(Native::Translated(text.into())),
        })
    }
}
