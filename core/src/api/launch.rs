//! Kernels, and their launches.

use std::{fmt, panic::Location, sync::Arc};

use bytemuck::Pod;

use super::{buffer::Buffer, queue::Queue};
#[cfg(doc)]
use crate::Error;
use crate::{
    backend::{Fence, Number},
    values::Result,
    work::{
        arguments::{Arguments, Grid},
        kernel::Compiled,
    },
};

/// A kernel compiled for one device, to [launch](crate::Queue::launch) on any of its queues.
#[derive(Clone)]
pub struct Kernel(pub(crate) Arc<Compiled>);

impl Kernel {
    /// Its label, or else its entry point and where it was compiled: `main at src/blur.rs:12`.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The `@workgroup_size` of its WGSL, or else the block size of its native code, if any.
    pub fn workgroup_size(&self) -> Option<[u32; 3]> {
        self.0.workgroup_size
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.0.name).finish()
    }
}

impl Queue {
    /// Begins a launch of `kernel`.
    ///
    /// Arguments follow the order of the kernel's bindings, by group and then by number, and an
    /// immediate comes last. Give those that the entry point uses, or all that the shader declares.
    #[inline]
    pub fn launch<'a>(&'a self, kernel: &'a Kernel) -> Launch<'a> {
        Launch { queue: self, arguments: Arguments::new(&kernel.0) }
    }
}

/// A launch whose arguments are being gathered. Mistakes show at [`submit`](Self::submit).
#[must_use = "nothing runs until `.submit()`"]
pub struct Launch<'a> {
    queue: &'a Queue,
    arguments: Arguments<'a>,
}

impl<'a> Launch<'a> {
    /// Gives a buffer, or any view, as the next argument.
    #[inline]
    pub fn bind<T: Pod>(mut self, buffer: &'a Buffer<T>) -> Self {
        self.arguments.add_buffer(&buffer.raw, Number::of::<T>());
        self
    }

    /// Gives a value as the next argument, for a `var<uniform>` or `var<immediate>` of the same size.
    #[inline]
    pub fn value<T: Pod>(mut self, value: T) -> Self {
        self.arguments.add_value(bytemuck::bytes_of(&value), Number::of::<T>());
        self
    }

    /// Sets the number of workgroups. With none in any dimension, the launch does nothing.
    #[inline]
    pub fn workgroups(mut self, count: [u32; 3]) -> Self {
        self.arguments.grid = Some(Grid::Workgroups(count));
        self
    }

    /// Sets as many workgroups as it takes to have at least `count` invocations.
    #[inline]
    pub fn invocations(mut self, count: [u64; 3]) -> Self {
        self.arguments.grid = Some(Grid::Invocations(count));
        self
    }

    /// Takes the numbers of workgroups from the first three `u32` of `counts`, as the earlier work
    /// leaves them. If one is zero, or over [the limit](crate::Limits::workgroups), nothing runs.
    ///
    /// On CUDA and OpenCL a kernel is compiled a second time for its first such launch, and from its
    /// WGSL even if it has a variant. Without WGSL, [the host waits](crate::SlowPath::IndirectOnHost).
    #[inline]
    pub fn workgroups_from<T: Pod>(mut self, counts: &'a Buffer<T>) -> Self {
        self.arguments.grid = Some(Grid::From(&counts.raw, Number::of::<T>()));
        self
    }

    /// Checks the launch and submits it. It waits only if the queue [is full](Queue), or if a view
    /// needs a temporary and memory is short.
    ///
    /// # Errors
    /// [`Error::BadLaunch`] if the arguments do not fit the kernel, or two overlap and one is
    /// written; [`Error::TooLarge`] for a binding or a number of workgroups over the limit; and
    /// those of every call to a [`Queue`].
    #[track_caller]
    pub fn submit(mut self) -> Result<Fence> {
        self.queue.core.launch(&mut self.arguments, Location::caller())
    }
}

impl fmt::Debug for Launch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launch")
            .field("kernel", &self.arguments.kernel.name)
            .finish_non_exhaustive()
    }
}
