//! Shareable memory, with both ends of the channel in one process so that one driver sees them.

use tenure::{
    Access, Error, MemoryKind,
    cuda::{DeviceExt, LeaseExt},
};
use tenure_cuda_controls::Setting;

use crate::support::*;

promises! {
    fn a_shareable_buffer_is_one_allocation_of_zeros_and_waits_for_no_stream(stand_in) {
        let (device, queue) = open()?;
        let (other, busy) = (device.new_queue()?, queue.zeros::<u32>(1)?);
        let held = [&queue, &other].map(|each| hold(stand_in, each));
        queue.fill(&busy, 1)?;
        let (x, calls) = stand_in.count(|| queue.shareable().unspecified::<u8>(4 * MIB + 1));
        assert_eq!((calls.of("cuMemCreate"), stand_in.bytes().of("device")), (1, 8 * MIB));
        drop(held);
        let x = x?;
        let lease = queue.lease(&x, Access::Read)?;
        let mut all = vec![1u8; 6 * MIB as usize];
        raw!(cuCtxPushCurrent_v2(device.cuda_context().unwrap()));
        raw!(cuMemcpyDtoH_v2(all.as_mut_ptr().cast(), lease.cuda_pointer().unwrap(), all.len()));
        get!(cuCtxPopCurrent_v2());
        assert!(all.iter().all(|byte| *byte == 0));
    }

    fn imported_memory_serves_every_kind_of_work_and_is_mapped_once(stand_in) {
        let ((_, sender), (device, queue), (_, far)) = (open()?, open()?, open_with(&options().index(1))?);
        let ((here, there), kernel) = (channels()?, adder(&device)?);
        let (x, copy) = (sender.shareable().zeros::<u32>(6)?, far.zeros::<u32>(4)?);
        for round in 0..3 {
            sender.write(&x, &[round; 6])?;
            let share = here.send(&x.view(1..5)?, Access::Write)?;
            let y = there.receive().wait()?.unwrap().open::<u32>(&queue)?;
            add(&queue, &kernel, &y, 10)?;
            queue.fill(&y.view(..1)?, 7)?;
            far.transfer(&y, &copy).wait()?;
            assert_eq!(far.read(&copy).wait()?, [7, round + 10, round + 10, round + 10]);
            far.fill(&copy, 8)?;
            queue.transfer(&copy.view(..1)?, &y.view(1..2)?).wait()?;
            queue.copy(&y.view(..1)?, &y.view(2..3)?)?;
            let lease = queue.lease(&y, Access::Write)?;
            raw!(cuMemcpyAsync(lease.cuda_pointer().unwrap() + 12, lease.cuda_pointer().unwrap() + 4, 4, lease.cuda_stream().unwrap()));
            drop((lease, y));
            share.released().wait()?;
            assert_eq!(sender.read(&x).wait()?, [round, 7, 8, 7, 8, round]);
        }
        let calls = ["cuMemExportToShareableHandle", "cuMemImportFromShareableHandle", "cuMemcpyPeerAsync"];
        assert_eq!(calls.map(|it| stand_in.calls().of(it)), [1, 1, 6]);
        drop((x, copy, kernel, here, there, sender, device, queue, far));
        settle(stand_in);
    }

    fn a_device_without_descriptors_has_no_shareable_memory(stand_in) {
        for setting in [Setting::Vmm(false), Setting::Descriptors(false)] {
            stand_in.reset();
            stand_in.set(setting);
            let (_, queue) = open()?;
            assert!(matches!(queue.with_memory(MemoryKind::Shareable), Err(Error::Unsupported { .. })));
            assert_eq!(queue.shareable().zeros::<u8>(1)?.kind(), MemoryKind::Device);
        }
    }
}
