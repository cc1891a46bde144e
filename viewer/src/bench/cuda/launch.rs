//! Launches, and the waits for them.
#![allow(unsafe_code)]

use std::{cell::Cell, ffi::CStr, sync::Arc};

use tenure::{
    Buffer, Device, Fence, Kernel, KernelSource, Queue,
    cuda::{
        KernelSourceExt, Signature,
        cudarc::driver::{CudaGraph, CudaStream, result, sys},
    },
};
use tenure_harness::{Outcome, Row, Target, expect, repeat, repeated, way};

use super::raw::{Memory, peer_stream};
use crate::bench::{LAUNCHES, LAUNCHES_TO_A_GRAPH, REPLAYED, ROUNDS};

/// One thread adds 1 to the first word, `turns` times. Each turn waits for memory.
const COUNT: &CStr = c"
.version 7.0
.target sm_52
.address_size 64
.visible .entry count(.param .u64 words, .param .u32 turns) {
    .reg .pred %more;
    .reg .b32 %count, %left;
    .reg .b64 %address;
    ld.param.u64 %address, [words];
    ld.param.u32 %left, [turns];
again:
    ld.volatile.u32 %count, [%address];
    add.u32 %count, %count, 1;
    st.volatile.u32 [%address], %count;
    sub.u32 %left, %left, 1;
    setp.ne.u32 %more, %left, 0;
    @%more bra again;
    ret;
}";

pub(super) fn chain(device: &Device) -> Outcome<Vec<Row>> {
    let (ours, theirs) = (Ours::new(device)?, Theirs::new(device)?);
    let row = ROUNDS.compare(
        ["A launch, in a chain of 10,000", "cuLaunchKernel"],
        LAUNCHES,
        || repeat(LAUNCHES, || ours.launch(1)).and_then(|()| Ok(ours.queue.fence().wait()?)),
        || repeat(LAUNCHES, || theirs.launch(1)).and_then(|()| theirs.word.wait()),
    )?;
    ours.check()?;

    let graph = ours
        .queue
        .capture(|_| (0..LAUNCHES_TO_A_GRAPH).try_for_each(|_| ours.submit(1).map(drop)))?;
    let (raw_graph, replays) =
        (theirs.capture(LAUNCHES_TO_A_GRAPH)?, LAUNCHES / LAUNCHES_TO_A_GRAPH);
    let replayed = ROUNDS.compare(
        [REPLAYED, "cuGraphLaunch"],
        LAUNCHES,
        || {
            ours.turns.set(ours.turns.get() + LAUNCHES as u32);
            repeat(replays, || Ok(ours.queue.replay(&graph)?))?;
            Ok(ours.queue.fence().wait()?)
        },
        || repeat(replays, || Ok(raw_graph.launch()?)).and_then(|()| theirs.word.wait()),
    )?;
    ours.check()?;
    Ok([row, replayed].map(|row| row.aiming_for(Target::Speed(1.0 / 1.1))).into())
}

/// A waiter polls for a moment and then sleeps, so there is a kernel for each case.
pub(super) fn fence(device: &Device) -> Outcome<Vec<Row>> {
    use sys::CUevent_flags::{CU_EVENT_BLOCKING_SYNC, CU_EVENT_DISABLE_TIMING};
    let (ours, theirs) = (&Ours::new(device)?, &Theirs::new(device)?);
    let event = |flags| theirs.stream.context().new_event(Some(flags));
    let events = [
        ("cuEventSynchronize, spinning", &event(CU_EVENT_DISABLE_TIMING)?),
        ("cuEventSynchronize, blocking", &event(CU_EVENT_BLOCKING_SYNC)?),
    ];
    let mut rows = Vec::new();
    for (work, turns, times) in [
        ("Launch the smallest kernel, and wait for it", 1, 100),
        ("Launch a kernel of 5,000 turns, and wait for it", 5000, 5),
    ] {
        let by_stream = repeated(times, || theirs.launch(turns).and_then(|()| theirs.word.wait()));
        let by_event = events.map(|(peer, event)| {
            let once = move || {
                theirs.launch(turns)?;
                event.record(&theirs.stream)?;
                Ok(event.synchronize()?)
            };
            way(peer, repeated(times, once))
        });
        let peers = [way("cuStreamSynchronize", by_stream)].into_iter().chain(by_event);
        let tenure = way("", repeated(times, || Ok(ours.launch(turns)?.wait()?)));
        rows.extend(ROUNDS.beside_each(work, times, tenure, peers)?);
    }
    ours.check()?;
    Ok(rows)
}

struct Ours {
    queue: Queue,
    kernel: Kernel,
    word: Buffer<u32>,
    turns: Cell<u32>,
}

impl Ours {
    fn new(device: &Device) -> Outcome<Self> {
        let signature = Signature::new("count", [1; 3]).writes::<u32>().value::<u32>();
        // SAFETY: the kernel touches the first word of its one buffer, which is given one word.
        let kernel = device.kernel(unsafe { KernelSource::ptx(COUNT.to_str()?, signature) })?;
        let queue = device.queue();
        Ok(Self { word: queue.zeros(1)?, queue, kernel, turns: Cell::new(0) })
    }

    fn launch(&self, turns: u32) -> Outcome<Fence> {
        self.turns.set(self.turns.get() + turns);
        Ok(self.submit(turns)?)
    }

    fn submit(&self, turns: u32) -> tenure::Result<Fence> {
        self.queue.launch(&self.kernel).bind(&self.word).value(turns).workgroups([1; 3]).submit()
    }

    fn check(&self) -> Outcome {
        expect(self.queue.read(&self.word).wait()?, vec![self.turns.get()])
    }
}

struct Theirs {
    stream: Arc<CudaStream>,
    module: sys::CUmodule,
    function: sys::CUfunction,
    word: Memory,
}

impl Theirs {
    fn new(device: &Device) -> Outcome<Self> {
        let stream = peer_stream(device)?;
        let word = Memory::plain(&stream, 4)?;
        word.set_last_word()?;
        // SAFETY: the text is PTX, and ends in NUL.
        let module = unsafe { result::module::load_data(COUNT.as_ptr().cast()) }?;
        let mut theirs = Self { stream, module, function: std::ptr::null_mut(), word };
        // SAFETY: the module stays loaded as long as the function is kept.
        theirs.function = unsafe { result::module::get_function(module, c"count".into()) }?;
        Ok(theirs)
    }

    fn capture(&self, launches: u64) -> Outcome<CudaGraph> {
        self.stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
        let launched = repeat(launches, || self.launch(1));
        // cudarc wants a flag, and this one does nothing to a graph that allocates nothing.
        let flag = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
        let graph = self.stream.end_capture(flag)?;
        launched.and(graph.ok_or("nothing was captured".into()))
    }

    fn launch(&self, mut turns: u32) -> Outcome {
        let (mut address, one, stream) = (self.word.address(), (1, 1, 1), self.stream.cu_stream());
        let mut parameters = [(&raw mut address).cast(), (&raw mut turns).cast()];
        // SAFETY: these are the kernel's parameters, and the word lives until the stream is idle.
        Ok(unsafe { result::launch_kernel(self.function, one, one, 0, stream, &mut parameters) }?)
    }
}

impl Drop for Theirs {
    fn drop(&mut self) {
        drop(self.word.wait());
        // SAFETY: its launches are done.
        let _ = unsafe { result::module::unload(self.module) };
    }
}
