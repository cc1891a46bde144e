//! Dropping things, in any order and with work in flight.

use std::any::Any;

use tenure::Device;

use crate::{check::*, kernels::*, rig::Rig};

cases![
    everything_may_be_dropped_in_any_order_with_work_in_flight,
    a_buffer_alone_keeps_its_device_open,
    a_fence_outlives_its_device,
    dropping_and_freeing_never_wait,
];

async fn everything_may_be_dropped_in_any_order_with_work_in_flight(rig: &Rig) -> Check {
    let mut random = fastrand::Rng::with_seed(0);
    for last in 0..7 {
        rig.note_progress();
        let device = Device::open(&rig.options()).await?;
        let (queue, other, mixer) = (device.queue(), device.new_queue()?, Mixer::new(&device)?);
        let (source, result) = (queue.upload(&[1u32, 2])?, other.zeros::<u32>(2)?);
        mixer.run(&queue, &source, &result, 10)?;
        let (read, abandoned) = (other.read(&result), queue.read(&source));
        let unflushed = mixer.run(&other, &result, &source, 0)?;

        let mut things: Vec<Box<dyn Any>> = vec![
            Box::new(device),
            Box::new(queue),
            Box::new(other),
            Box::new(mixer),
            Box::new(source),
            Box::new(result),
            Box::new(abandoned),
        ];
        things.swap(last, 6);
        random.shuffle(&mut things[..6]);
        // A read holds the device too, so only without it is one of the others the last.
        let read = (last == 6).then_some(read);
        drop(things);
        if let Some(read) = read {
            same(&read.await?, &[11, 12])?;
        }
        unflushed.await?;
    }
    Ok(())
}

async fn a_buffer_alone_keeps_its_device_open(rig: &Rig) -> Check {
    let buffer = Device::open(&rig.options()).await?.queue().upload(b"still here")?;
    same(&buffer.device().queue().read(&buffer).await?, b"still here")
}

async fn a_fence_outlives_its_device(rig: &Rig) -> Check {
    let drag = Drag::new(&Device::open(&rig.options()).await?.queue()).await?;
    let fence = drag.start(2)?;
    drop(drag);
    let (_, queue) = rig.open().await?;
    fence.await?;
    Drag::new(&queue).await?.start(2)?;
    ensure!(fence.is_reached()?);
    Ok(queue.wait_for(&[fence])?.await?)
}

async fn dropping_and_freeing_never_wait(rig: &Rig) -> Check {
    for form in super::pool::FORMS {
        let (device, queue) = rig.open_with(rig.options().pool(form)).await?;
        let drag = Drag::new(&queue).await?;
        drag.until_caught(async |fence| {
            let (dropped, freed) = (queue.upload(&[1u32; 64])?, queue.zeros::<u32>(MIB)?);
            queue.copy(&dropped, &freed.view(..64)?)?;
            drop((dropped, queue.read(&freed.view(..1)?), device.new_queue()?));
            freed.free();
            device.trim();
            let pending = device.stats().pending_bytes;
            let caught = !fence.is_reached()?;
            ensure!(!caught || pending >= 4 * MIB, pending);
            Ok(caught)
        })
        .await?;
    }
    Ok(())
}
