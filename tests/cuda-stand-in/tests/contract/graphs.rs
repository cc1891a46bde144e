use CUstreamCaptureMode::*;
use CUstreamCaptureStatus::*;

use crate::device;
use crate::support::*;

fn capture_status(stream: &Stream) -> CUstreamCaptureStatus {
    let mut status = CU_STREAM_CAPTURE_STATUS_NONE;
    ok!(cuStreamIsCapturing(stream.0, &mut status));
    status
}

with_driver!(
    fn captured_work_runs_only_when_its_graph_is_launched_and_then_each_time() {
        let _device = device();
        let (module, memory) = (Module::new(), Memory::new(3));
        let (stream, branch, mut graph) = (Stream::new(), Stream::new(), null_mut());
        stream.fill(memory.0, 0, 3);
        module.function(c"add");

        ok!(cuStreamBeginCapture_v2(stream.0, CU_STREAM_CAPTURE_MODE_GLOBAL));
        module.increment(&stream, memory.0, memory.0, 1, 1);
        let fork = stream.record();
        branch.wait(&fork);
        assert_eq!(capture_status(&branch), CU_STREAM_CAPTURE_STATUS_ACTIVE);
        ok!(cuMemcpyDtoDAsync_v2(memory.0 + 4, memory.0, 4, branch.0));
        stream.fill(memory.0 + 8, 9, 1);
        let join = branch.record();
        stream.wait(&join);
        ok!(cuStreamEndCapture(stream.0, &mut graph));
        assert_eq!(stream.read(memory.0, 3), [0, 0, 0]);

        let executable = get!(cuGraphInstantiateWithFlags(graph, 0));
        ok!(cuGraphDestroy(graph));
        ok!(cuGraphLaunch(executable, stream.0));
        ok!(cuGraphLaunch(executable, branch.0));
        assert_eq!(branch.read(memory.0, 3), [2, 2, 9]);
        ok!(cuGraphExecDestroy(executable));
    }

    fn synchronising_or_allocating_spoils_a_capture() {
        let _device = device();
        let stream = Stream::new();
        let synchronise = || status!(cuStreamSynchronize(stream.0));
        let allocate = || status!(cuMemAlloc_v2(&mut 0, 4));
        for spoil in [&synchronise as &dyn Fn() -> CUresult, &allocate] {
            ok!(cuStreamBeginCapture_v2(stream.0, CU_STREAM_CAPTURE_MODE_GLOBAL));
            assert_eq!(spoil(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
            assert_eq!(capture_status(&stream), CU_STREAM_CAPTURE_STATUS_INVALIDATED);
            let ended = status!(cuStreamEndCapture(stream.0, &mut null_mut()));
            assert_eq!(ended, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
            assert_eq!(capture_status(&stream), CU_STREAM_CAPTURE_STATUS_NONE);
        }
    }

    fn a_capture_cannot_end_with_a_branch_unjoined() {
        let _device = device();
        let (memory, stream, branch) = (Memory::new(1), Stream::new(), Stream::new());
        ok!(cuStreamBeginCapture_v2(stream.0, CU_STREAM_CAPTURE_MODE_RELAXED));
        let fork = stream.record();
        branch.wait(&fork);
        branch.fill(memory.0, 1, 1);
        let ended = status!(cuStreamEndCapture(stream.0, &mut null_mut()));
        assert_eq!(ended, CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    }
);
