//! Order between streams, devices and the host.

use std::time::Duration;

use tenure::{Access, Error, MemoryKind, Result, cuda::LeaseExt};
use tenure_cuda_controls::{Failure, Offence, Setting, StandIn};

use crate::support::*;

const A_MOMENT: Duration = Duration::from_millis(20);

/// Runs `program` as it is, and then with its `nth` call of this name left out.
fn offences(
    stand_in: &StandIn,
    nth: u64,
    call: &str,
    program: impl Fn() -> Result<()>,
) -> Vec<Offence> {
    program().unwrap();
    stand_in.set(Setting::Collect(true));
    stand_in.fail(Failure::nth(nth).of(call).with_error(0));
    program().unwrap();
    let found = stand_in.take_objections().into_iter().map(|it| it.offence).collect();
    stand_in.reset();
    found
}

promises! {
    fn a_freed_buffer_is_not_reused_under_its_readers(stand_in) {
        let (device, queue) = open()?;
        let readers = [device.new_queue()?, device.new_queue()?];
        let (x, results) = (queue.upload(&[7u32; 64])?, [queue.zeros(64)?, queue.zeros(64)?]);
        let held = readers.each_ref().map(|reader| hold(stand_in, reader));
        for (reader, result) in readers.iter().zip(&results) {
            reader.copy(&x, result)?;
        }
        drop(x);
        let successor = queue.upload(&[9u32; 64])?;
        assert_eq!(queue.read(&successor).wait()?, [9; 64]);
        drop(held);
        for result in &results {
            assert_eq!(queue.read(result).wait()?, [7; 64]);
        }
    }

    fn a_writer_waits_for_readers_on_every_queue(stand_in) {
        for slow in 0..2 {
            let (device, queue) = open()?;
            let readers = [device.new_queue()?, device.new_queue()?];
            let (x, held) = (queue.upload(&[7u32])?, hold(stand_in, &readers[slow]));
            let reads = readers.each_ref().map(|reader| reader.read(&x));
            let written = queue.fill(&x, 0)?;
            assert!(matches!(written.wait_timeout(A_MOMENT), Err(Error::Timeout { .. })));
            drop(held);
            written.wait()?;
            assert_eq!(reads.map(|read| read.wait().unwrap()), [[7], [7]]);
        }
    }

    fn a_wait_for_flushed_work_does_not_take_in_what_came_after(stand_in) {
        let (device, queue) = open()?;
        let (slow, reader) = (device.new_queue()?, device.new_queue()?);
        let (x, y) = (queue.zeros::<u32>(1)?, queue.zeros::<u32>(1)?);
        let (held, _slow_held) = (hold(stand_in, &queue), hold(stand_in, &slow));
        queue.fill(&x, 5)?;
        queue.flush()?;
        queue.wait_for(&[slow.fill(&y, 1)?])?;
        let read = reader.read(&x);
        drop(held);
        reader.fence().wait_timeout(Duration::from_secs(60))?;
        assert_eq!(read.wait()?, [5]);
    }

    fn memory_freed_on_one_thread_and_queue_serves_another(stand_in) {
        let (device, queue) = open()?;
        let (other, x) = (device.new_queue()?, queue.zeros::<u8>(8 * MIB)?);
        let address = other.lease(&x, Access::Write)?.cuda_pointer();
        other.fence().wait()?;
        std::thread::spawn(move || drop(x)).join().unwrap();
        let (y, calls) = stand_in.count(|| queue.zeros::<u8>(8 * MIB));
        assert_eq!((queue.lease(&y?, Access::Read)?.cuda_pointer(), calls.of("cuMemCreate")), (address, 0));
    }

    fn a_dropped_kernel_neither_blocks_nor_is_unloaded_under_its_launch(stand_in) {
        let (device, queue) = open()?;
        let (kernel, x, held) = (adder(&device)?, queue.zeros(1)?, stand_in.hold_all());
        add(&queue, &kernel, &x, 3)?;
        drop(kernel);
        queue.flush()?;
        std::thread::sleep(A_MOMENT);
        assert_eq!(stand_in.live().of("modules"), 1);
        drop(held);
        assert_eq!(queue.read(&x).wait()?, [3]);
        let unloaded = (0..3000).any(|_| {
            std::thread::sleep(A_MOMENT);
            stand_in.live().of("modules") == 0
        });
        assert!(unloaded);
    }

    fn devices_copy_with_or_without_peer_access_and_virtual_memory(stand_in) {
        for (peers, vmm) in [(true, true), (true, false), (false, true), (false, false)] {
            stand_in.set(Setting::PeerAccess(peers));
            stand_in.set(Setting::Vmm(vmm));
            let ((_, near), (_, far)) = (open()?, open_with(&options().index(1))?);
            for kind in [MemoryKind::Device, MemoryKind::Pinned, MemoryKind::Unified] {
                // The second is on pages mapped after the peer was let in.
                for len in [3, 3 * MIB] {
                    let (from, to) = (near.with_memory(kind)?.zeros::<u8>(len)?, far.zeros(len)?);
                    near.fill(&from, 5)?;
                    let (moved, calls) = stand_in.count(|| far.transfer(&from, &to));
                    assert_eq!(calls.of("cuMemcpyPeerAsync") == 1, peers && kind == MemoryKind::Device);
                    near.fill(&from, 6)?;
                    moved.wait()?;
                    assert!(far.read(&to).wait()? == vec![5; len as usize]);
                }
            }
        }
    }

    fn without_its_wait_between_queues_the_backend_is_caught(stand_in) {
        let found = offences(stand_in, 1, "cuStreamWaitEvent", || {
            let (device, queue) = open()?;
            let (other, x) = (device.new_queue()?, queue.zeros::<u32>(1)?);
            queue.fill(&x, 1).and(other.fill(&x, 2)).map(drop)
        });
        assert!(found.contains(&Offence::Race), "{found:?}");
    }

    fn without_either_wait_of_a_peer_copy_the_backend_is_caught(stand_in) {
        for nth in [1, 2] {
            let found = offences(stand_in, nth, "cuStreamWaitEvent", || {
                let ((_, near), (_, far)) = (open()?, open_with(&options().index(1))?);
                let (from, to, _held) = (near.zeros::<u32>(1)?, far.zeros(1)?, stand_in.hold_all());
                near.fill(&from, 1)?;
                let _moved = far.transfer(&from, &to);
                near.fill(&from, 2).map(drop)
            });
            assert!(found.contains(&Offence::Race), "{nth}: {found:?}");
        }
    }

    fn without_the_event_of_a_flush_the_backend_is_caught(stand_in) {
        let found = offences(stand_in, 1, "cuEventRecord", || {
            let (device, queue) = open()?;
            drop(queue.upload(&[1u8])?);
            device.idle().wait()?;
            device.trim();
            Ok(())
        });
        assert!(found.contains(&Offence::InFlight), "{found:?}");
    }
}
