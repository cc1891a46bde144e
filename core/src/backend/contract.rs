//! The two traits that a backend implements.
#![allow(unsafe_code)]

use std::{any::Any, sync::Arc};

use tenure_kernels::{Module, host::Bytes};

use super::{
    command::{Command, Region},
    fault::{Fault, Object},
    fence::Fence,
    host_memory::HostMemory,
    list::Commands,
    signal::{Mark, Signal},
    stamp::Stamp,
};
use crate::values::{Deadline, DriverMemory, MemoryKind, Result, Side};
#[cfg(doc)]
use crate::{backend::NativeCode, backend::Rules};

/// The system's name for memory that other processes can map. On Linux it is an `OwnedFd`, and
/// on Windows a named section.
pub type ExternalHandle = Object;

/// The payload of a kernel that is a Rust closure. It gives `None` if the bytes do not fit it.
pub type Closure = Arc<dyn Fn(&mut [Bytes<'_>]) -> Option<()> + Send + Sync>;

/// One device, as its driver offers it.
///
/// # Safety
/// Core gives out references to host memory on the strength of this contract. So no two memory
/// objects share a byte; only the commands of core's streams touch them, in order; and no [`Mark`] is
/// signalled before the work up to it is done. Another backend, and what is its, is used only as the
/// method that is given it says.
pub unsafe trait Backend: Any + Send + Sync {
    /// Memory whose start is aligned to 256 bytes. `bytes` is a multiple of 4, and not zero.
    /// [Shareable](MemoryKind::Shareable) memory holds zeros, since all of it will be exposed.
    fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<Object, Fault>;

    /// Whether this memory, fresh from [`allocate`](Self::allocate), is an exception to
    /// [`Rules::fresh_memory_is_zero`].
    fn needs_clearing(&self, _memory: &Object) -> bool {
        false
    }

    /// What the driver has given to all users of the device, if that is known.
    fn driver_memory(&self) -> Option<DriverMemory> {
        None
    }

    /// What counts the device's memory for traces, if anything can.
    fn census(&self) -> Option<Box<dyn crate::trace::Census>> {
        None
    }

    /// Reserves addresses for device memory. Called only with [`Rules::paging`].
    fn reserve(&self, _bytes: u64) -> Result<Object, Fault> {
        Err(Fault::Unsupported("address ranges".into()))
    }

    /// Puts memory behind whole pages of a reserved range: all of them, or none. It makes a handle,
    /// which is one physical allocation, for each `handle_bytes`, and one for the rest.
    fn map(&self, _pages: Region<'_>, _handle_bytes: u64) -> Result<(), Fault> {
        Err(Fault::Unsupported("address ranges".into()))
    }

    /// Takes the memory from behind whole handles, which any number of calls may have mapped.
    fn unmap(&self, _pages: Region<'_>) {}

    /// Host-visible memory for [`Command::Upload`] or [`Command::Download`].
    fn staging(&self, direction: Direction, bytes: u64) -> Result<Object, Fault>;

    /// Copies out what a finished [`Command::Download`] left in `staging`, from byte `at` on.
    fn read_staging(&self, staging: &Object, at: u64, into: &mut [u8]) -> Result<(), Fault>;

    /// Makes a program for [`Command::Launch`]. If native code is [`Fault::Unsupported`], core
    /// tries the source's next form.
    fn compile(&self, code: Code<'_>) -> Result<Object, Fault>;

    /// Makes what [`Stream::replay`] runs, if that is quicker than recording each command. It runs
    /// nothing, and keeps none of the memory alive.
    fn prepare(&self, _commands: Commands<'_>) -> Result<Option<Object>, Fault> {
        Ok(None)
    }

    /// A new stream, which reports its progress to `signal`.
    fn stream(&self, signal: Signal) -> Result<Box<dyn Stream>, Fault>;

    /// All of a memory object, if the host can use it in place while work runs on its other bytes.
    fn host_memory(&self, _memory: &Object) -> Option<HostMemory> {
        None
    }

    /// A memory object for the host's own memory, which may start and end anywhere. Called only with
    /// [`wraps_host_memory`](crate::Capabilities::wraps_host_memory).
    fn wrap(&self, _memory: HostMemory) -> Result<Object, Fault> {
        Err(Fault::Unsupported("using host memory in place".into()))
    }

    /// A memory object for all of one of `lender`'s that is not host-visible, if this device can
    /// work on that in place. It keeps `loan`, and lets go of `memory` first.
    fn borrow(
        &self,
        _lender: &dyn Backend,
        _memory: &Object,
        _loan: Object,
    ) -> Result<Option<Object>, Fault> {
        Ok(None)
    }

    /// A handle for all of a [shareable](MemoryKind::Shareable) memory object, which keeps the
    /// memory alive in any process.
    fn export(&self, _memory: &Object) -> Result<ExternalHandle, Fault> {
        Err(Fault::Unsupported("sharing its memory".into()))
    }

    /// Maps what another process has exported from this very device, and fails unless that has `bytes`.
    fn import(&self, _handle: &ExternalHandle, _bytes: u64) -> Result<Object, Fault> {
        Err(Fault::Unsupported("another process's device memory".into()))
    }

    /// [`Exported::memory`](super::Exported::memory), if this is [drawable](MemoryKind::Drawable) memory.
    fn drawn_as(&self, _memory: &Object) -> Option<Object> {
        None
    }

    /// Whether this device's streams can [copy](Stream::copy_from_peer) from `other`'s memory.
    fn is_peer(&self, _other: &dyn Backend) -> bool {
        false
    }

    /// Starts on this thread whatever has been [flushed](Stream::flush) and not started. Core holds
    /// no lock, so this may wait for the driver, and the driver may call the application.
    fn start(&self) {}

    /// This thread is about to block on `fence`, or would if threads could block. It may wait here
    /// instead, until `deadline`. If the backend's progress depends on this thread, it must, or fail.
    fn before_blocking(&self, _fence: Fence, _deadline: Option<Deadline>) -> Result<(), Fault> {
        Ok(())
    }
}

/// Work that runs in order. Once it is dropped, the objects that its work used may be dropped too.
pub trait Stream: Any + Send {
    /// Appends a command. If the device has concurrent queues, another stream may be told to wait
    /// for it as soon as this returns, without a flush.
    fn record(&mut self, command: Command<'_>) -> Result<(), Fault>;

    /// Like [`Command::Upload`], through the driver's own staging. Called only where threads cannot
    /// block, if all of core's staging awaits work that [`Backend::before_blocking`] did not finish.
    fn write_unstaged(&mut self, _data: &[u8], _to: Region<'_>) -> Result<(), Fault> {
        Err(Fault::OutOfMemory)
    }

    /// Appends `commands`, for which [`Backend::prepare`] has made something.
    fn replay(&mut self, _prepared: &Object, commands: Commands<'_>) -> Result<(), Fault> {
        commands.try_for_each(|command| self.record(command))
    }

    /// Begins a span of one command or none. Called only with
    /// [`timestamps`](crate::Capabilities::timestamps).
    fn begin_timing(&mut self) -> Result<(), Fault> {
        Err(Fault::Unsupported("timestamps".into()))
    }

    /// Ends that span, within the same submission.
    fn end_timing(&mut self, _stamp: Stamp) -> Result<(), Fault> {
        Err(Fault::Unsupported("timestamps".into()))
    }

    /// Ends a submission. A backend that learns of each one's end for free signals `mark` then.
    fn commit(&mut self, _mark: Mark) {}

    /// Whether the work since the last flush may run so long that no more should join it.
    fn is_full(&self) -> bool {
        false
    }

    /// Sees to it that all that is recorded starts, and that `mark` is signalled when that is done.
    /// Core holds locks, so a call that can wait, or call the application, is left to [`Backend::start`] or to
    /// another thread, as [`Mark::start`] says.
    fn flush(&mut self, mark: Mark) -> Result<(), Fault>;

    /// Moves unified memory ahead of its use. It changes no byte, so doing nothing is right too.
    fn prefetch(&mut self, _region: Region<'_>, _to: Side) -> Result<(), Fault> {
        Ok(())
    }

    /// Has [`Graphics`](super::Graphics) told when the work so far is done, by the value that it returns.
    fn signal_graphics(&mut self) -> Result<u64, Fault> {
        Err(Fault::Unsupported("semaphores".into()))
    }

    /// Holds later work until `drawn` is signalled, or never will be.
    fn follow_graphics(&mut self, _drawn: u64) -> Result<(), Fault> {
        Err(Fault::Unsupported("drawable memory".into()))
    }

    /// Copies from a [peer](Backend::is_peer)'s memory, in the order of both this stream and `peer`.
    fn copy_from_peer(
        &mut self,
        _peer: &dyn Stream,
        _from: Region<'_>,
        _to: Region<'_>,
    ) -> Result<(), Fault> {
        Err(Fault::Unsupported("copies from another device".into()))
    }
}

/// Which way staging memory carries bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the host to the device.
    Upload,
    /// From the device to the host.
    Download,
}

/// What to make a program from. At least one of the two forms is present.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Code<'a> {
    /// The kernel's name.
    pub name: &'a str,
    /// Portable code, within the device's limits.
    pub wgsl: Option<&'a Module>,
    /// The payload of the source's [`NativeCode`] for this backend.
    pub native: Option<&'a Object>,
    /// The limit of workgroups, if the program is to [loop over them](Rules::loops_over_workgroups).
    pub indirect: Option<[u32; 3]>,
}
