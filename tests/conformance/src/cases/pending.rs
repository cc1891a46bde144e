//! Results that take time.

use std::task::{Context, Waker};

use tenure::SlowPath;

use crate::{check::*, kernels::*, rig::Rig};

cases![
    a_read_is_not_ready_before_its_work,
    reads_keep_their_moment_in_whatever_order_they_are_collected,
    a_read_dropped_half_way_leaves_the_buffer_usable,
    a_large_read_is_not_changed_by_later_work,
    a_large_read_outlives_its_buffer,
    uncollected_reads_do_not_starve_a_later_one,
    idle_waits_for_every_queue,
];

/// More than a queue stages at once.
const LARGE: u64 = 5 * PIECE + 1;

async fn a_read_is_not_ready_before_its_work(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let (drag, buffer) = (Drag::new(&queue).await?, queue.upload(&[1u32, 2])?);
    drag.until_caught(async |fence| {
        let mut read = queue.read(&buffer);
        let ready = read.is_ready();
        ensure!(!ready || fence.is_reached()?);
        // The task that it wakes must be the one that polled it last.
        let polled = std::pin::Pin::new(&mut read).poll(&mut Context::from_waker(Waker::noop()));
        let words = match polled {
            std::task::Poll::Ready(words) => words?,
            std::task::Poll::Pending => read.await?,
        };
        same(&words, &[1, 2])?;
        Ok(!ready)
    })
    .await
}

async fn reads_keep_their_moment_in_whatever_order_they_are_collected(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let (buffer, mut reads) = (queue.zeros::<u32>(3)?, Vec::new());
    for round in 0..40 {
        queue.write(&buffer, &[round; 3])?;
        reads.push((round, queue.read(&buffer)));
    }
    buffer.free();
    fastrand::Rng::with_seed(0).shuffle(&mut reads);
    for (round, read) in reads {
        same(&read.await?, &[round; 3])?;
    }
    Ok(())
}

async fn a_read_dropped_half_way_leaves_the_buffer_usable(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let drag = Drag::new(&queue).await?;
    for size in [5, LARGE] {
        let buffer = queue.upload(&noise(size, 0))?;
        drag.start(1)?;
        drop(queue.read(&buffer));
        drop(queue.read_into(&buffer, &mut vec![0; size as usize]));
        let mut begun = queue.read(&buffer);
        device.idle().await?;
        begun.is_ready();
        drop(begun);
        queue.write(&buffer, &noise(size, 1))?;
        same(&queue.read(&buffer).await?, &noise(size, 1))?;
    }
    equal(device.stats().slow_path(SlowPath::OvertakenRead), 0)
}

async fn a_large_read_is_not_changed_by_later_work(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (mixer, other, data) = (Mixer::new(&device)?, device.new_queue()?, noise(LARGE, 2));
    let source = queue.upload(&[1u32])?;
    for (round, verb) in (1..).zip(["write", "fill", "copy", "launch"]) {
        let buffer = queue.upload(&data)?;
        let (read, last) = (queue.read(&buffer), buffer.view(LARGE - 5..LARGE - 1)?.cast::<u32>()?);
        match verb {
            "write" => other.write(&last, &[0])?,
            "fill" => queue.fill(&buffer, 0)?,
            "copy" => other.copy(&source, &last)?,
            _ => mixer.run(&other, &source, &last, 0)?,
        }
        .await?;
        same(&read.await?, &data).map_err(|stop| stop.during(verb))?;
        equal(device.stats().slow_path(SlowPath::OvertakenRead), round)?;
    }
    Ok(())
}

async fn a_large_read_outlives_its_buffer(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let data = noise(LARGE, 3);
    for freed in [true, false] {
        let buffer = queue.upload(&data)?;
        let read = queue.read(&buffer);
        if freed {
            buffer.free()
        } else {
            drop(buffer)
        }
        queue.fill(&queue.unspecified::<u8>(LARGE)?, 0)?.await?;
        same(&read.await?, &data)?;
    }
    Ok(())
}

async fn uncollected_reads_do_not_starve_a_later_one(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let data = noise(LARGE, 4);
    let (large, small) = (queue.upload(&data)?, queue.upload(&[1u8, 2])?);
    let [first, second] = [queue.read(&large), queue.read(&large)];
    let unstaged = queue.read(&small);
    queue.fill(&small, 3)?;
    same(&queue.read(&small).await?, &[3, 3])?;
    same(&unstaged.await?, &[1, 2])?;
    same(&second.await?, &data)?;
    same(&first.await?, &data)
}

async fn idle_waits_for_every_queue(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    ensure!(device.idle().is_ready() && queue.fence().is_reached()?);
    let drag = Drag::new(&queue).await?;
    let fences = [drag.start(1)?, drag.on(&device.new_queue()?)?.start(3)?];
    let unflushed = queue.fill(&queue.zeros::<u32>(1)?, 0)?;
    device.idle().await?;
    ensure!(fences[0].is_reached()? && fences[1].is_reached()? && unflushed.is_reached()?);
    Ok(())
}
