//! Work that is captured once, and replayed.

use std::{fmt, panic::Location, sync::Arc};

use super::queue::Queue;
#[cfg(doc)]
use crate::Error;
use crate::{backend::Fence, values::Result, work::graph::GraphCore};

/// Work that [`Queue::capture`] has recorded, to [replay](Queue::replay) on any queue of its device.
///
/// It has a handle to each buffer that it uses, and owns the memory of its temporaries. It may be
/// dropped while its replays run.
pub struct Graph(GraphCore);

impl Queue {
    /// Records the work that `work` gives this queue, and runs none of it.
    ///
    /// Launches, copies, fills, writes and replays are captured, through any handle to this queue, on
    /// this thread alone. Values and written data are fixed from then on: to change an input, write
    /// its buffer between replays. Other threads, and the device's other queues, work as ever.
    ///
    /// A buffer that `work` makes and drops is a temporary, and shares memory with those whose lives
    /// it does not meet. One that it makes and keeps is an output, which each replay fills. Either
    /// sort starts each replay as it was made: zeros are zeros again.
    ///
    /// # Errors
    /// That of `work`; [`Error::Dead`] or [`Error::Moved`] as for a replay; [`Error::OutOfMemory`].
    /// Within `work`, a read, a wait for captured work, a mapping, a lease, a resize, a timer, a second
    /// capture and another device's work are [`Error::InCapture`], and leave the capture as it was.
    #[track_caller]
    pub fn capture(&self, work: impl FnOnce(&Self) -> Result<()>) -> Result<Graph> {
        self.core.capture(|| work(self), Location::caller()).map(Graph)
    }

    /// Submits all of `graph` at once. It is ordered like any work, by the bytes that it reads and
    /// writes. It waits only if the queue [is full](Queue), or for an
    /// [indirect launch of native code](crate::SlowPath::IndirectOnHost).
    ///
    /// # Errors
    /// [`Error::Dead`] if one of its buffers has been freed or donated, or its arena reset;
    /// [`Error::Moved`] if one has been grown or truncated; and those of every call to a queue.
    #[track_caller]
    pub fn replay(&self, graph: &Graph) -> Result<Fence> {
        self.core.replay(&graph.0, Location::caller())
    }
}

impl Graph {
    /// Names its replays in traces.
    #[must_use]
    pub fn labelled(mut self, label: impl Into<Arc<str>>) -> Self {
        self.0.label = Some(label.into());
        self
    }

    /// The memory that its temporaries are packed in.
    pub fn temporary_bytes(&self) -> u64 {
        self.0.temporary_bytes
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph")
            .field("label", &self.0.label)
            .field("launches", &self.0.launches())
            .field("temporary_bytes", &self.temporary_bytes())
            .finish_non_exhaustive()
    }
}
