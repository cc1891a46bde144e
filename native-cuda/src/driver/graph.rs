//! Executable graphs.

use std::{ptr::null_mut, sync::Arc};

use cudarc::driver::sys::CUgraphExec;
use parking_lot::{Mutex, ReentrantMutex};
use tenure_core::backend::Fault;

use super::{Context, Stream, constants::stream, context::insist};

/// Held for a capture, and for synchronising a context, which spoils the captures of all devices that share that.
pub(super) static CAPTURES: ReentrantMutex<()> = ReentrantMutex::new(());

pub(crate) struct Graph {
    context: Arc<Context>,
    /// The driver does not guard a graph against two threads.
    handle: Mutex<CUgraphExec>,
}

// SAFETY: a graph's handle may be used on any thread.
unsafe impl Send for Graph {}
// SAFETY: and is, by one at a time.
unsafe impl Sync for Graph {}

impl Graph {
    /// What `record` puts on a stream. Nothing else has that stream, and the mode forbids no thread
    /// any call, so the capture takes in no other work and hinders none.
    pub fn capture(
        context: &Arc<Context>,
        record: impl FnOnce(&Stream) -> Result<(), Fault>,
    ) -> Result<Self, Fault> {
        let private = Stream::new(context)?;
        let capturing = CAPTURES.lock();
        // SAFETY: the stream is alive.
        context.bound(|api| unsafe {
            call!(api, cuStreamBeginCapture_v2(private.handle(), stream::CAPTURE_MODE_RELAXED))
        })?;
        let recorded = record(&private);
        let ended = insist(|| {
            let mut graph = null_mut();
            // SAFETY: the stream is alive, and the pointer is to a local.
            context.bound(|api| unsafe {
                call!(api, cuStreamEndCapture(private.handle(), &mut graph))
            })?;
            Ok(graph)
        });
        drop(capturing);
        let graph = ended.map_err(|fault| recorded.clone().err().unwrap_or(fault))?;
        let mut handle = null_mut();
        let instantiated = recorded.and_then(|()| {
            // SAFETY: the graph is alive, and the pointer is to a local.
            context.relaxed(|api| unsafe {
                call!(api, cuGraphInstantiateWithFlags(&mut handle, graph, 0))
            })
        });
        // SAFETY: an executable graph has no need of the one that it was made from.
        context.release(|api| unsafe { call!(api, cuGraphDestroy(graph)) });
        instantiated.map(|()| Self { context: context.clone(), handle: Mutex::new(handle) })
    }

    /// Its addresses are core's regions, which core has checked, ordered and keeps alive for each launch.
    pub fn launch(&self, stream: &Stream) -> Result<(), Fault> {
        let handle = self.handle.lock();
        // SAFETY: both handles are alive.
        self.context.bound(|api| unsafe { call!(api, cuGraphLaunch(*handle, stream.handle())) })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let handle = *self.handle.get_mut();
        // SAFETY: nothing else has the handle.
        self.context.release(|api| unsafe { call!(api, cuGraphExecDestroy(handle)) });
    }
}
