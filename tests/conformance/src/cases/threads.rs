//! Threads and blocking calls.

use std::{
    sync::{Arc, Barrier},
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tenure::{Device, Error, Pooling};

use crate::{check::*, kernels::*, loss::lose, rig::Rig};

cases![
    a_read_completes_with_nobody_polling,
    a_timeout_is_never_reported_as_completion,
    a_result_is_given_once,
    while_one_thread_waits_others_allocate_and_submit,
    every_waiting_thread_is_woken,
    threads_share_a_queue_and_a_buffer,
    threads_pass_one_buffer_between_their_queues,
    anything_may_be_dropped_on_any_thread,
    memory_freed_on_one_thread_serves_another,
    a_budget_holds_under_many_threads,
    a_buffer_freed_under_other_threads_is_dead_or_whole,
    loss_wakes_every_blocked_thread,
    a_slow_release_callback_ends_before_its_fence_is_reached,
];

/// Runs `work` on `count` threads that start together.
fn on_threads(count: u32, work: impl Fn(u32) -> Check + Sync) -> Check {
    let (start, work) = (&Barrier::new(count as usize), &work);
    thread::scope(|scope| {
        let threads = Vec::from_iter((0..count).map(|number| {
            scope.spawn(move || {
                start.wait();
                work(number)
            })
        }));
        let ends = threads.into_iter().map(|thread| thread.join());
        let ends = Vec::from_iter(ends.map(|end| end.map_err(|panic| Stop::panicked(&*panic))?));
        ends.into_iter().collect()
    })
}

async fn a_read_completes_with_nobody_polling(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let result = queue.zeros::<u32>(1)?;
    Mixer::new(&device)?.run(&queue, &queue.upload(&[4])?, &result, 3)?;
    let read = queue.read(&result);
    // Statistics start nothing and poll nothing.
    let start = Instant::now();
    while device.stats().launches_completed == 0 {
        ensure!(start.elapsed() < Duration::from_secs(60));
        thread::sleep(Duration::from_millis(1));
    }
    same(&read.wait()?, &[7])
}

async fn a_timeout_is_never_reported_as_completion(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (drag, buffer) = (Drag::new(&queue).await?, queue.upload(&[5u32])?);
    for timeout in [Duration::ZERO, Duration::from_millis(1)] {
        drag.until_caught(async |fence| {
            let (mut read, mut idle) = (queue.read(&buffer), device.idle());
            let mut timeouts = 0;
            for wait in 0..3 {
                let start = Instant::now();
                let outcome = match wait {
                    0 => fence.wait_timeout(timeout),
                    1 => idle.wait_timeout(timeout),
                    _ => read.wait_timeout(timeout).map(drop),
                };
                if let Err(Error::Timeout { waited, .. }) = outcome {
                    ensure!(waited == timeout && start.elapsed() >= timeout, waited);
                    timeouts += 1;
                } else {
                    outcome?;
                    let stats = device.stats();
                    equal(stats.launches_completed, stats.launches_submitted)?;
                }
            }
            if timeouts == 3 {
                same(&read.wait_timeout(Duration::MAX)?, &[5])?;
                fence.wait_timeout(Duration::ZERO)?;
            }
            Ok(timeouts == 3)
        })
        .await?;
    }
    Ok(())
}

async fn a_result_is_given_once(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let mut read = queue.read(&queue.upload(&[1u8])?);
    same(&read.wait_timeout(Duration::from_secs(60))?, &[1])?;
    refused!(read.wait_timeout(Duration::ZERO), Error::Taken);
    refused!(read.await, Error::Taken);
    Ok(())
}

async fn while_one_thread_waits_others_allocate_and_submit(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (drag, mixer, other) =
        (Drag::new(&queue).await?, Mixer::new(&device)?, device.new_queue()?);
    // lavapipe takes a batch only when the one before it has run, so there a flush would wait.
    let flushes = !(device.info().software && device.info().backend == tenure::BackendKind::Wgpu);
    drag.until_caught(async |fence| {
        let waits = device.stats().host_waits;
        let waiter = thread::spawn(move || fence.wait());
        while device.stats().host_waits == waits && !waiter.is_finished() {
            thread::yield_now();
        }
        drop(other.unspecified::<u8>(5 * MIB)?);
        device.trim();
        for queue in [&queue, &other] {
            mixer.run(queue, &queue.upload(&[1])?, &queue.zeros(1)?, 0)?;
            if flushes {
                queue.flush()?;
            }
        }
        let caught = !fence.is_reached()?;
        waiter.join().map_err(|panic| Stop::panicked(&*panic))??;
        Ok(caught)
    })
    .await
}

async fn every_waiting_thread_is_woken(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    on_threads(4, |number| {
        let buffer = queue.zeros::<u32>(1)?;
        for round in 0..100 {
            let fence = queue.write(&buffer, &[round])?;
            match (number + round) % 3 {
                0 => fence.wait()?,
                1 => pollster::block_on(fence.into_future())?,
                _ => same(&queue.read(&buffer).wait()?, &[round])?,
            }
        }
        Ok(())
    })
}

async fn threads_share_a_queue_and_a_buffer(rig: &Rig) -> Check {
    // Odd, so that neighbours share a word; large, so that threads compete for staging.
    const PART: u64 = MIB + 1;
    let (_, queue) = rig.open().await?;
    let buffer = queue.zeros::<u8>(4 * PART)?;
    on_threads(4, |number| {
        let part = buffer.view(u64::from(number) * PART..)?.view(..PART)?;
        for round in 0..6 {
            let data = noise(PART, u64::from(number * 100 + round));
            queue.write(&part, &data)?;
            same(&queue.read(&part).wait()?, &data)?;
        }
        Ok(())
    })?;
    let last = (0..4).flat_map(|number| noise(PART, number * 100 + 5));
    same(&queue.read(&buffer).await?, &Vec::from_iter(last))
}

async fn threads_pass_one_buffer_between_their_queues(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let declarations = "@group(0) @binding(0) var<storage, read_write> a: u32;
        @group(0) @binding(1) var<storage, read_write> b: u32;";
    let kernel = single(&device, declarations, "a += 1; b += 1;")?;
    let counts = [queue.zeros::<u32>(1)?, queue.zeros::<u32>(1)?];
    on_threads(4, |number| {
        // Opposite orders, which deadlock if buffers are locked as they are given.
        let (queue, [a, b]) =
            (device.new_queue()?, [0, 1].map(|at| &counts[(number as usize + at) % 2]));
        for _ in 0..100 {
            queue.launch(&kernel).bind(a).bind(b).workgroups([1; 3]).submit()?;
        }
        Ok(())
    })?;
    same(&[queue.read(&counts[0]).await?, queue.read(&counts[1]).await?].concat(), &[400, 400])
}

async fn anything_may_be_dropped_on_any_thread(rig: &Rig) -> Check {
    let device = Device::open(&rig.options()).await?;
    let (queue, mixer) = (device.new_queue()?, Mixer::new(&device)?);
    let (source, result) = (queue.upload(&[1u32])?, queue.zeros::<u32>(1)?);
    let (read, fence) = (queue.read(&source), mixer.run(&queue, &source, &result, 0)?);
    let things: Vec<Box<dyn Send>> = vec![
        Box::new(device),
        Box::new(queue),
        Box::new(mixer),
        Box::new(source),
        Box::new(result),
        Box::new(read),
    ];
    let things = Mutex::new(things);
    on_threads(6, |_| {
        let thing = things.lock().pop();
        drop(thing);
        Ok(())
    })?;
    Ok(fence.wait()?)
}

async fn memory_freed_on_one_thread_serves_another(rig: &Rig) -> Check {
    let (device, queue) = rig.open_with(rig.options().pool(Pooling::Auto)).await?;
    for _ in 0..5 {
        let made = Mutex::new(None);
        on_threads(1, |_| {
            *made.lock() = Some(queue.zeros::<u8>(3 * MIB)?);
            Ok(())
        })?;
        on_threads(1, |_| {
            *made.lock() = None;
            Ok(())
        })?;
    }
    equal(device.stats().driver_allocations, 1)
}

async fn a_budget_holds_under_many_threads(rig: &Rig) -> Check {
    for form in super::pool::FORMS {
        let (device, _) = rig.open_with(rig.options().pool(form).budget(48 * MIB)).await?;
        let cache = Arc::new(Mutex::new(Vec::new()));
        let _hook = device.on_pressure({
            let cache = cache.clone();
            move |_| drop(cache.lock().pop())
        });
        // The threads hold a quarter of the budget at most, and the cache all the rest.
        on_threads(6, |number| {
            let (queue, mut random) =
                (device.new_queue()?, fastrand::Rng::with_seed(number.into()));
            for round in 0..40 {
                let buffer = queue.unspecified::<u32>(random.u64(1..MIB / 2))?;
                let last = buffer.view(buffer.len() - 1..)?;
                queue.write(&last, &[number << 16 | round])?;
                let read = queue.read(&last);
                drop(last);
                cache.lock().push(buffer);
                same(&read.wait()?, &[number << 16 | round])?;
            }
            Ok(())
        })
        .map_err(|stop| stop.during(format!("{form:?}")))?;
        ensure!(device.stats().peak_reserved_bytes <= 48 * MIB, form, device.stats());
    }
    Ok(())
}

async fn a_buffer_freed_under_other_threads_is_dead_or_whole(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let queues = [queue.clone(), device.new_queue()?, device.new_queue()?];
    for _ in 0..30 {
        let buffer = queue.upload(&[1u32; 16])?;
        on_threads(3, |number| {
            let queue = &queues[number as usize];
            if number == 0 {
                thread::yield_now();
                buffer.clone().free();
                return same(&queue.read(&queue.upload(&[2u32; 16])?).wait()?, &[2; 16]);
            }
            loop {
                match queue.write(&buffer, &[1; 16]).and_then(|_| queue.read(&buffer).wait()) {
                    Err(Error::Dead { .. }) => return Ok(()),
                    words => same(&words?, &[1; 16])?,
                }
            }
        })?;
    }
    Ok(())
}

async fn loss_wakes_every_blocked_thread(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (drag, buffer) = (Drag::new(&queue).await?, queue.zeros::<u8>(PIECE)?);
    let (data, stop) = (noise(PIECE, 0), Mutex::new(None));
    on_threads(4, |number| {
        if number == 0 {
            let start = Instant::now();
            while device.stats().host_waits < 6 && start.elapsed() < Duration::from_secs(5) {
                thread::yield_now();
            }
            *stop.lock() = lose(&device).err();
            return Ok(());
        }
        while stop.lock().is_none() {
            let outcome = match number {
                1 => drag.start(2).and_then(|fence| fence.wait()),
                2 => queue.read(&buffer).wait().map(drop),
                _ => queue.write(&buffer, &data).map(drop),
            };
            if outcome.is_err() {
                refused!(outcome, Error::DeviceLost { .. });
                break;
            }
        }
        Ok(())
    })?;
    stop.into_inner().map_or(Ok(()), Err)
}

async fn a_slow_release_callback_ends_before_its_fence_is_reached(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (follower, drag) = (device.new_queue()?, Drag::new(&queue).await?);
    let (buffer, has_run) = (queue.zeros::<u32>(1)?, Arc::new(Mutex::new(false)));
    let told = has_run.clone();
    buffer.on_release(move || {
        thread::sleep(Duration::from_millis(30));
        *told.lock() = true;
    })?;
    drag.start(2)?;
    let fence = queue.fill(&buffer, 1)?;
    // That queue's thread may learn of the fence too.
    follower.wait_for(&[fence])?.is_reached()?;
    drop(buffer);
    fence.wait()?;
    equal(*has_run.lock(), true)
}
