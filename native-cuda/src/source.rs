//! Kernels written for CUDA.
#![allow(unsafe_code)]

use std::{
    fmt,
    panic::{RefUnwindSafe, UnwindSafe},
    sync::Arc,
};

use bytemuck::Pod;
use tenure_core::{
    Access, BackendKind, KernelSource,
    backend::{Fault, NativeCode, OwnGrid, Parameter},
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
    pub(crate) oldest_architecture: u32,
    grid: Option<Grid>,
    parameters: Vec<Parameter>,
    last_buffer: Option<Slot>,
    has_stray_length: bool,
}

#[derive(Clone)]
struct Grid(OwnGrid);

// Programs may rely on `Signature` having these. It only hands the function on, and never calls it.
impl UnwindSafe for Grid {}
impl RefUnwindSafe for Grid {}

impl fmt::Debug for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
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
            oldest_architecture: 0,
            grid: None,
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

    /// The oldest architecture that it runs on, 80 for `sm_80`.
    ///
    /// On an older device, or with an NVRTC that lacks it, another variant or the WGSL serves, and
    /// without those [`Device::kernel`](tenure_core::Device::kernel) is
    /// [`Error::Unsupported`](tenure_core::Error::Unsupported). Of the variants that can run, the
    /// one for the newest architecture is taken.
    pub fn oldest_architecture(self, oldest_architecture: u32) -> Self {
        Self { oldest_architecture, ..self }
    }

    /// Gives it a grid of its own. At each launch `blocks` gets the number of invocations along each
    /// axis, and gives the number of blocks. For a variant those are the invocations that the WGSL
    /// would run, in whole workgroups. It is not called for a launch of nothing.
    ///
    /// Without this a variant has a block for each of the WGSL's workgroups. One whose block is
    /// smaller along any axis might then leave work undone, so it is passed over with a warning.
    ///
    /// ```
    /// # use tenure_cuda::Signature;
    /// // Each of 128 threads does the work of four invocations.
    /// Signature::new("scale", [128, 1, 1]).grid(|[x, y, z]| [x.div_ceil(512), y, z]);
    /// ```
    pub fn grid(self, blocks: impl Fn([u64; 3]) -> [u64; 3] + Send + Sync + 'static) -> Self {
        Self { grid: Some(Grid(Arc::new(blocks))), ..self }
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

    fn into_source(mut self, native: impl FnOnce(Self) -> Native) -> KernelSource {
        KernelSource::from(NativeCode {
            backend: BackendKind::Cuda,
            name: self.entry.clone(),
            parameters: Some(self.parameters.clone()),
            workgroup_size: Some(self.block),
            grid: self.grid.take().map(|grid| grid.0),
            rank: self.oldest_architecture,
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
    /// CUDA C++, which NVRTC compiles for the device. It may include CUDA's headers, such as
    /// `<cuda_fp16.h>`, where those are installed.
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
        let payload = Arc::new(Native::Translated(text.into()));
        NativeCode::new(BackendKind::Cuda, String::new(), payload).into()
    }
}
