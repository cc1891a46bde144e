//! What steady work on one queue asks of the driver. Every call counts, those about contexts too.

use tenure::MemoryKind;
use tenure_cuda_controls::{Failure, Setting};

use crate::support::*;

promises! {
    fn a_pooled_buffer_costs_no_call_and_a_launch_or_a_copy_one(stand_in) {
        let (device, queue) = open()?;
        let (kernel, x, y) = (adder(&device)?, queue.upload(&[1u32; 8])?, queue.upload(&[2; 8])?);
        drop(queue.unspecified::<u8>(5 * MIB)?);
        let calls = |action: &dyn Fn()| {
            let ((), calls) = stand_in.count(|| (0..100).for_each(|_| action()));
            calls.iter().map(|(name, count)| format!("{name} {count}")).collect::<Vec<_>>()
        };
        let sizes = [1, 1000, 5 * MIB];
        assert_eq!(calls(&|| _ = sizes.map(|size| queue.zeros::<u8>(size).unwrap())), [""; 0]);
        assert_eq!(calls(&|| _ = add(&queue, &kernel, &x, 1).unwrap()), ["cuLaunchKernel 100"]);
        assert_eq!(calls(&|| _ = queue.copy(&x, &y).unwrap()), ["cuMemcpyAsync 100"]);
        assert_eq!(calls(&|| _ = queue.write(&x, &[0; 8]).unwrap()), ["cuMemcpyAsync 100"]);
        assert_eq!(
            calls(&|| _ = queue.fill(&x, 7).unwrap()),
            ["cuCtxPopCurrent 100", "cuCtxPushCurrent 100", "cuMemsetD32Async 100"]
        );
        let short_lived = || _ = queue.copy(&x, &queue.zeros(8).unwrap()).unwrap();
        assert_eq!(calls(&short_lived), ["cuMemcpyAsync 100"], "no event for a buffer");
        assert_eq!(queue.read(&y).wait()?, [101; 8]);
    }

    fn a_replay_is_one_graph_launch_and_an_indirect_launch_one_kernel(stand_in) {
        let (device, queue) = open()?;
        let (kernel, x, grid) = (adder(&device)?, queue.upload(&[0u32; 8])?, queue.upload(&[2u32, 1, 1])?);
        let indirect = || queue.launch(&kernel).bind(&x).value(1u32).workgroups_from(&grid).submit();
        let graph = queue.capture(|queue| (0..20).try_for_each(|_| {
            queue.copy(&x, &queue.zeros(8)?).and(add(queue, &kernel, &x, 1)).and(indirect()).map(drop)
        }))?;
        let (submitted, calls) = stand_in.count(|| queue.replay(&graph).and(indirect()));
        submitted?;
        let work = calls.iter().filter(|(name, _)| !name.starts_with("cuCtx"));
        assert_eq!(Vec::from_iter(work), [("cuGraphLaunch", 1), ("cuLaunchKernel", 1)]);
        assert_eq!(queue.read(&x).wait()?, [41; 8]);
        assert_eq!(stand_in.calls().of("cuEventElapsedTime"), 0);
    }

    fn events_are_reused(stand_in) {
        let (device, queue) = open()?;
        let (other, x) = (device.new_queue()?, queue.zeros::<u32>(1)?);
        for value in 0..100 {
            queue.fill(&x, value)?;
            assert_eq!(other.read(&x).wait()?, [value]);
        }
        assert!(stand_in.calls().of("cuEventCreate") <= 4, "{:?}", stand_in.calls());
    }

    fn a_driver_that_wants_a_bound_context_gets_one_from_then_on(stand_in) {
        for call in ["cuLaunchKernel", "cuMemcpyAsync"] {
            let (device, queue) = open()?;
            let (kernel, x) = (adder(&device)?, queue.upload(&[0])?);
            stand_in.fail(Failure::nth(1).of(call).with_error(201));
            check_adder(&queue, &kernel)?;
            assert_eq!(stand_in.stop_failing().as_deref(), Some(call));
            let (launched, calls) = stand_in.count(|| add(&queue, &kernel, &x, 1).and(queue.write(&x, &[1])));
            launched?;
            assert!(calls.of(call) == 1 && calls.of("cuCtxPushCurrent") >= 1);
        }
    }

    fn every_verb_works_while_another_gpus_context_is_current(stand_in) {
        let (device, queue) = open()?;
        let theirs = get!(cuDevicePrimaryCtxRetain(1));
        raw!(cuCtxPushCurrent_v2(theirs));
        let (kernel, x, y) = (adder(&device)?, queue.upload(&[1u32, 2])?, queue.zeros(2)?);
        queue.copy(&x, &y)?;
        queue.fill(&y.view(1..)?, 5)?;
        let (launched, calls) = stand_in.count(|| add(&queue, &kernel, &y, 1));
        launched?;
        assert_eq!(calls.of("cuCtxPushCurrent"), 0, "{calls:?}");
        assert_eq!(queue.read(&y).wait()?, [2, 6]);
        assert_eq!(get!(cuCtxPopCurrent_v2()), theirs);
        raw!(cuDevicePrimaryCtxRelease_v2(1));
    }

    fn memory_is_made_for_rdma_until_the_driver_refuses_access_to_such(stand_in) {
        for (setting, refusals) in [(Setting::Rdma(false), 0), (Setting::RdmaAccess(false), 1)] {
            for kind in [MemoryKind::Device, MemoryKind::Shareable] {
                stand_in.reset();
                stand_in.set(setting);
                let queue = open()?.1.with_memory(kind)?;
                let buffers = [queue.zeros::<u8>(2 * MIB)?, queue.zeros(2 * MIB)?];
                assert_eq!(queue.read(&buffers[0].view(..1)?).wait()?, [0]);
                assert_eq!(stand_in.calls().of("cuMemSetAccess"), 2 + refusals, "{setting:?}, {kind}");
            }
        }
    }

    fn a_run_of_pages_is_granted_and_unmapped_in_one_call(stand_in) {
        let (device, queue) = open()?;
        drop(queue.zeros::<u8>(40 * MIB)?);
        device.trim();
        let calls = ["cuMemMap", "cuMemSetAccess", "cuMemUnmap"].map(|it| stand_in.calls().of(it));
        assert_eq!((calls, stand_in.bytes().of("device")), ([20, 1, 1], 0));
    }
}
