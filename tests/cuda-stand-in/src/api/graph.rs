//! Stream capture, and the graphs that it makes. A launch replays the commands in one stream.

use std::sync::Arc;
use std::thread;

use super::require;
use crate::abi::*;
use crate::context::Owner;
use crate::driver::{Driver, Locked};
use crate::schedule::{Capture, Clock, Command, THREAD_MODE};

#[derive(Clone)]
pub struct Graph {
    owner: Owner,
    commands: Arc<[Command]>,
    /// Launches of one executable graph never overlap.
    last_launch: Clock,
}

entry_points!(
    #[since(10010)]
    fn cuStreamBeginCapture_v2(
        d: &mut Locked,
        stream: CUstream,
        mode: CUstreamCaptureMode,
    ) -> Status {
        let slot = d.stream(stream)?;
        require(mode.0 <= CUstreamCaptureMode::RELAXED.0)?;
        if d.streams[slot].is_legacy() {
            return Err(CUresult::STREAM_CAPTURE_UNSUPPORTED);
        }
        if d.capture_of(slot).is_some() {
            return Err(CUresult::ILLEGAL_STATE);
        }
        let capture = Capture {
            id: d.new_handle(),
            owner: d.streams[slot].owner,
            origin: slot,
            mode,
            thread: thread::current().id(),
            invalidated: false,
            members: [(slot, Clock::default())].into_iter().collect(),
            commands: Vec::new(),
        };
        d.captures.push(capture);
        Ok(())
    }

    #[since(10000)]
    fn cuStreamEndCapture(d: &mut Locked, stream: CUstream, out: Out<CUgraph>) -> Status {
        let slot = d.bound_stream(stream)?;
        out.set(CUgraph::default())?;
        let Some(index) = d.captures.iter().position(|capture| capture.origin == slot) else {
            d.capture_of(slot).ok_or(CUresult::ILLEGAL_STATE)?;
            return d.invalidate_capture(slot, CUresult::STREAM_CAPTURE_UNMATCHED);
        };
        let Capture { owner, mode, thread, invalidated, members, commands, .. } =
            d.captures.swap_remove(index);
        d.health(owner.device)?;
        if mode != CUstreamCaptureMode::RELAXED && thread != thread::current().id() {
            return Err(CUresult::STREAM_CAPTURE_WRONG_THREAD);
        }
        if invalidated {
            return Err(CUresult::STREAM_CAPTURE_INVALIDATED);
        }
        if !members.values().all(|member| member.is_within(&members[&slot])) {
            return Err(CUresult::STREAM_CAPTURE_UNJOINED);
        }
        let handle = CUgraph(d.new_handle());
        let graph = Graph { owner, commands: commands.into(), last_launch: Clock::default() };
        d.graphs.insert(handle, graph);
        out.set(handle)
    }

    #[since(10000)]
    fn cuStreamIsCapturing(
        d: &mut Locked,
        stream: CUstream,
        status: Out<CUstreamCaptureStatus>,
    ) -> Status {
        status.set(capture_status(d, stream)?.0)
    }

    #[since(11030)]
    fn cuStreamGetCaptureInfo_v2(
        d: &mut Locked,
        stream: CUstream,
        status: Out<CUstreamCaptureStatus>,
        id: Out<cuuint64_t>,
        graph: Out<CUgraph>,
        dependencies: Out<In<CUgraphNode>>,
        dependency_count: Out<usize>,
    ) -> Status {
        if !(graph.is_null() && dependencies.is_null() && dependency_count.is_null()) {
            return d.unsupported("looking into a graph under capture");
        }
        let found = capture_status(d, stream)?;
        id.offer(cuuint64_t(found.1));
        status.set(found.0)
    }

    #[since(10010)]
    fn cuThreadExchangeStreamCaptureMode(_: &mut Locked, mode: Out<CUstreamCaptureMode>) -> Status {
        require(mode.get()?.0 <= CUstreamCaptureMode::RELAXED.0)?;
        mode.set(THREAD_MODE.replace(mode.get()?))
    }

    #[since(10000)]
    fn cuGraphGetNodes(
        d: &mut Locked,
        graph: CUgraph,
        nodes: Out<CUgraphNode>,
        count: Out<usize>,
    ) -> Status {
        if !nodes.is_null() {
            return d.unsupported("handles to a graph's nodes");
        }
        count.set(d.graph(graph)?.commands.len())
    }

    #[since(11040)]
    fn cuGraphInstantiateWithFlags(
        d: &mut Locked,
        out: Out<CUgraphExec>,
        graph: CUgraph,
        flags: u64,
    ) -> Status {
        type Flags = CUgraphInstantiate_flags;
        require(
            flags & !u64::from(Flags::AUTO_FREE_ON_LAUNCH.0 | Flags::USE_NODE_PRIORITY.0) == 0,
        )?;
        d.current()?;
        let (graph, handle) = (d.graph(graph)?, CUgraphExec(d.new_handle()));
        out.set(handle)?;
        d.executables.insert(handle, graph);
        Ok(())
    }

    #[since(11010)]
    fn cuGraphUpload(d: &mut Locked, executable: CUgraphExec, stream: CUstream) -> Status {
        d.stream(stream)?;
        d.executable(executable).map(drop)
    }

    #[since(10000)]
    fn cuGraphLaunch(d: &mut Locked, executable: CUgraphExec, stream: CUstream) -> Status {
        let (slot, mut graph) = (d.stream(stream)?, d.executable(executable)?);
        d.require_bound(graph.owner, "graph")?;
        d.forbid_capture_on(slot)?;
        d.streams[slot].clock.join(&graph.last_launch);
        graph.commands.iter().try_for_each(|command| d.submit(slot, command.clone()))?;
        graph.last_launch = d.streams[slot].clock.clone();
        d.executables.insert(executable, graph);
        Ok(())
    }

    #[since(10000)]
    fn cuGraphDestroy(d: &mut Locked, graph: CUgraph) -> Status {
        d.graph(graph)?;
        d.graphs.remove(&graph);
        Ok(())
    }

    #[since(10000)]
    fn cuGraphExecDestroy(d: &mut Locked, executable: CUgraphExec) -> Status {
        d.executable(executable)?;
        d.executables.remove(&executable);
        Ok(())
    }
);

/// The status of a stream's capture, and the capture's identity.
fn capture_status(d: &mut Driver, stream: CUstream) -> Status<(CUstreamCaptureStatus, u64)> {
    let slot = d.any_stream(stream)?;
    if d.capture_blocking(slot).is_some() {
        return Err(CUresult::STREAM_CAPTURE_IMPLICIT);
    }
    Ok(match d.capture_of(slot) {
        Some(capture) if capture.invalidated => (CUstreamCaptureStatus::INVALIDATED, capture.id),
        Some(capture) => (CUstreamCaptureStatus::ACTIVE, capture.id),
        None => (CUstreamCaptureStatus::NONE, 0),
    })
}

impl Driver {
    fn graph(&mut self, handle: CUgraph) -> Status<Graph> {
        self.graphs.get(&handle).cloned().map_or_else(|| self.unknown("graph", handle.0), Ok)
    }

    fn executable(&mut self, handle: CUgraphExec) -> Status<Graph> {
        let found = self.executables.get(&handle).cloned();
        found.map_or_else(|| self.unknown("executable graph", handle.0), Ok)
    }
}
