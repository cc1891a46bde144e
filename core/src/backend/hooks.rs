//! What core does for a backend's crate, and for its extension traits.

use std::{any::Any, panic::Location};

use bytemuck::Pod;

use super::{Backend, Fault, HostMemory, Object, Region, Rules, Signal, Stream};
use crate::{
    BackendKind, Buffer, Device, DeviceInfo, DeviceOptions, Error, Lease, MemoryKind, Pending,
    Queue, Result,
    allocation::{Allocation, Contents, Origin},
    allocator::{Order, Purpose},
    error::product,
    span::Span,
};

/// Puts Tenure's model on top of a backend.
///
/// # Errors
/// Whatever making the first stream gives.
pub fn open(
    backend: impl Backend,
    info: DeviceInfo,
    rules: Rules,
    options: &DeviceOptions,
) -> Result<Device> {
    Device::over(Box::new(backend), info, rules, options)
}

/// The backend under `device`, if it is a `B`.
pub fn of<B: Backend>(device: &Device) -> Option<&B> {
    (&*device.core.backend as &dyn Any).downcast_ref()
}

/// The backend's own type behind an [`Object`].
///
/// # Errors
/// If it is of another type, which core's checks rule out.
pub fn downcast<T: Any>(object: &Object) -> Result<&T, Fault> {
    object.downcast_ref().ok_or_else(|| Fault::Refused("an object of another backend".into()))
}

/// The error that says why `backend` cannot be opened.
pub fn unavailable(backend: BackendKind, reason: impl ToString) -> Error {
    Error::Unavailable { backend, reason: reason.to_string() }
}

/// The error for code that does not compile, where there is no device to explain it.
pub fn uncompilable(message: String, position: Option<(u32, u32)>) -> Error {
    Error::Compile { message, position }
}

/// The error for a buffer that cannot pass to or from other code as it is.
pub fn unshareable(problem: impl ToString) -> Error {
    Error::BadShare { problem: problem.to_string() }
}

/// The user's view of a failure on `device`. [`Fault::Lost`] loses it.
pub fn explain(device: &Device, fault: Fault) -> Error {
    device.core.health.explain(fault)
}

/// Wraps the future that opens a device.
pub fn pending<T>(future: impl Future<Output = Result<T>> + Send + 'static) -> Pending<T> {
    Pending::future(future)
}

/// The [number](Signal::number) of the stream that `queue` runs on.
pub fn stream_of(queue: &Queue) -> usize {
    queue.lane.number
}

/// What is lent, unless it is empty.
pub fn leased(lease: &Lease) -> Option<Region<'_>> {
    lease.region()
}

/// A queue on a stream of the application's own. The device keeps the stream until it closes.
///
/// # Errors
/// [`Error::TooLarge`] if the device has 64 streams, and whatever `make` gives.
pub fn adopt_stream(
    device: &Device,
    make: impl Fn(Signal) -> Result<Box<dyn Stream>, Fault>,
) -> Result<Queue> {
    device.adopt_stream(&make)
}

/// A buffer in the application's own memory, outside the pool and the budget. `memory` is dropped
/// once the buffer is freed and the work on it is done, on any thread.
///
/// It starts `skew` bytes past a multiple of 256. If the backend's transfers are aligned, its
/// start and its size must be too.
///
/// # Errors
/// [`Error::Overflow`], [`Error::DeviceLost`].
#[track_caller]
pub fn adopt_memory<T: Pod>(
    device: &Device,
    memory: Object,
    skew: u8,
    len: u64,
    kind: MemoryKind,
) -> Result<Buffer<T>> {
    let (device, bytes) = (&device.core, product(len, Buffer::<T>::ELEMENT_BYTES)?);
    let order =
        Order { bytes, kind, timeline: 0, purpose: Purpose::Buffer, caller: Location::caller() };
    let grant = device.admit_foreign(&order, memory, 0)?;
    Ok(Buffer::new(Span::whole(Allocation::from_grant(
        device,
        &order,
        grant,
        Contents::Unspecified,
        Origin { skew, lender: None },
    ))))
}

/// Like [`Device::wrap`], for memory that is known only by its address.
///
/// # Errors
/// Also [`Error::BadCast`] unless it holds whole, aligned elements.
#[track_caller]
pub fn wrap_memory<T: Pod>(device: &Device, memory: HostMemory) -> Result<Buffer<T>> {
    Buffer::<u8>::new(device.wrap_memory(memory, None, Location::caller())?).cast()
}

/// The keepsake of a buffer that has been [exposed](expose).
#[cfg(target_os = "linux")]
pub(crate) struct Exposed;

/// Notes that another process or driver can reach the memory of `buffer` from now on, so that it is
/// never donated or grown.
///
/// # Errors
/// [`Error::Unsupported`] for a buffer of an arena, whose memory is others' too; [`Error::Dead`].
#[cfg(target_os = "linux")]
pub fn expose<T: Pod>(buffer: &Buffer<T>) -> Result<()> {
    let (span, allocation) = (&buffer.span, &buffer.span.allocation);
    if allocation.is_arena() {
        let what = "exporting a buffer of an arena, with its neighbours; make it on a queue";
        return Err(allocation.device.health.unsupported(what));
    }
    let mut state = allocation.state.lock();
    let live = span.live(&mut state)?;
    if live.keepsake::<Exposed>().is_none() {
        live.keep(std::sync::Arc::new(Exposed));
    }
    Ok(())
}
