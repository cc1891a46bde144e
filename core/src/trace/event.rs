//! The vocabulary of a trace.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::values::{
    Access, BackendKind, DeviceInfo, Drawing, HoldKind, MemoryKind, OutOfMemory, Point, Site,
    SlowPath,
};

/// The format's name, in every header.
pub(super) const FORMAT: &str = "tenure-trace";

/// The version that is written, and the newest that is read.
pub const VERSION: u32 = 1;

/// The first line of a trace.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Header {
    pub(super) format: String,
    /// The version of the format.
    pub version: u32,
    /// The backend that ran.
    pub backend: BackendKind,
    /// The device's name.
    pub device: String,
    /// The device's budget.
    pub budget: Option<u64>,
    /// It is of a Vulkan program that `tenure watch` has run, and `backend` means nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub watched: bool,
}

impl Header {
    pub(crate) fn new(device: &DeviceInfo, budget: Option<u64>) -> Self {
        let (backend, device) = (device.backend, device.name.clone());
        Self { format: FORMAT.into(), version: VERSION, backend, device, budget, watched: false }
    }
}

/// An event, and its time in nanoseconds since the recording began.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record(pub u64, pub Event);

/// Something that happened. A `buffer` is named by its [generation](crate::Buffer::generation), and a
/// `stack`, if [those are taken](crate::DeviceOptions::stacks), by its innermost [frame](Self::Frame).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Event {
    /// The pool took `memory` from the driver: a segment, or pages of one.
    #[non_exhaustive]
    Reserve {
        memory: Placement,
        kind: MemoryKind,
        /// Only in a [watched](Header::watched) program.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        stack: Option<u32>,
    },
    /// The pool gave `memory` back. The number of a segment that is all gone may be used again.
    #[non_exhaustive]
    Release { memory: Placement },
    /// A buffer was made in `block`, which an empty one has none of.
    #[non_exhaustive]
    Allocate {
        buffer: u64,
        bytes: u64,
        kind: MemoryKind,
        block: Option<Placement>,
        site: Site,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        stack: Option<u32>,
    },
    /// A buffer was given a label.
    #[non_exhaustive]
    Label { buffer: u64, label: Arc<str> },
    /// One of the buffers of the arena `buffer` was given a label.
    #[non_exhaustive]
    Part {
        buffer: u64,
        offset: u64,
        bytes: u64,
        label: Arc<str>,
        site: Site,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        stack: Option<u32>,
    },
    /// That part ended, with a reset or with its arena.
    #[non_exhaustive]
    PartEnd { buffer: u64, offset: u64 },
    /// A buffer's size or block changed, by growth or truncation.
    #[non_exhaustive]
    Resize { buffer: u64, bytes: u64, block: Option<Placement> },
    /// The number of handles to all of a buffer, and of views of its parts, changed from 1 and 0.
    #[non_exhaustive]
    Handles { buffer: u64, handles: u32, views: u32 },
    /// A buffer was claimed, mapped, leased or lent.
    #[non_exhaustive]
    Hold { buffer: u64, kind: HoldKind, access: Access, site: Site },
    /// One of its holds ended. The holder's own work on the device, if any, ends at `fence`.
    #[non_exhaustive]
    HoldEnd { buffer: u64, kind: HoldKind, fence: Option<Point> },
    /// A buffer was sent to the process `peer`, or `received` from it. `share` numbers the share.
    #[non_exhaustive]
    Share { share: u64, buffer: u64, peer: Arc<str>, received: bool, access: Access, site: Site },
    /// That share ended.
    #[non_exhaustive]
    ShareEnd { share: u64, buffer: u64 },
    /// A buffer was freed at `site`, or dropped. Work up to `awaits` still uses its block.
    #[non_exhaustive]
    Free { buffer: u64, awaits: Vec<Point>, site: Option<Site> },
    /// Work was submitted to a queue, and ends at `fence`.
    #[non_exhaustive]
    Submit {
        queue: u32,
        fence: Point,
        verb: Verb,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        kernel: Option<Arc<str>>,
        /// For a replay: its kernels, each with the number of its launches.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        launches: Vec<(Arc<str>, u64)>,
        accesses: Vec<BufferAccess>,
        site: Site,
    },
    /// The device ran one command of the work that ends at `fence`, from `start` to `end` on the
    /// trace's clock. Only with [timing](crate::DeviceOptions::timing).
    #[non_exhaustive]
    Ran {
        fence: Point,
        verb: Verb,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        kernel: Option<Arc<str>>,
        start: u64,
        end: u64,
    },
    /// The work that ends at `waiter` was made to wait for another timeline's `fence`.
    #[non_exhaustive]
    QueueWait { waiter: Point, fence: Point },
    /// The host learned that `fence`, and all before it on its timeline, is reached.
    #[non_exhaustive]
    Reach { fence: Point },
    /// A thread began to block on `fence`. `wait` numbers the wait.
    #[non_exhaustive]
    HostWait {
        wait: u64,
        fence: Point,
        reason: WaitReason,
        site: Site,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        stack: Option<u32>,
    },
    /// That thread went on.
    #[non_exhaustive]
    HostWake { wait: u64 },
    /// The program asked after `fence`, which was not reached, and `awaits` it or will ask again. At most
    /// one is told in a millisecond, besides the first await of each fence.
    #[non_exhaustive]
    Poll {
        fence: Point,
        awaits: bool,
        site: Site,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        stack: Option<u32>,
    },
    /// Defines `frame` for later events: `function`, which the frame `caller` called, is at this line.
    #[non_exhaustive]
    Frame {
        frame: u32,
        caller: Option<u32>,
        function: Arc<str>,
        file: Option<Arc<str>>,
        line: Option<u32>,
    },
    /// Another device draws this one's buffers.
    Drawing(Box<Drawing>),
    /// An event of that device, whose buffers, segments and timelines have numbers of their own.
    #[serde(deserialize_with = "not_nested")]
    OnGraphics(Box<Event>),
    /// That device got `bytes` of a leased buffer, in place or `copied`. `lease` numbers the lease.
    #[non_exhaustive]
    HandOver { lease: u64, buffer: u64, bytes: u64, access: Access, copied: bool, site: Site },
    /// That lease ended. The other device is done with shared memory at `fence`.
    #[non_exhaustive]
    HandBack { lease: u64, fence: Option<Point> },
    /// A count has found a texture or a buffer that the application has made itself, on the same wgpu device.
    #[non_exhaustive]
    Outside { number: u64, bytes: u64, label: Arc<str> },
    /// A later count has found one fewer of that label and size.
    #[non_exhaustive]
    OutsideEnd { number: u64 },
    /// All that wgpu's allocator holds, and what the driver says is in use of its `capacity`.
    #[non_exhaustive]
    Usage { wgpu_bytes: Option<u64>, driver_bytes: Option<u64>, capacity: Option<u64> },
    /// `bytes` took a slow path.
    #[non_exhaustive]
    SlowPath {
        path: SlowPath,
        bytes: u64,
        site: Site,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        stack: Option<u32>,
    },
    /// An allocation failed.
    OutOfMemory(Box<OutOfMemory>),
    /// The device was lost.
    #[non_exhaustive]
    Lost { cause: Arc<str> },
    /// The application named this moment.
    #[non_exhaustive]
    Mark { label: Arc<str> },
    /// `lost` events are missing here, because the reader fell behind. All that is reserved, live
    /// or being waited for is stated again after this, as at the start of a trace.
    #[non_exhaustive]
    Gap { lost: u64 },
    /// The recording ended in good order. A trace without this was cut off.
    End,
}

fn not_nested<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Box<Event>, D::Error> {
    match Event::deserialize(input)? {
        Event::OnGraphics(_) => Err(serde::de::Error::custom("on_graphics is within another")),
        event => Ok(Box::new(event)),
    }
}

impl Event {
    pub(crate) fn on_graphics(self) -> Self {
        Self::OnGraphics(Box::new(self))
    }

    /// Its stack, if it is of a kind that has one.
    pub(super) fn stack_mut(&mut self) -> Option<&mut Option<u32>> {
        match self {
            Self::Allocate { stack, .. }
            | Self::Part { stack, .. }
            | Self::HostWait { stack, .. }
            | Self::Poll { stack, .. }
            | Self::SlowPath { stack, .. } => Some(stack),
            Self::OutOfMemory(failure) => Some(&mut failure.stack),
            _ => None,
        }
    }

    /// Whether it tells that work has ended, which the reader of a trace may be waiting for.
    pub(super) fn is_completion(&self) -> bool {
        match self {
            Self::OnGraphics(event) => event.is_completion(),
            _ => matches!(self, Self::Reach { .. } | Self::Ran { .. }),
        }
    }
}

/// Bytes within one of the pool's segments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Placement {
    /// The segment's number.
    pub segment: u32,
    /// Where they start.
    pub offset: u64,
    /// How many there are.
    pub bytes: u64,
}

/// Bytes of a buffer that some work touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BufferAccess {
    /// The buffer's generation.
    pub buffer: u64,
    /// Where they start.
    pub offset: u64,
    /// How many there are.
    pub bytes: u64,
    /// What the work does to them.
    pub access: Access,
}

/// The kinds of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verb {
    /// From the host to a buffer.
    Write,
    /// From a buffer to the host.
    Read,
    /// Between buffers.
    Copy,
    /// A pattern over a buffer.
    Fill,
    /// A kernel.
    Launch,
    /// A wait for fences.
    Wait,
    /// The start of a lease.
    Lease,
    /// A buffer's growth.
    Grow,
    /// A move of unified memory.
    Prefetch,
    /// All the work of a graph.
    Replay,
    /// The start or the stop of a timer.
    Timestamp,
}

/// Why a thread blocked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WaitReason {
    /// It waited for a fence, a buffer or the device.
    Fence,
    /// It waited for a read-back.
    Read,
    /// A queue had no room: its staging was full, or it had as much work in flight as it takes.
    Staging,
    /// An allocation waited for work that held freed memory.
    Memory,
}
