//! Everything that can go wrong, each with its cause and its remedy.

mod out_of_memory;

use std::{fmt, path::Path, str::FromStr, sync::Arc, time::Duration};

pub use out_of_memory::{Holder, OutOfMemory};
use serde::{Deserialize, Serialize};

use super::{access::HoldKind, capabilities::BackendKind, site::Site, units::ByteSize};

/// The result of a Tenure call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. After any error but [`Error::DeviceLost`] the device works on.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum Error {
    /// The buffer's generation has ended.
    #[error("{} is dead: {ending} at {ended_at} (made at {made_at})", Named(label))]
    #[non_exhaustive]
    Dead { label: Option<Arc<str>>, ending: Ending, ended_at: Site, made_at: Site },

    /// A range does not lie within its buffer. The numbers count elements.
    #[error("the range {start}..{end} is not within {}, which has {len} elements", Named(label))]
    #[non_exhaustive]
    OutOfRange { label: Option<Arc<str>>, start: u64, end: u64, len: u64 },

    /// A view or a clone reaches past the end of a buffer that has been shortened. The numbers count bytes.
    #[error(
        "{} has been truncated to {bytes} bytes, and this handle ends at byte {end}: take a new view",
        Named(label)
    )]
    #[non_exhaustive]
    Truncated { label: Option<Arc<str>>, end: u64, bytes: u64 },

    /// The bytes are not a whole number of aligned elements of the new type.
    #[error(
        "cannot cast {bytes} bytes at offset {offset} to {to}: take a view whose offset is a \
         multiple of {alignment} and whose size is a multiple of {size}"
    )]
    #[non_exhaustive]
    BadCast { to: &'static str, offset: u64, bytes: u64, size: usize, alignment: usize },

    /// Something would write through a read-only handle.
    #[error(
        "{} is read-only through this handle: write through the original, or to a copy",
        Named(label)
    )]
    #[non_exhaustive]
    ReadOnly { label: Option<Arc<str>> },

    /// The call conflicts with a hold on the same bytes.
    #[error("{} is held by {by} (taken at {taken_at}): end that first", Named(label))]
    #[non_exhaustive]
    Held { label: Option<Arc<str>>, by: HoldKind, taken_at: Site },

    /// The buffer cannot be grown.
    #[error("{} cannot grow: {reason}", Named(label))]
    #[non_exhaustive]
    CannotGrow { label: Option<Arc<str>>, reason: &'static str },

    /// The buffer cannot be shortened.
    #[error("{} cannot be truncated: {reason}", Named(label))]
    #[non_exhaustive]
    CannotTruncate { label: Option<Arc<str>>, reason: &'static str },

    /// The buffer cannot be donated.
    #[error("{} cannot be donated: {reason}", Named(label))]
    #[non_exhaustive]
    CannotDonate { label: Option<Arc<str>>, reason: &'static str },

    /// A [capture](crate::Queue::capture) is open, and a graph cannot hold this.
    #[error("{what} cannot be part of a graph: do it before or after the capture")]
    #[non_exhaustive]
    InCapture { what: &'static str },

    /// A buffer of a [`Graph`](crate::Graph) has been grown or truncated, which may move it.
    #[error(
        "{} was resized at {moved_at} (made at {made_at}), and so may have moved from where the \
         graph has it: capture the graph again",
        Named(label)
    )]
    #[non_exhaustive]
    Moved { label: Option<Arc<str>>, moved_at: Site, made_at: Site },

    /// An arena has no room. The numbers count bytes.
    #[error(
        "the arena is full: asked for {asked} bytes, with {used} of {capacity} used; reset it, or \
         make a larger one"
    )]
    #[non_exhaustive]
    ArenaFull { asked: u64, used: u64, capacity: u64 },

    /// A file cannot be opened, read or written.
    #[error("cannot use the file {path:?}: {cause}")]
    #[non_exhaustive]
    File { path: Arc<Path>, cause: String },

    /// The two sides of a transfer differ in length. The numbers count elements.
    #[error("the source has {from} elements and the destination {to}: take a view of the longer")]
    #[non_exhaustive]
    LengthMismatch { from: u64, to: u64 },

    /// The rows of a 2D copy would run into each other.
    #[error("a pitch of {pitch} elements is less than the width of {width}: rows may not overlap")]
    #[non_exhaustive]
    BadPitch { pitch: u64, width: u64 },

    /// A size does not fit in 64 bits.
    #[error("{count} times {size} overflows a 64-bit size: check how the length was computed")]
    #[non_exhaustive]
    Overflow { count: u64, size: u64 },

    /// A request is over one of the device's [`Limits`](crate::Limits).
    #[error("{what} is {asked}, over the device's limit of {limit}: {remedy}")]
    #[non_exhaustive]
    TooLarge { what: String, asked: u64, limit: u64, remedy: &'static str },

    /// The budget or the driver has no room, even after waiting and trimming.
    #[error("{0}")]
    OutOfMemory(Box<OutOfMemory>),

    /// The host has no memory for the result of a read.
    #[error("the host has no memory for {}: read the buffer in parts", ByteSize(*bytes))]
    #[non_exhaustive]
    HostMemory { bytes: u64 },

    /// A buffer or a kernel was given to a device that did not make it.
    #[error("{what} belongs to {owner}, and was given to {user}: use it on its own device")]
    #[non_exhaustive]
    WrongDevice { what: String, owner: Arc<str>, user: Arc<str> },

    /// A launch does not fit its kernel.
    #[error("cannot launch kernel {kernel:?}: {problem}")]
    #[non_exhaustive]
    BadLaunch { kernel: Arc<str>, problem: String },

    /// A kernel does not compile. `position` is the line and column, from 1.
    #[error("the kernel does not compile{}", Located(message, *position))]
    #[non_exhaustive]
    Compile { message: String, position: Option<(u32, u32)> },

    /// The device cannot do this. Its [`Capabilities`](crate::Capabilities) say what it can.
    #[error("not supported on {device}: {what}")]
    #[non_exhaustive]
    Unsupported { device: Arc<str>, what: String },

    /// The work was not done in time. It goes on, and can be waited for again.
    #[error("the work was not done within {waited:?}: it goes on, and can be waited for again")]
    #[non_exhaustive]
    Timeout { waited: Duration },

    /// A [`Pending`](crate::Pending) was asked for its result a second time.
    #[error("this result has been taken already: keep it from the first time")]
    Taken,

    /// The driver refused a call that Tenure had checked.
    #[error("the driver of {device} refused a call: {cause}")]
    #[non_exhaustive]
    Driver { device: Arc<str>, cause: String },

    /// The device is gone for good. `cause` is the first thing that went wrong.
    #[error("{device} is lost: {cause}; open a new device to go on")]
    #[non_exhaustive]
    DeviceLost { device: Arc<str>, cause: Arc<str> },

    /// A backend cannot be opened on this machine.
    #[error("the {backend} backend is unavailable: {reason}")]
    #[non_exhaustive]
    Unavailable { backend: BackendKind, reason: String },

    /// A name is not that of a backend.
    #[error("there is no backend named {name:?}: choose host, wgpu, cuda or opencl")]
    #[non_exhaustive]
    UnknownBackend { name: String },

    /// A socket for sharing cannot be made or reached.
    #[error("cannot use the socket {path:?}: {cause}")]
    #[non_exhaustive]
    Socket { path: Arc<Path>, cause: String },

    /// Nothing more passes to or from another process. Other channels, and the device, work on.
    #[error("the channel to {peer} has ended: {cause}; connect again to go on")]
    #[non_exhaustive]
    Disconnected { peer: Arc<str>, cause: String },

    /// A buffer cannot be sent, or a received one opened, in this way.
    #[error("cannot share the buffer: {problem}")]
    #[non_exhaustive]
    BadShare { problem: String },

    /// A trace cannot be read. Lines count from 1.
    #[error("line {line}: {problem}")]
    #[non_exhaustive]
    BadTrace { line: u64, problem: String },

    /// A trace cannot be recorded.
    #[error("cannot record the trace: {cause}")]
    #[non_exhaustive]
    Recording { cause: String },
}

// `main` and `unwrap` print this form, and the message is what explains the error.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for BackendKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let known = Self::ALL.iter().find(|kind| kind.name().eq_ignore_ascii_case(name.trim()));
        known.copied().ok_or_else(|| Error::UnknownBackend { name: name.to_owned() })
    }
}

/// What ended a generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    /// [`Buffer::free`](crate::Buffer::free) was called.
    Freed,
    /// Its memory was [donated](crate::Buffer::donate).
    Donated,
    /// Its arena was [reset](crate::Arena::reset).
    ArenaReset,
    /// A share of it was revoked, or ended with its bytes half written.
    Revoked,
    /// It was made in a [capture](crate::Queue::capture) that failed, and so never got its contents.
    FailedCapture,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Freed => "freed",
            Self::Donated => "donated",
            Self::ArenaReset => "its arena was reset",
            Self::Revoked => "revoked from the process that it was shared with",
            Self::FailedCapture => "left unwritten by a capture that failed",
        })
    }
}

/// A buffer as messages name it. The label is escaped, so that it stays text in a terminal.
pub(crate) struct Named<'a>(pub &'a Option<Arc<str>>);

impl fmt::Display for Named<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(label) => write!(f, "buffer {label:?}"),
            None => f.write_str("the buffer"),
        }
    }
}

/// A compiler's message, after its place unless it begins with that.
struct Located<'a>(&'a str, Option<(u32, u32)>);

impl fmt::Display for Located<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(message, Some((line, column))) = *self else { return write!(f, ": {}", self.0) };
        let place = format!("line {line}, column {column}: ");
        write!(f, " at {place}{}", message.strip_prefix(&place).unwrap_or(message))
    }
}

/// `count * size`, or [`Error::Overflow`].
#[inline]
pub(crate) fn product(count: u64, size: u64) -> Result<u64> {
    match count.checked_mul(size) {
        Some(product) => Ok(product),
        None => Err(Error::Overflow { count, size }),
    }
}

/// Refuses `asked` if it is over `limit`.
pub(crate) fn within(
    what: impl fmt::Display,
    asked: u64,
    limit: u64,
    remedy: &'static str,
) -> Result<()> {
    if asked > limit {
        return Err(Error::TooLarge { what: what.to_string(), asked, limit, remedy });
    }
    Ok(())
}
