//! Two processes that both live.

use std::{thread, time::Duration};

use libtest_mimic::Trial;
use tenure::{
    Access, BackendKind, Device, DeviceOptions, Error, HoldKind, KernelSource, MemoryKind, Result,
    SlowPath,
};

use super::{PATIENCE, Peer, Site, alone, peer};

pub fn trials_on(backend: BackendKind) -> Vec<Trial> {
    trials!(format!("{backend}::sharing"), (backend):
        a_view_arrives_with_its_own_offset_length_type_and_shape,
        each_process_sees_the_finished_work_of_the_other,
        shareable_memory_goes_without_a_copy_and_the_rest_is_counted,
        the_bytes_stay_when_the_producer_frees_its_buffer,
        a_producer_may_end_before_it_is_accepted,
        a_ring_runs_with_no_torn_frame_and_no_growth,
        a_process_finds_the_device_by_its_identity,
        any_backend_opens_host_memory,
    )
}

fn a_view_arrives_with_its_own_offset_length_type_and_shape(backend: BackendKind) -> Result<()> {
    let site = Site::on(backend)?;
    let (mut peer, channel) = site.start("echo")?;
    for queue in [site.queue.clone(), site.queue.shareable()] {
        let _before = queue.upload(&[0xeeu8; 300])?;
        let buffer = queue.upload(&Vec::from_iter(0..=255u8))?;
        channel.send(&buffer.view(5..8)?, Access::Read)?;
        assert_eq!(peer.line(), "u8 [3] [5, 6, 7]");
        channel.send_shaped(&buffer.cast::<i16>()?.view(3..7)?, &[2, 2], Access::Read)?;
        assert_eq!(peer.line(), "i16 [2, 2] [6, 7, 8, 9, 10, 11, 12, 13]");
        channel.send(&buffer.view(250..)?.cast::<[u8; 3]>()?, Access::Read)?;
        assert_eq!(peer.line(), "u8 [2, 3] [250, 251, 252, 253, 254, 255]");
        channel.send(&queue.zeros::<f32>(0)?, Access::Read)?;
        assert_eq!(peer.line(), "f32 [0] []");
        channel.send_shaped(&queue.zeros::<tenure::f16>(1)?, &[], Access::Read)?;
        assert_eq!(peer.line(), "f16 [] [0, 0]");
    }
    drop(channel);
    peer.assert_succeeds();
    site.assert_empty();
    Ok(())
}

fn each_process_sees_the_finished_work_of_the_other(backend: BackendKind) -> Result<()> {
    let site = Site::on(backend)?;
    let (mut peer, channel) = site.start("echo")?;
    let add_one = site.device.kernel(KernelSource::wgsl(peer::ADD_ONE))?;
    for queue in [site.queue.clone(), site.device.new_queue()?.shareable()] {
        let buffer = queue.zeros::<u32>(3)?;
        for round in 0..10u32 {
            for _ in 0..20 {
                queue.launch(&add_one).bind(&buffer).workgroups([1; 3]).submit()?;
            }
            let share = channel.send(&buffer.view(1..2)?, Access::Write)?;
            assert_eq!(peer.line(), format!("u32 [1] [{}, 0, 0, 0]", 21 * round + 20));
            share.released().wait_timeout(PATIENCE)?;
        }
        assert_eq!(queue.read(&buffer).wait()?, [200, 210, 200]);
    }
    // The peer's last write is still on its way when it is told to go.
    let last = site.queue.shareable().upload(&[6u32])?;
    let share = channel.send(&last, Access::Write)?;
    drop(channel);
    pollster::block_on(share.released())?;
    assert_eq!(site.queue.read(&last).wait()?, [7]);
    peer.assert_succeeds();
    Ok(())
}

fn shareable_memory_goes_without_a_copy_and_the_rest_is_counted(
    backend: BackendKind,
) -> Result<()> {
    let site = Site::on(backend)?;
    let (near, far) = site.pair()?;
    let in_place = site.device.info().capabilities.memory_kinds.contains(&MemoryKind::Shareable);
    let is_cuda_on_linux = backend == BackendKind::Cuda && cfg!(target_os = "linux");
    assert_eq!(in_place, backend == BackendKind::Host || is_cuda_on_linux);
    let copies = || site.device.stats().slow_path(SlowPath::CopiedShare);
    // Over one piece of staging, and ending inside a word.
    let data = Vec::from_iter((0..(5 << 20) + 3).map(|at: u32| (at % 251) as u8));

    near.send(&site.queue.shareable().upload(&data)?, Access::Read)?;
    assert!(site.queue.read(&super::next(&far)?.open::<u8>(&site.queue)?).wait()? == data);
    assert_eq!(copies(), if in_place { 0 } else { 2 });

    let before = copies();
    near.send(&site.queue.upload(&data)?, Access::Read)?;
    assert_eq!(copies(), before + 1);
    assert!(site.queue.read(&super::next(&far)?.open::<u8>(&site.queue)?).wait()? == data);
    site.assert_empty();
    Ok(())
}

fn the_bytes_stay_when_the_producer_frees_its_buffer(backend: BackendKind) -> Result<()> {
    let site = Site::on(backend)?;
    let (mut peer, channel) = site.start("hold")?;
    let (queue, buffer) = (site.queue.shareable(), site.queue.shareable().upload(&[1u32, 2, 3])?);
    let share = channel.send(&buffer, Access::Read)?;
    assert_eq!(peer.line(), "holding");
    assert!(matches!(queue.fill(&buffer, 9), Err(Error::Held { by: HoldKind::Share, .. })));
    assert_eq!(queue.read(&buffer).wait()?, [1, 2, 3]);

    buffer.free();
    drop(channel);
    site.device.trim();
    queue.read(&queue.upload(&[9u32; 3])?).wait()?;
    assert!(!share.released().is_ready());
    peer.go_on();
    assert_eq!(peer.line(), "[1, 2, 3]");
    share.released().wait_timeout(PATIENCE)?;
    peer.assert_succeeds();
    site.assert_empty();
    Ok(())
}

fn a_producer_may_end_before_it_is_accepted(backend: BackendKind) -> Result<()> {
    let site = Site::on(backend)?;
    let mut command = site.command("send-and-end");
    // It ends with a buffer lent, which keeps its device open.
    command.env("CUDA_STAND_IN_LEAK_CHECK", "0");
    let mut producer = Peer::start(command);
    assert_eq!(producer.line(), "sent");
    // Long enough for it to end, unless it waits for its memory to be opened.
    thread::sleep(Duration::from_millis(300));
    let channel = site.listener.accept()?;
    producer.assert_succeeds();
    assert_eq!(site.queue.read(&super::next(&channel)?.open::<u32>(&site.queue)?).wait()?, [4, 2]);
    Ok(())
}

fn a_ring_runs_with_no_torn_frame_and_no_growth(backend: BackendKind) -> Result<()> {
    let usual = if backend == BackendKind::Host { "100000" } else { "10000" };
    alone(
        &format!("run-ring {}", std::env::var("TENURE_TEST_FRAMES").unwrap_or(usual.into())),
        backend,
    )
}

pub fn run_ring(backend: BackendKind, frames: u32) -> Result<()> {
    let site = Site::on(backend)?;
    let (mut peer, channel) = site.start("consume-steadily")?;
    let mut settled = None;
    peer::produce(&site.queue, channel, frames, |number| {
        peer::assert_flat(&site.queue, number, &mut settled)
    })?;
    assert_eq!(peer.line(), frames.to_string());
    peer.assert_succeeds();
    assert!(site.device.stats().driver_allocations <= 3, "{:?}", site.device.stats());
    site.assert_empty();
    // One of them may have the last handle to the device, and must close it before the exit.
    super::eventually("the channel's threads end", || super::Holdings::now().channel_threads == 0);
    Ok(())
}

fn a_process_finds_the_device_by_its_identity(backend: BackendKind) -> Result<()> {
    let site = Site::on(backend)?;
    let devices = Device::list(backend).wait()?;
    let is_renumbered = backend == BackendKind::Cuda && devices.len() > 1;
    let mut command = site.command("find");
    if is_renumbered {
        command.env("CUDA_VISIBLE_DEVICES", "1,0");
    }
    let (mut peer, channel) = site.start_command(command)?;
    let buffer = site.queue.shareable().upload(&[4u32, 2])?;
    channel.send(&buffer, Access::Read)?;
    assert_eq!(peer.line(), format!("{} [4, 2]", usize::from(is_renumbered)));
    peer.assert_succeeds();

    if is_renumbered {
        let other = Device::open(&DeviceOptions::new().backend(backend).index(1)).wait()?;
        let (near, far) = site.pair()?;
        near.send(&buffer, Access::Read)?;
        let error = super::next(&far)?.open::<u32>(&other.queue()).unwrap_err();
        let identity = devices[0].identity.as_deref().unwrap();
        assert!(
            matches!(&error, Error::WrongDevice { owner, .. } if owner.contains(identity)),
            "{error}"
        );
    }
    let nobody = Device::open(&DeviceOptions::new().backend(backend).identity("GPU-0")).wait();
    assert!(matches!(nobody, Err(Error::Unavailable { .. })));
    drop(buffer);
    site.assert_empty();
    Ok(())
}

fn any_backend_opens_host_memory(backend: BackendKind) -> Result<()> {
    let site = Site::on(BackendKind::Host)?;
    let mut command = site.command("echo");
    command.env("TENURE_BACKEND", backend.name());
    let (mut peer, channel) = site.start_command(command)?;
    let buffer = site.queue.shareable().upload(&[1u32, 2, 3])?;
    channel.send(&buffer.view(2..)?, Access::Write)?.released().wait_timeout(PATIENCE)?;
    assert_eq!(peer.line(), "u32 [1] [3, 0, 0, 0]");
    assert_eq!(site.queue.read(&buffer).wait()?, [1, 2, 4]);
    drop(channel);
    peer.assert_succeeds();
    Ok(())
}
