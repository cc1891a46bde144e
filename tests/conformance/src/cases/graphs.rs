//! Work that is captured once, and replayed.

use tenure::{Access, BackendKind, DeviceOptions, Ending, Error, Graph, Queue};

use crate::{check::*, kernels::*, rig::Rig};

cases![
    a_capture_runs_nothing_and_each_replay_reads_its_inputs_afresh,
    temporaries_share_memory_and_touch_no_other_buffer,
    a_buffer_that_the_capture_keeps_is_an_output,
    an_arenas_zeros_are_zeros_in_every_replay,
    an_arena_is_reset_before_its_use_and_keeps_what_other_queues_write,
    read_only_buffers_of_any_size_are_captured,
    a_replay_is_ordered_by_its_bytes_on_any_queue,
    a_graph_may_go_while_it_runs_and_keeps_its_buffers_until_then,
    a_replay_can_be_captured,
    a_long_graph_is_replayed_whole,
    what_a_graph_cannot_hold_is_refused_and_the_capture_goes_on,
    a_failed_capture_leaves_the_queue_as_it_was,
    a_replay_names_the_buffer_that_was_freed_donated_reset_or_resized,
    other_queues_and_threads_work_during_a_capture,
];

async fn a_capture_runs_nothing_and_each_replay_reads_its_inputs_afresh(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (mixer, input, total) = (Mixer::new(&device)?, queue.upload(&[1, 2])?, queue.zeros(2)?);
    let graph = queue.capture(|queue| {
        let (zeros, constants) = (queue.zeros(2)?, queue.upload(&[100, 200])?);
        mixer.run(queue, &input, &zeros, 5)?;
        mixer.run(queue, &constants, &zeros, 0)?;
        mixer.run(queue, &zeros, &total, 0).map(drop)
    })?;
    same(&queue.read(&total).await?, &[0, 0])?;
    equal(device.stats().launches_submitted, 0)?;
    queue.replay(&graph)?;
    same(&queue.read(&total).await?, &[118, 221])?;
    queue.write(&input, &[0, 10])?;
    queue.replay(&graph)?.await?;
    same(&queue.read(&total).await?, &[3 * 118 + 115, 3 * 221 + 245])?;
    equal(device.stats().launches_completed, 6)?;
    Ok(queue.replay(&queue.capture(|_| Ok(()))?)?.await?)
}

async fn temporaries_share_memory_and_touch_no_other_buffer(rig: &Rig) -> Check {
    const LEN: u64 = 1 << 12;
    let (device, queue) = rig.open().await?;
    let x = queue.upload(&Vec::from_iter(0..LEN as u32))?;
    let graph = queue.capture(|queue| {
        let mut last = x.clone();
        for _ in 0..20 {
            let next = queue.unspecified(LEN)?;
            queue.copy(&last.view(1..)?, &next.view(..LEN - 1)?)?;
            queue.copy(&last.view(..1)?, &next.view(LEN - 1..)?)?;
            last = next;
        }
        queue.copy(&last, &x).map(drop)
    })?;
    equal(graph.temporary_bytes(), 2 * 4 * LEN)?;
    let bystanders = (0..8).map(|_| queue.upload(&[7u32; LEN as usize]));
    let bystanders = bystanders.collect::<Result<Vec<_>, _>>()?;
    device.trim();
    let allocations = device.stats().allocations;
    queue.replay(&graph).and(queue.replay(&graph))?;
    equal(device.stats().allocations, allocations)?;
    same(&queue.read(&x).await?, &Vec::from_iter((40..LEN as u32).chain(0..40)))?;
    for bystander in &bystanders {
        same(&queue.read(bystander).await?, &[7; LEN as usize])?;
    }
    Ok(())
}

async fn a_buffer_that_the_capture_keeps_is_an_output(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (mixer, input, mut kept) = (Mixer::new(&device)?, queue.upload(&[1, 2])?, Vec::new());
    let graph = queue.capture(|queue| {
        let (output, donated) = (queue.zeros(3)?, queue.zeros::<u32>(2)?);
        mixer.run(queue, &input, &output, 0)?;
        queue.copy(&input, &donated)?;
        kept.extend([output, donated.donate()?, queue.zeros(1)?]);
        Ok(())
    })?;
    equal(graph.temporary_bytes(), 0)?;
    for _ in 0..2 {
        kept.iter().try_for_each(|output| queue.fill(output, 9).map(drop))?;
        queue.replay(&graph)?;
        for (output, expected) in kept.iter().zip([&[1, 2, 0][..], &[1, 2], &[0]]) {
            same(&queue.read(output).await?, expected)?;
        }
    }
    Ok(())
}

async fn an_arenas_zeros_are_zeros_in_every_replay(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (mixer, arena, x) = (Mixer::new(&device)?, queue.arena(1024)?, queue.upload(&[1, 2])?);
    let graph = queue.capture(|queue| {
        let (outer, inner) = (arena.zeros(2)?, queue.arena(1024)?.zeros(2)?);
        mixer.run(queue, &x, &outer, 1)?;
        mixer.run(queue, &outer, &inner, 1)?;
        queue.copy(&inner, &x).map(drop)
    })?;
    (0..3).try_for_each(|_| queue.replay(&graph).map(drop))?;
    same(&queue.read(&x).await?, &[7, 8])
}

async fn a_replay_is_ordered_by_its_bytes_on_any_queue(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (other, mixer, drag) =
        (device.new_queue()?, Mixer::new(&device)?, Drag::new(&queue).await?);
    let (input, total) = (queue.zeros(1)?, queue.zeros(1)?);
    let graph = queue.capture(|queue| {
        let temporary = queue.zeros(1)?;
        mixer.run(queue, &input, &temporary, 0)?;
        mixer.run(queue, &temporary, &total, 0).map(drop)
    })?;
    let mut expected = [0];
    for round in 1..9 {
        drag.start(1)?;
        let [writer, runner] = if round % 3 == 0 { [&queue, &other] } else { [&other, &queue] };
        writer.write(&input, &[round])?;
        runner.replay(&graph)?;
        mix(&[round], &mut expected, 0);
    }
    same(&other.read(&total).await?, &expected)
}

async fn a_graph_may_go_while_it_runs_and_keeps_its_buffers_until_then(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (other, drag, total) = (device.new_queue()?, Drag::new(&queue).await?, queue.zeros(1)?);
    let (mixer, input) = (Mixer::new(&device)?, queue.upload(&[5])?);
    let graph = queue.capture(|queue| mixer.run(queue, &input, &total, 1).map(drop))?;
    drop((mixer, input));
    drag.start(2)?;
    queue.replay(&graph)?;
    drop(graph);
    let _reuser = other.upload(&[99u32])?;
    device.trim();
    same(&other.read(&total).await?, &[6])
}

async fn a_replay_can_be_captured(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (mixer, total) = (Mixer::new(&device)?, queue.zeros(1)?);
    let inner = queue.capture(|queue| mixer.run(queue, &queue.zeros(1)?, &total, 1).map(drop))?;
    let outer = queue.capture(|queue| queue.replay(&inner).and(queue.replay(&inner)).map(drop))?;
    drop(inner);
    queue.replay(&outer).and(queue.replay(&outer))?;
    same(&queue.read(&total).await?, &[40])
}

async fn a_long_graph_is_replayed_whole(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (mixer, x, y) = (Mixer::new(&device)?, queue.zeros(1)?, queue.zeros(1)?);
    let graph = queue.capture(|queue| {
        (0..1500)
            .try_for_each(|salt| mixer.run(queue, &x, &y, salt).and(queue.copy(&y, &x)).map(drop))
    })?;
    queue.write(&y, &[1])?;
    queue.replay(&graph).and(queue.replay(&graph))?;
    let (mut source, mut result) = ([0], [1]);
    for salt in (0..1500).chain(0..1500) {
        mix(&source, &mut result, salt);
        source = result;
    }
    same(&queue.read(&x).await?, &result)
}

async fn what_a_graph_cannot_hold_is_refused_and_the_capture_goes_on(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (_, far) = rig.open_with(DeviceOptions::new().backend(BackendKind::Host)).await?;
    let (mut x, abroad, other) =
        (queue.zeros::<u32>(2)?, far.zeros::<u32>(2)?, device.new_queue()?);
    let (mut refusals, mut reads, mut waits, mut mapping) =
        (Vec::new(), Vec::new(), Vec::new(), None);
    let graph = queue.capture(|queue| {
        let (fence, temporary) = (queue.fill(&x, 3)?, queue.zeros::<u32>(2)?);
        reads.extend([
            queue.read(&x),
            device.queue().read(&x),
            other.read(&temporary),
            far.read(&abroad),
        ]);
        waits.extend([
            fence.into_future(),
            device.idle(),
            x.ready(Access::Read),
            queue.transfer(&temporary, &x),
        ]);
        mapping = Some(queue.map(&x));
        refusals.extend([
            queue.wait_for(&[other.fence()]).map(drop),
            far.fill(&abroad, 1).map(drop),
            other.fill(&temporary, 1).map(drop),
            queue.lease(&x, Access::Read).map(drop),
            queue.grow(&mut x, 3).map(drop),
            queue.timer().map(drop),
            queue.capture(|_| Ok(())).map(drop),
        ]);
        queue.fill(&x.view(1..)?, 4).map(drop)
    })?;
    for read in reads {
        refusals.push(read.await.map(drop));
    }
    for wait in waits {
        refusals.push(wait.await);
    }
    if let Some(mapping) = mapping {
        refusals.push(mapping.await.map(drop));
    }
    for (number, refusal) in refusals.iter().enumerate() {
        ensure!(matches!(refusal, Err(Error::InCapture { .. })), number, refusal);
    }
    refused!(far.replay(&graph), Error::WrongDevice { .. });
    queue.replay(&graph)?;
    same(&queue.read(&x).await?, &[3, 4])
}

async fn a_failed_capture_leaves_the_queue_as_it_was(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let (x, mut kept) = (queue.zeros::<u32>(1)?, Vec::new());
    let failed = queue.capture(|queue| {
        queue.fill(&x, 1)?;
        kept.extend([queue.zeros::<u32>(2)?, queue.upload(&[1, 2])?]);
        queue.copy(&kept[0], &x).map(drop)
    });
    refused!(failed, Error::LengthMismatch { .. });
    same(&queue.read(&x).await?, &[0])?;
    refused!(kept[1].check(), Error::Dead { ending: Ending::FailedCapture, .. });
    queue.fill(&kept[0], 2)?;
    same(&queue.read(&kept[0]).await?, &[2, 2])
}

async fn a_replay_names_the_buffer_that_was_freed_donated_reset_or_resized(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let (mut arena, witness) = (queue.arena(1024)?.labelled("victim"), queue.zeros::<u32>(1)?);
    let graph_of = |queue: &Queue, x: &_| -> tenure::Result<Graph> {
        queue.capture(|queue| queue.fill(&witness, 1).and(queue.fill(x, 1u32)).map(drop))
    };
    for change in 0..5 {
        let mut x = if change == 2 { arena.zeros(4)? } else { queue.zeros(4)?.labelled("victim") };
        let graph = graph_of(&queue, &x)?;
        let line = line!();
        match change {
            0 => x.free(),
            1 => drop(x.donate()?),
            2 => arena.reset()?,
            3 => drop(queue.grow(&mut x, 1 << 20)?),
            _ => drop(queue.truncate(&mut x, 2)?),
        }
        let endings = [Ending::Freed, Ending::Donated, Ending::ArenaReset];
        let error = match endings.get(change) {
            Some(it) => refused!(queue.replay(&graph), Error::Dead { ending, .. } if ending == it),
            None => refused!(queue.replay(&graph), Error::Moved { .. }),
        };
        mentions(&error, &["\"victim\"", &format!("{}:{}", file!(), line + 2 + change as u32)])?;
    }
    same(&queue.read(&witness).await?, &[0])
}

async fn other_queues_and_threads_work_during_a_capture(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (other, x, mut read) = (device.new_queue()?, queue.zeros::<u32>(3)?, None);
    let threads = u32::from(!cfg!(target_family = "wasm"));
    let graph = queue.capture(|queue| {
        queue.fill(&x.view(..1)?, 1)?;
        other.fill(&x.view(1..2)?, 2)?;
        #[cfg(not(target_family = "wasm"))]
        std::thread::scope(|scope| {
            let thread = scope.spawn(|| queue.fill(&x.view(2..)?, 1)?.wait());
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })?;
        read = Some(other.read(&x));
        Ok(())
    })?;
    same(&read.ok_or_else(|| Stop::failed("no read"))?.await?, &[0, 2, threads])?;
    queue.fill(&x, 0)?;
    queue.replay(&graph)?;
    same(&queue.read(&x).await?, &[1, 0, 0])
}

async fn an_arena_is_reset_before_its_use_and_keeps_what_other_queues_write(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (other, mut arena, x) =
        (device.new_queue()?, queue.arena(1024)?, queue.upload(&[1u32, 2])?);
    let (mut theirs, mut late_reset, mut unused) = (Vec::new(), Ok(()), None);
    let graph = queue.capture(|queue| {
        arena.reset()?;
        unused.insert(queue.arena(256)?).reset()?;
        other.write(theirs.push_mut(arena.zeros(2)?), &[8u32, 9])?;
        queue.copy(&arena.zeros(2)?, &x)?;
        late_reset = arena.reset();
        Ok(())
    })?;
    refused!(late_reset, Error::InCapture { .. });
    queue.replay(&graph)?;
    same(&queue.read(&x).await?, &[0, 0])?;
    same(&queue.read(&theirs[0]).await?, &[8, 9])
}

async fn read_only_buffers_of_any_size_are_captured(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (mixer, odd, x) =
        (Mixer::new(&device)?, queue.upload(&[1u8, 0, 0, 0, 5])?.read_only(), queue.zeros(2)?);
    let inner = queue.capture(|queue| {
        queue.copy(&x.read_only(), &queue.zeros::<u32>(2)?)?;
        queue.launch(&mixer.0).bind(&odd).bind(&x).value(0u32).workgroups([1; 3]).submit().map(drop)
    })?;
    queue.replay(&queue.capture(|queue| queue.replay(&inner).map(drop))?)?;
    same(&queue.read(&x).await?, &[1, 5])
}
