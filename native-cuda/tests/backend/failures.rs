//! A driver that fails.

use std::{
    cell::Cell,
    collections::BTreeSet,
    time::{Duration, Instant},
};

use tenure::{
    Access, Error, KernelSource, MemoryKind, Rectangle, Result,
    cuda::{ExportExt, KernelSourceExt, Signature},
};
use tenure_cuda_controls::{Failure, Setting, StandIn};

use crate::{exports::Lender, support::*};

thread_local! {
    pub static HAS_FAILED: Cell<bool> = const { Cell::new(false) };
}

/// A step that fails with the device intact must work when repeated. Only one of a tour may fail.
macro_rules! step {
    ($step:expr) => {
        match $step {
            Err(Error::Driver { .. } | Error::Unavailable { .. })
                if !$crate::failures::HAS_FAILED.replace(true) =>
            {
                $step
            }
            outcome => outcome,
        }?
    };
}

pub(crate) use step;

/// Uses every part of the backend that stays within its own memory.
fn tour() -> Result<()> {
    let ((device, queue), (_, far)) = (step!(open()), step!(open_with(&options().index(1))));
    let (other, kernel) = (step!(device.new_queue()), step!(adder(&device)));
    let mut x = step!(queue.upload(&[1u32, 2, 3, 4]));
    step!(add(&other, &kernel, &x, 1));
    drop(kernel);
    step!(queue.grow(&mut x, MIB));
    step!(queue.fill(&x.view(4..8)?.cast::<u64>()?, 7));
    let pinned = step!(queue.with_memory(MemoryKind::Pinned)?.zeros::<u32>(4));
    let unified = step!(queue.with_memory(MemoryKind::Unified)?.zeros::<u32>(4));
    step!(other.copy_2d(&x, &pinned, Rectangle::new(2, 2).from_pitch(4)));
    step!(queue.copy(&pinned, &unified));
    let copy = step!(far.zeros::<u32>(4));
    step!(far.transfer(&x.view(..4)?, &copy).wait());
    assert_eq!(step!(far.read(&copy).wait()), [2, 3, 4, 5]);
    assert_eq!(step!(queue.read(&unified).wait()), [2, 3, 7, 0]);
    drop((x, pinned));
    step!(device.idle().wait());
    device.trim();
    Ok(())
}

/// Captures, replays and times.
fn tour_of_graphs() -> Result<()> {
    let (device, queue) = step!(open());
    let (kernel, x, grid) =
        (step!(adder(&device)), step!(queue.upload(&[1u32])), step!(queue.upload(&[1u32; 3])));
    let graph = step!(queue.capture(|queue| {
        let temporary = queue.zeros::<u32>(1)?;
        queue.launch(&kernel).bind(&temporary).value(5u32).workgroups_from(&grid).submit()?;
        queue.copy(&temporary, &x).map(drop)
    }));
    step!(queue.replay(&graph));
    drop((graph, kernel));
    step!(queue.timer().and_then(|timer| timer.stop().wait()));
    assert_eq!(step!(queue.read(&x).wait()), [5]);
    Ok(())
}

/// Uses the memory that comes from elsewhere, or goes there.
fn tour_abroad(theirs: &[u8; 64]) -> Result<()> {
    let ((device, queue), (far_device, far)) =
        (step!(open()), step!(open_with(&options().index(1))));
    let (x, wrapped) =
        (step!(queue.shareable().zeros::<u32>(2)), step!(device.wrap(vec![1u32, 2])));
    step!(queue.copy(&wrapped, &x));
    drop(step!(queue.export_dma_buf(&x, Access::Read).wait()));
    let (here, there) = channels()?;
    let share = step!(here.send(&x, Access::Read));
    let parcel = there.receive().wait()?.unwrap();
    let imported = step!(parcel.open::<u32>(&queue));
    let loan = step!(far_device.borrow(&imported, Access::Read).wait());
    assert_eq!(step!(far.read(&loan).wait()), [1, 2]);
    let (mine, _) = step!(queue.zeros_with_ipc_handle::<u32>(2));
    let opened = step!(unsafe { queue.open_ipc_handle(theirs, 12, 2) });
    step!(queue.copy(&opened, &mine));
    let plain_loan = step!(far_device.borrow(&mine, Access::Read).wait());
    assert_eq!(step!(far.read(&plain_loan).wait()), [3, 4]);
    drop((loan, imported, parcel));
    share.released().wait()
}

/// Fails each chosen call of a tour in turn, and returns the names of those that were struck.
pub fn walk(
    stand_in: &StandIn,
    sticky: bool,
    tour: impl Fn() -> Result<()>,
    is_chosen: impl Fn(&str) -> bool,
) -> BTreeSet<String> {
    use Error::{DeviceLost, Disconnected, Driver, Unavailable};
    let tour = || {
        HAS_FAILED.set(false);
        tour()
    };
    let (toured, calls) = stand_in.count(tour);
    toured.unwrap();
    let mut struck = BTreeSet::new();
    for (name, count) in calls.iter().filter(|(name, _)| is_chosen(name)) {
        // Whether a release that reports a loss has happened cannot be known.
        let verbs = ["Free", "Destroy", "Release", "Unmap", "Unload", "Unregister", "Close"];
        if sticky && verbs.iter().any(|verb| name.contains(verb)) {
            continue;
        }
        // How often an event is polled is a matter of chance.
        for nth in 1..=if name == "cuEventQuery" { 10 } else { count } {
            stand_in.reset();
            let failure = Failure::nth(nth).of(name);
            stand_in.fail(if sticky { failure.with_error(719).sticky() } else { failure });
            let outcome = tour();
            struck.extend(stand_in.stop_failing());
            let is_loss = matches!(
                outcome,
                Err(DeviceLost { .. } | Unavailable { .. } | Driver { .. } | Disconnected { .. })
            );
            assert!(outcome.is_ok() || (sticky && is_loss), "{name} #{nth}: {outcome:?}");
            // A count on the primary context is never given back twice, so that one stays.
            let (live, excused) = (stand_in.live(), name == "cuDevicePrimaryCtxRelease");
            assert_eq!(live.total(), u64::from(excused), "{name} #{nth}: {live:?}");
        }
    }
    stand_in.reset();
    struck
}

promises! {
    fn any_call_may_fail_and_the_device_works_on_with_nothing_leaked(stand_in) {
        assert!(walk(stand_in, false, tour, |_| true).len() > 35);
    }

    fn any_call_may_lose_the_device_with_no_panic_and_nothing_leaked(stand_in) {
        assert!(walk(stand_in, true, tour, |_| true).len() > 35);
    }

    fn any_call_for_a_graph_or_a_timer_may_fail_or_lose_the_device_with_nothing_leaked(stand_in) {
        for sticky in [false, true] {
            let struck = walk(stand_in, sticky, tour_of_graphs, |_| true);
            for call in ["BeginCapture", "EndCapture", "GraphInstantiate", "GraphLaunch", "ElapsedTime"] {
                assert!(struck.iter().any(|name| name.contains(call)), "{call}: {struck:?}");
            }
        }
    }

    fn any_call_about_memory_from_elsewhere_may_fail_or_lose_the_device_with_nothing_leaked(stand_in) {
        let lender = Lender::start();
        let subjects = ["cuMem", "cuIpc", "cuPointer", "cuStream", "cuCtxEnable"];
        let is_chosen = |name: &str| subjects.iter().any(|it| name.starts_with(it));
        let tour = || (tour_abroad(&lender.handle), settle(stand_in)).0;
        for sticky in [false, true] {
            let struck = walk(stand_in, sticky, tour, is_chosen);
            for call in ["ExportTo", "ImportFrom", "HandleForAddress", "HostRegister", "IpcGet", "IpcOpen", "EnablePeer"] {
                assert!(struck.iter().any(|name| name.contains(call)), "{call}: {struck:?}");
            }
        }
        lender.finish();
    }

    fn an_error_code_of_the_future_is_quoted_and_found_sticky_or_not(stand_in) {
        let (device, queue) = open()?;
        let x = queue.upload(&[1u8])?;
        stand_in.fail(Failure::nth(1).of("cuMemsetD8Async").with_error(12345));
        let refusal = queue.fill(&x, 2).unwrap_err();
        mentions(&refusal, &["cuMemsetD8Async", "12345"]);
        device.check()?;
        stand_in.fail(Failure::nth(1).of("cuMemsetD8Async").with_error(12345).sticky());
        assert!(matches!(queue.fill(&x, 2), Err(Error::DeviceLost { .. })));
    }

    fn a_kernels_fault_is_seen_with_nobody_waiting_and_stays_the_cause(stand_in) {
        let ((device, queue), (far_device, far)) = (open()?, open_with(&options().index(1))?);
        let source = r#"extern "C" __global__ void fail() { __trap(); }"#;
        let kernel = device.kernel(unsafe { KernelSource::cuda_c(source, Signature::new("fail", [1; 3])) })?;
        let (other, x) = (device.new_queue()?, queue.zeros::<u32>(MIB)?);
        let held = stand_in.hold_all();
        let fence = queue.launch(&kernel).workgroups([1; 3]).submit()?;
        queue.fill(&x, 1)?;
        let read = other.read(&x);
        queue.flush()?;
        drop(held);
        let began = Instant::now();
        while device.check().is_ok() {
            assert!(began.elapsed() < Duration::from_secs(60));
            std::thread::sleep(Duration::from_millis(1));
        }
        let first = device.check().unwrap_err().to_string();
        mentions(&first, &["is lost", "CUDA_ERROR_"]);
        for later in [fence.wait(), read.wait().map(drop), queue.fill(&x, 1).map(drop)] {
            assert_eq!(later.unwrap_err().to_string(), first);
        }
        drop(x);
        device.trim();
        assert_eq!(stand_in.bytes().of("device"), 0);
        assert!(matches!(open(), Err(Error::Unavailable { .. })));
        check_adder(&far, &adder(&far_device)?)?;
    }

    fn a_device_lost_without_a_fault_frees_nothing_under_its_work(stand_in) {
        let (device, queue) = open()?;
        let (x, held) = (queue.zeros::<u8>(4 * MIB)?, stand_in.hold_all());
        queue.fill(&x, 1)?;
        tenure_core::extension::explain(&device, tenure_core::backend::Fault::Lost("given up".into()));
        drop((x, held));
        device.trim();
        assert_eq!(stand_in.bytes().of("device"), 0);
    }

    fn out_of_memory_half_way_through_a_mapping_gives_its_pages_back(stand_in) {
        stand_in.set(Setting::Memory(64 * MIB));
        let (device, queue) = open()?;
        let kept = queue.zeros::<u8>(40 * MIB)?;
        assert!(matches!(queue.zeros::<u8>(40 * MIB), Err(Error::OutOfMemory(_))));
        assert!(matches!(queue.zeros::<u8>(65 * MIB), Err(Error::TooLarge { .. })));
        assert_eq!(stand_in.bytes().of("device"), 40 * MIB);
        drop(kept);
        drop(queue.zeros::<u8>(64 * MIB)?);
        check_adder(&queue, &adder(&device)?)?;
    }

    fn a_forked_child_gets_an_error_and_leaves_its_parent_alone(stand_in) {
        let (device, queue) = open()?;
        let (kernel, x) = (adder(&device)?, queue.upload(&[1u32])?);
        let recording = device.record(std::io::sink())?;
        let held = stand_in.hold_all();
        let fence = add(&queue, &kernel, &x, 1)?;
        queue.flush()?;
        let child = unsafe { libc::fork() };
        if child == 0 {
            unsafe { libc::alarm(60) };
            let attempts = [fence.wait(), queue.zeros::<u8>(1).map(drop), queue.read(&x).wait().map(drop), open().map(drop)];
            let told = attempts.iter().all(|it| it.as_ref().is_err_and(|it| it.to_string().contains("forked")));
            drop((x, kernel, recording, queue, device));
            unsafe { libc::_exit(i32::from(!told)) };
        }
        let mut status = -1;
        assert_eq!((unsafe { libc::waitpid(child, &mut status, 0) }, status), (child, 0));
        drop(held);
        assert_eq!(queue.read(&x).wait()?, [2]);
        recording.finish()?;
    }
}
