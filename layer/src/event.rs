//! The events of Tenure's traces that the layer has, and their lines. `tenure::trace::Event` describes them.

use std::{fmt, sync::Arc};

use serde_json::json;

/// A timeline, which is a queue, and the number of a submission to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point(pub usize, pub u64);

/// Bytes of a memory object.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub segment: u32,
    pub offset: u64,
    pub bytes: u64,
}

/// A call of Vulkan's, and the number of its stack.
#[derive(Clone, Copy, Debug)]
pub struct Origin(pub &'static str, pub Option<u32>);

#[derive(Debug)]
pub enum Event {
    Reserve(Block, &'static str, Origin),
    Release(Block),
    Allocate(u64, Block, &'static str, Origin),
    Label(u64, Arc<str>),
    Free(u64),
    OutOfMemory(u64, Origin),
    Submit(Point, Option<Arc<str>>, &'static str),
    QueueWait { waiter: Point, fence: Point },
    Reach(Point),
    HostWait(u64, Point, Origin),
    HostWake(u64),
    Poll(Point, Origin),
    Lost,
    Present,
    End,
}

impl Event {
    pub fn stack(&self) -> Option<u32> {
        match self {
            Self::Reserve(.., origin)
            | Self::Allocate(.., origin)
            | Self::OutOfMemory(_, origin)
            | Self::HostWait(.., origin)
            | Self::Poll(_, origin) => origin.1,
            _ => None,
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut event =
            |name, fields: fmt::Arguments<'_>| write!(f, r#"{{"{name}":{{{fields}}}}}"#);
        match self {
            Self::Reserve(memory, kind, origin) => {
                event("reserve", format_args!(r#""memory":{memory},"kind":"{kind}",{origin}"#))
            }
            Self::Release(memory) => event("release", format_args!(r#""memory":{memory}"#)),
            Self::Allocate(buffer, block @ Block { bytes, .. }, kind, origin) => event(
                "allocate",
                format_args!(
                    r#""buffer":{buffer},"bytes":{bytes},"kind":"{kind}","block":{block},{origin}"#
                ),
            ),
            Self::Label(buffer, label) => {
                event("label", format_args!(r#""buffer":{buffer},"label":{}"#, json!(**label)))
            }
            Self::Free(buffer) => {
                event("free", format_args!(r#""buffer":{buffer},"awaits":[],"site":null"#))
            }
            Self::OutOfMemory(bytes, origin) => {
                // A reader works the state out from the events before.
                const STATE: &str = r#""device":"","budget":null,"live_bytes":0,"cached_bytes":0,"pending_bytes":0,"largest_free_block":0,"holders":[]"#;
                event(
                    "out_of_memory",
                    format_args!(r#""requested_bytes":{bytes},{origin},{STATE}"#),
                )
            }
            Self::Submit(fence, name, call) => {
                let (queue, name) = (fence.0, json!(name.as_deref().unwrap_or("unnamed commands")));
                let work = format_args!(
                    r#""verb":"launch","kernel":{name},"accesses":[],"site":"{call}""#
                );
                event("submit", format_args!(r#""queue":{queue},"fence":{fence},{work}"#))
            }
            Self::QueueWait { waiter, fence } => {
                event("queue_wait", format_args!(r#""waiter":{waiter},"fence":{fence}"#))
            }
            Self::Reach(fence) => event("reach", format_args!(r#""fence":{fence}"#)),
            Self::HostWait(wait, fence, origin) => event(
                "host_wait",
                format_args!(r#""wait":{wait},"fence":{fence},"reason":"fence",{origin}"#),
            ),
            Self::HostWake(wait) => event("host_wake", format_args!(r#""wait":{wait}"#)),
            Self::Poll(fence, origin) => {
                event("poll", format_args!(r#""fence":{fence},"awaits":false,{origin}"#))
            }
            Self::Lost => event("lost", format_args!(r#""cause":"VK_ERROR_DEVICE_LOST""#)),
            Self::Present => event("mark", format_args!(r#""label":"present""#)),
            Self::End => f.write_str(r#""end""#),
        }
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{},{}]", self.0, self.1)
    }
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { segment, offset, bytes } = self;
        write!(f, r#"{{"segment":{segment},"offset":{offset},"bytes":{bytes}}}"#)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, r#""site":"{}""#, self.0)?;
        self.1.map_or(Ok(()), |stack| write!(f, r#","stack":{stack}"#))
    }
}
