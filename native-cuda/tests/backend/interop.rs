//! Living with other CUDA code.

use std::{ptr::null_mut, sync::Arc};

use tenure::{
    Access, Error,
    cuda::{
        DeviceExt, LeaseExt, QueueExt, adopt_context,
        cudarc::driver::{CudaContext, sys::CUstreamCaptureMode},
    },
};

use crate::support::*;

promises! {
    fn any_thread_may_call_and_finds_its_context_as_it_left_it(_) {
        let (far, _) = open_with(&options().index(1))?;
        for theirs in [0, far.cuda_context().unwrap().expose_provenance()] {
            let thread = std::thread::spawn(move || {
                raw!(cuCtxSetCurrent(std::ptr::with_exposed_provenance_mut(theirs)));
                let check = || assert_eq!(get!(cuCtxGetCurrent()).addr(), theirs);
                let (device, queue) = open().unwrap();
                check();
                check_adder(&device.new_queue().unwrap(), &adder(&device).unwrap()).unwrap();
                let x = queue.zeros::<u8>(3 * MIB).unwrap();
                queue.fill(&x, 1).unwrap();
                device.trim();
                check();
                drop((device, queue, x));
                check();
            });
            thread.join().unwrap();
        }
    }

    fn cudarcs_safe_api_works_on_a_lease_in_order_both_ways(_) {
        let (device, queue) = open()?;
        let stream = CudaContext::new(0).unwrap().new_stream().unwrap();
        let theirs = unsafe { device.adopt_cuda_stream(stream.cu_stream(), stream.clone()) }?;
        let (kernel, x) = (adder(&device)?, queue.upload(&[1u32, 2, 3])?);
        add(&queue, &kernel, &x, 10)?;

        let lease = theirs.lease(&x, Access::Write)?;
        assert_eq!(lease.cuda_stream(), Some(stream.cu_stream()));
        assert!(matches!(queue.fill(&x, 0), Err(Error::Held { .. })));
        let mut slice = unsafe { stream.upgrade_device_ptr::<u32>(lease.cuda_pointer().unwrap(), 3) };
        assert_eq!(stream.clone_dtoh(&slice).unwrap(), [11, 12, 13]);
        stream.memset_zeros(&mut slice.slice_mut(1..)).unwrap();
        slice.leak();
        drop(lease);

        add(&queue, &kernel, &x, 1)?;
        assert_eq!(queue.read(&x).wait()?, [12, 1, 1]);
    }

    fn a_context_the_default_stream_and_a_pointer_are_adopted(_) {
        raw!(cuInit(0));
        let context = get!(cuCtxCreate_v2(0, 1));
        let (address, owner) = (get!(cuMemAlloc_v2(16)), Arc::new(()));
        raw!(cuMemsetD32Async(address, 4, 4, null_mut()));
        {
            let device = unsafe { adopt_context(context, owner.clone(), &options()) }?;
            assert_eq!((device.info().index, device.cuda_context()), (1, Some(context)));
            let theirs = unsafe { device.adopt_cuda_stream(null_mut(), ()) }?;
            for (at, len, why) in [(address, 5, "16 bytes"), (address + 2, 1, "aligned"), (64, 1, "not CUDA's")] {
                mentions(unsafe { theirs.adopt_cuda_pointer::<u32>(at, len, ()) }.unwrap_err(), &[why]);
            }
            let memory_owner = Arc::new(());
            let x = unsafe { theirs.adopt_cuda_pointer::<u32>(address, 4, memory_owner.clone()) }?;
            add(&device.queue(), &adder(&device)?, &x, 1)?;
            assert_eq!(theirs.read(&x).wait()?, [5; 4]);
            drop(x);
            device.idle().wait()?;
            assert_eq!(Arc::strong_count(&memory_owner), 1);

            let (primary, queue) = open()?;
            let foreign = theirs.device().queue().cuda_stream().unwrap();
            mentions(unsafe { primary.adopt_cuda_stream(foreign, ()) }.unwrap_err(), &["another context"]);
            mentions(unsafe { queue.adopt_cuda_pointer::<u8>(address, 1, ()) }.unwrap_err(), &["device 1"]);
        }
        assert_eq!(Arc::strong_count(&owner), 1);
        raw!(cuMemFree_v2(address));
        raw!(cuCtxDestroy_v2(context));
    }

    fn a_captured_graphs_addresses_are_not_recycled_while_leased(stand_in) {
        let (device, queue) = open()?;
        let (other, kernel) = (device.new_queue()?, adder(&device)?);
        let (x, y) = (queue.zeros::<u32>(4)?, queue.zeros::<u32>(4)?);
        let leases = [queue.lease(&x, Access::Write)?, queue.lease(&y, Access::Write)?];
        let [from, to] = leases.each_ref().map(|lease| lease.cuda_pointer().unwrap());
        let stream = leases[0].cuda_stream().unwrap();
        raw!(cuCtxPushCurrent_v2(device.cuda_context().unwrap()));
        raw!(cuStreamBeginCapture_v2(stream, CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL));
        raw!(cuMemsetD32Async(from, 8, 4, stream));
        raw!(cuMemcpyDtoDAsync_v2(to, from, 16, stream));
        // None of these spoils the capture.
        mentions(queue.flush().unwrap_err(), &["captured"]);
        check_adder(&other, &kernel)?;
        let mut graph = null_mut();
        raw!(cuStreamEndCapture(stream, &mut graph));
        let executable = get!(cuGraphInstantiateWithFlags(graph, 0));

        x.free();
        device.trim();
        let newcomers = [(); 8].map(|()| other.upload(&[1u32; 4]).unwrap());
        raw!(cuGraphLaunch(executable, stream));
        assert_eq!(queue.read(&y).wait()?, [8; 4]);
        assert!(newcomers.iter().all(|each| other.read(each).wait().unwrap() == [1; 4]));
        raw!(cuGraphExecDestroy(executable));
        raw!(cuGraphDestroy(graph));
        get!(cuCtxPopCurrent_v2());
        drop((leases, newcomers, y));
        device.idle().wait()?;
        device.trim();
        assert_eq!(stand_in.bytes().of("device"), 0);
    }
}
