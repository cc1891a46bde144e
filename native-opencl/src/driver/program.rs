//! Compiled programs and their kernels.

use std::{
    ffi::{CStr, CString},
    ptr,
};

use opencl_sys::*;
use parking_lot::Mutex;
use tenure_core::backend::Fault;

use super::{CommandQueue, Context, Event, Gpu, Handle, Owned, Status, gpu};

pub(crate) struct Program {
    handle: Owned,
    gpu: Gpu,
}

pub(crate) struct Kernel {
    /// Arguments are state of the kernel, so setting them and enqueuing it is one turn.
    handle: Mutex<Owned>,
    workgroup_size: [usize; 3],
}

/// What a kernel is given.
#[derive(Clone, Copy)]
pub(crate) enum Operand<'a> {
    /// Two arguments: a pointer, which may be null, and a `ulong` offset from it in bytes.
    Place(Option<Handle>),
    Ulong(u64),
    Value(&'a [u8]),
}

impl Program {
    pub fn build(context: &Context, source: &str, options: &CStr) -> Result<Self, Fault> {
        let (mut text, bytes, gpu) = (source.as_ptr().cast(), source.len(), context.gpu);
        // SAFETY: the lists have one entry each, and the driver copies the text.
        let handle = unsafe {
            create!(
                clCreateProgramWithSource(context.raw(), 1, &mut text, &bytes),
                clReleaseProgram
            )
        }?;
        let (raw, options) = (handle.raw, options.as_ptr());
        // SAFETY: the program and the device are valid. With no callback it returns when it is done.
        match unsafe { call!(clBuildProgram(raw, 1, &gpu.id, options, None, ptr::null_mut())) } {
            Err(Status { code: CL_BUILD_PROGRAM_FAILURE, .. }) => {
                // SAFETY: as above.
                let log = unsafe { ask!(clGetProgramBuildInfo(raw, gpu.id, CL_PROGRAM_BUILD_LOG)) };
                let log = gpu::text(&log.unwrap_or_default());
                Err(Fault::Compile(format!("the OpenCL compiler refused it:\n{log}"), None))
            }
            built => Ok(built.map(|()| Self { handle, gpu })?),
        }
    }

    pub fn kernel(&self, name: &str, workgroup_size: [u32; 3]) -> Result<Kernel, Fault> {
        let name = CString::new(name).map_err(|error| Fault::Refused(error.to_string()))?;
        // SAFETY: the program is built.
        let handle =
            unsafe { create!(clCreateKernel(self.handle.raw, name.as_ptr()), clReleaseKernel) }?;
        // SAFETY: the kernel is for this device.
        let most = gpu::number(&unsafe {
            ask!(clGetKernelWorkGroupInfo(handle.raw, self.gpu.id, CL_KERNEL_WORK_GROUP_SIZE))
        }?);
        let invocations: u64 = workgroup_size.into_iter().map(u64::from).product();
        if invocations > most {
            return Err(Fault::Unsupported(format!(
                "{invocations} invocations of this kernel in a workgroup; use at most {most}"
            )));
        }
        let workgroup_size = workgroup_size.map(|size| size as usize);
        Ok(Kernel { handle: Mutex::new(handle), workgroup_size })
    }
}

impl Kernel {
    /// # Safety
    /// The operands are those that the kernel declares, and the bytes that it touches are in order
    /// as [`CommandQueue`] requires.
    pub unsafe fn enqueue(
        &self,
        queue: &CommandQueue,
        operands: &[Operand<'_>],
        workgroups: [u32; 3],
    ) -> Result<Event, Status> {
        let local = self.workgroup_size;
        let global: [usize; 3] = std::array::from_fn(|i| workgroups[i] as usize * local[i]);
        let kernel = self.handle.lock();
        let mut arguments = Arguments { kernel: kernel.raw, next: 0 };
        operands.iter().try_for_each(|operand| arguments.push(*operand))?;
        let (none, global, local) = (ptr::null(), global.as_ptr(), local.as_ptr());
        // SAFETY: both sizes have three dimensions, and the caller answers for the rest.
        unsafe { enqueue!(clEnqueueNDRangeKernel(queue.raw(), kernel.raw, 3, none, global, local)) }
    }
}

/// Sets the arguments of a locked kernel, in order.
struct Arguments {
    kernel: cl_kernel,
    next: u32,
}

impl Arguments {
    fn push(&mut self, operand: Operand<'_>) -> Result<(), Status> {
        let (memory, offset): (cl_mem, usize) = match operand {
            Operand::Value(bytes) => return self.value(bytes),
            Operand::Ulong(number) => return self.value(&number.to_ne_bytes()),
            Operand::Place(Some(Handle::Address(address))) => {
                // SAFETY: the kernel is locked, and the address is in memory that the device shares.
                unsafe { call!(clSetKernelArgSVMPointer(self.kernel, self.next, address)) }?;
                self.next += 1;
                return self.push(Operand::Ulong(0));
            }
            Operand::Place(Some(Handle::Object { memory, offset })) => (memory, offset),
            Operand::Place(None) => (ptr::null_mut(), 0),
        };
        self.value(&memory)?;
        self.push(Operand::Ulong(offset as u64))
    }

    fn value<T: ?Sized>(&mut self, value: &T) -> Result<(), Status> {
        let (bytes, start) = (size_of_val(value), ptr::from_ref(value).cast());
        // SAFETY: the kernel is locked, and the driver copies the value before it returns.
        unsafe { call!(clSetKernelArg(self.kernel, self.next, bytes, start)) }?;
        self.next += 1;
        Ok(())
    }
}
