//! Work is ordered by the bytes that it touches. A [`Drag`] holds back the work that must come first.

use tenure::{Access, Pooling};

use crate::{check::*, kernels::*, rig::Rig};

cases![
    each_launch_sees_the_write_before_it,
    a_reader_waits_for_a_writer_on_another_queue,
    a_writer_waits_for_a_writer_on_another_queue,
    a_writer_waits_for_readers_on_every_queue,
    a_buffer_freed_while_other_queues_read_it_is_not_handed_out_early,
    many_small_writes_are_each_waited_for,
    only_a_real_hazard_makes_a_queue_wait,
    a_queue_waits_for_a_list_of_fences,
    readiness_depends_on_the_access,
    a_single_stream_runs_all_queues_in_order,
    a_hundred_queues_pass_a_buffer_along,
];

async fn each_launch_sees_the_write_before_it(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (mixer, mut expected) = (Mixer::new(&device)?, [0; 3]);
    let (source, result) = (queue.zeros::<u32>(3)?, queue.zeros::<u32>(3)?);
    for round in 0..20 {
        let data = [round, round * round, !round];
        queue.write(&source, &data)?;
        mixer.run(&queue, &source, &result, round)?;
        mix(&data, &mut expected, round);
    }
    same(&queue.read(&result).await?, &expected)
}

async fn a_reader_waits_for_a_writer_on_another_queue(rig: &Rig) -> Check {
    let (device, slow) = rig.open().await?;
    let (drag, mixer, quick) = (Drag::new(&slow).await?, Mixer::new(&device)?, device.new_queue()?);
    let (buffer, out) = (slow.zeros::<u32>(4)?, quick.zeros::<u32>(4)?);
    drag.start(2)?;
    slow.write(&buffer, &[1; 4])?;
    same(&quick.read(&buffer.view(3..)?).await?, &[1])?;
    drag.start(2)?;
    slow.fill(&buffer.view(1..)?, 2)?;
    quick.copy(&buffer, &out)?;
    same(&quick.read(&out).await?, &[1, 2, 2, 2])?;
    drag.start(2)?;
    mixer.run(&slow, &out, &buffer, 0)?;
    mixer.run(&quick, &buffer, &out, 0)?;
    same(&quick.read(&out).await?, &[7, 14, 14, 14])
}

async fn a_writer_waits_for_a_writer_on_another_queue(rig: &Rig) -> Check {
    let (device, slow) = rig.open().await?;
    let (drag, quick) = (Drag::new(&slow).await?, device.new_queue()?);
    let buffer = slow.upload(&[0u32; 4])?;
    drag.start(2)?;
    slow.fill(&buffer.view(..3)?, 1)?;
    quick.write(&buffer.view(2..)?, &[2, 2])?;
    device.idle().await?;
    same(&slow.read(&buffer).await?, &[1, 1, 2, 2])
}

async fn a_writer_waits_for_readers_on_every_queue(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let readers = [device.new_queue()?, device.new_queue()?];
    let drag = Drag::new(&queue).await?;
    for slowest in &readers {
        let (buffer, copy) = (queue.upload(&[1u32; 2])?, queue.upload(&[0u32; 2])?);
        drag.on(slowest)?.start(2)?;
        readers[0].copy(&buffer, &copy)?;
        let read = readers[1].read(&buffer);
        queue.fill(&buffer, 2)?.await?;
        same(&read.await?, &[1; 2])?;
        same(&queue.read(&copy).await?, &[1; 2])?;
    }
    Ok(())
}

async fn a_buffer_freed_while_other_queues_read_it_is_not_handed_out_early(rig: &Rig) -> Check {
    // The budget leaves no room for the heir but the freed buffer's.
    let tight = rig.options().budget(8 * MIB);
    let whole = tight.clone().pool(Pooling::WholeBuffers);
    for options in [rig.options(), tight.clone().pool(Pooling::Off), tight, whole] {
        let (device, queue) = rig.open_with(options).await?;
        let drag = Drag::new(&queue).await?;
        for count in [1, 2] {
            let buffer = queue.unspecified::<u32>(MIB)?;
            queue.fill(&buffer.view(..4)?, 1)?.await?;
            let mut reads = Vec::new();
            for launches in [3, 1].into_iter().take(count) {
                let reader = device.new_queue()?;
                drag.on(&reader)?.start(launches)?;
                reads.push(reader.read(&buffer.view(..4)?));
            }
            buffer.free();
            queue.fill(&queue.unspecified::<u32>(MIB)?.view(..4)?, 2)?.await?;
            for read in reads {
                same(&read.await?, &[1; 4])?;
            }
        }
    }
    Ok(())
}

async fn many_small_writes_are_each_waited_for(rig: &Rig) -> Check {
    let (device, slow) = rig.open().await?;
    let (drag, quick) = (Drag::new(&slow).await?, device.new_queue()?);
    let buffer = slow.upload(&[0u32; 200])?;
    for probe in [0, 50, 99] {
        drag.start(2)?;
        for at in 0..100 {
            slow.write(&buffer.view(2 * at..=2 * at)?, &[(probe + at + 1) as u32])?;
        }
        let probed = quick.read(&buffer.view(2 * probe..=2 * probe)?).await?;
        same(&probed, &[2 * probe as u32 + 1])?;
    }
    Ok(())
}

async fn only_a_real_hazard_makes_a_queue_wait(rig: &Rig) -> Check {
    let (device, slow) = rig.open().await?;
    needs(device.info().capabilities.concurrent_queues, "its queues share one timeline")?;
    let (drag, quick) = (Drag::new(&slow).await?, device.new_queue()?);
    let (shared, halves) = (slow.upload(&[1u32; 2])?, slow.upload(&[0u32; 4])?);
    let (low, high) = (halves.view(..2)?, halves.view(2..)?);
    device.idle().await?;
    drag.until_caught(async |fence| {
        let waits = device.stats().queue_waits;
        slow.copy(&shared, &low)?;
        quick.copy(&shared, &high)?;
        equal(device.stats().queue_waits, waits)?;
        quick.fill(&low, 2)?;
        quick.fill(&shared, 1)?;
        let caught = !fence.is_reached()?;
        ensure!(!caught || device.stats().queue_waits == waits + 1, device.stats());
        device.idle().await?;
        Ok(caught)
    })
    .await
}

async fn a_queue_waits_for_a_list_of_fences(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let first = Drag::new(&device.new_queue()?).await?;
    let second = first.on(&device.new_queue()?)?;
    let is_seen_in_order = async |one, other| -> Check<bool> {
        let fences = [first.start(one)?, second.start(other)?, queue.fence()];
        queue.wait_for(&fences)?;
        // A backend may begin to watch a fence only when it is first asked about.
        fences.iter().try_for_each(|fence| fence.is_reached().map(drop))?;
        queue.fill(&queue.zeros::<u32>(1)?, 1)?.await?;
        ensure!(fences[2].is_reached()?);
        let submitted = device.stats();
        let in_order = fences[0].is_reached()? && fences[1].is_reached()?;
        device.idle().await?;
        equal(device.stats().launches_completed, submitted.launches_submitted)?;
        Ok(in_order)
    };
    for (one, other) in [(3, 1), (1, 3)] {
        // A backend may learn of each queue's progress on its own, and so late. A missing wait
        // shows every time.
        let mut attempts = 0;
        while !is_seen_in_order(one, other).await? {
            attempts += 1;
            ensure!(attempts < 40, one, other);
        }
    }
    Ok(())
}

async fn readiness_depends_on_the_access(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let drag = Drag::new(&queue).await?;
    let (source, target) = (queue.upload(&[1u32; 2])?, queue.upload(&[0u32; 4])?);
    let (written, untouched) = (target.view(..2)?, target.view(2..)?);
    queue.fence().await?;
    drag.until_caught(async |_| {
        let copied = queue.copy(&source, &written)?;
        ensure!(source.ready(Access::Read).is_ready() && untouched.ready(Access::Write).is_ready());
        let mut waits = [source.ready(Access::Write), target.ready(Access::Read)];
        let early = waits.iter_mut().any(|wait| wait.is_ready());
        let caught = !copied.is_reached()?;
        ensure!(!(early && caught));
        for wait in waits {
            wait.await?;
            ensure!(copied.is_reached()?);
        }
        Ok(caught)
    })
    .await
}

async fn a_single_stream_runs_all_queues_in_order(rig: &Rig) -> Check {
    let (device, queue) = rig.open_with(rig.options().single_stream(true)).await?;
    ensure!(!device.info().capabilities.concurrent_queues);
    let (drag, other) = (Drag::new(&queue).await?, device.new_queue()?);
    let (earlier, buffer) = (drag.start(2)?, other.zeros::<u32>(1)?);
    other.fill(&buffer, 1)?.await?;
    ensure!(earlier.is_reached()?);
    drag.start(1)?;
    queue.fill(&buffer, 2)?;
    same(&other.read(&buffer).await?, &[2])?;
    equal(device.stats().queue_waits, 0)
}

async fn a_hundred_queues_pass_a_buffer_along(rig: &Rig) -> Check {
    let (device, first) = rig.open().await?;
    let queues = (0..100).map(|_| device.new_queue()).collect::<Result<Vec<_>, _>>()?;
    let (mixer, mut expected) = (Mixer::new(&device)?, [0]);
    let (source, result) = (first.upload(&[1u32])?, first.zeros(1)?);
    for (salt, queue) in (0..).zip(&queues) {
        mixer.run(queue, &source, &result, salt)?;
        mix(&[1], &mut expected, salt);
    }
    drop(queues);
    same(&first.read(&result).await?, &expected)
}
