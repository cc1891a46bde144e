//! A device that is lost.

use tenure::{Access, Error, KernelSource, Result};

use crate::{check::*, kernels::*, loss::lose, rig::Rig};

cases![
    loss_fails_every_pending_wait_and_later_call_with_the_first_cause,
    work_after_the_loss_is_never_reported_done,
    a_new_device_works_after_a_loss,
];

async fn loss_fails_every_pending_wait_and_later_call_with_the_first_cause(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (drag, mixer, other) =
        (Drag::new(&queue).await?, Mixer::new(&device)?, device.new_queue()?);
    let (buffer, source) = (queue.zeros::<u32>(3 * MIB)?, queue.upload(&[1u32])?);
    let word = buffer.view(..1)?;
    drag.start(4)?;
    let fence = mixer.run(&queue, &source, &word, 0)?;
    let (small, large) = (other.read(&word), other.read(&buffer));
    let (idle, ready) = (device.idle(), buffer.ready(Access::Write));
    let cause = lose(&device)?;

    // A backend may hear of it only as the work in flight ends.
    let first = refused!(large.await, Error::DeviceLost { .. });
    mentions(&first, &[cause, &device.info().name])?;
    lose(&device)?;
    let attempts: [Result<()>; _] = [
        small.await.map(drop),
        idle.await,
        ready.await,
        fence.await,
        fence.is_reached().map(drop),
        device.check(),
        device.idle().await,
        device.new_queue().map(drop),
        device.kernel(KernelSource::wgsl(MIX)).map(drop),
        buffer.check(),
        buffer.ready(Access::Read).await,
        queue.zeros::<u8>(0).map(drop),
        queue.upload(&[1u8]).map(drop),
        queue.write(&word, &[1]).map(drop),
        queue.fill(&word, 1).map(drop),
        queue.copy(&source, &word).map(drop),
        queue.read(&word).await.map(drop),
        queue.wait_for(&[fence]).map(drop),
        queue.flush(),
        mixer.run(&queue, &source, &word, 0).map(drop),
    ];
    for attempt in attempts {
        equal(refused!(attempt, Error::DeviceLost { .. }).to_string(), first.to_string())?;
    }
    buffer.free();
    Ok(())
}

async fn work_after_the_loss_is_never_reported_done(rig: &Rig) -> Check {
    for verb in ["fill", "launch", "write", "read", "allocate", "compile"] {
        let (device, queue) = rig.open().await?;
        let (source, result) = (queue.zeros::<u32>(1)?, queue.zeros::<u32>(1)?);
        let mixer = Mixer::new(&device)?;
        let cause = lose(&device)?;
        let outcome = async {
            match verb {
                "fill" => queue.fill(&result, 0)?.await,
                "launch" => mixer.run(&queue, &source, &result, 0)?.await,
                "write" => queue.write(&result, &[1])?.await,
                "read" => queue.read(&result).await.map(drop),
                "allocate" => queue.fill(&queue.zeros::<u32>(MIB)?, 1)?.await,
                _ => Mixer::new(&device)?.run(&queue, &source, &result, 0)?.await,
            }
        };
        let checked = async {
            mentions(&refused!(outcome.await, Error::DeviceLost { .. }), &[cause])?;
            equal(device.stats().launches_completed, 0)
        };
        checked.await.map_err(|stop| stop.during(verb))?;
    }
    Ok(())
}

async fn a_new_device_works_after_a_loss(rig: &Rig) -> Check {
    let ((lost, lost_queue), (_, bystander)) = (rig.open().await?, rig.open().await?);
    let (doomed, kept) = (lost_queue.upload(&[1u8])?, bystander.upload(&[2u8])?);
    lose(&lost)?;
    refused!(lost_queue.read(&doomed).await, Error::DeviceLost { .. });
    refused!(bystander.wait_for(&[lost_queue.fence()]), Error::DeviceLost { .. });
    let (_, queue) = rig.open().await?;
    same(&queue.read(&queue.upload(&[3u8])?).await?, &[3])?;
    same(&bystander.read(&kept).await?, &[2])
}
