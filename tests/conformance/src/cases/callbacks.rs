//! Wakers, callbacks and destructors may call back, may panic, and may form chains.

use std::{
    io::{self, Write},
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::SeqCst},
        mpsc,
    },
    time::Duration,
};

use parking_lot::Mutex;
use tenure::{Device, Error, Queue, Result};

use crate::{check::*, hostile::*, kernels::*, loss::lose, rig::Rig};

cases![
    a_waker_may_own_its_future_wait_for_later_work_and_panic,
    a_waker_may_call_back_when_the_device_is_lost,
    a_release_callback_may_wait_for_later_work_on_any_queue_and_panic,
    a_release_callback_may_close_the_device,
    a_release_callback_holds_up_only_the_fences_that_follow_its_work,
    a_chain_of_release_callbacks_may_have_any_length,
    a_chain_of_abandoned_tasks_may_have_any_length,
    a_pressure_callback_may_panic,
    the_output_of_a_trace_may_call_back_however_far_behind_it_is,
];

pub(super) const PATIENCE: Duration = Duration::from_secs(60);

/// Takes every kind of lock, and waits in every way: for staging, for a read and for all queues.
pub(super) fn use_everything(queue: &Queue) -> Result<bool> {
    let data = vec![7u8; 5 * PIECE as usize];
    let buffer = queue.upload(&data)?;
    let is_right = queue.read(&buffer).wait()? == data;
    queue.fill(&buffer.view(..4)?, 1)?.wait_timeout(PATIENCE)?;
    queue.device().trim();
    queue.device().idle().wait().map(|()| is_right)
}

/// A callback that [uses everything](use_everything) and then panics, and the way to its verdict.
pub(super) fn hostile(
    queue: &Queue,
) -> (impl FnOnce() + Send + use<>, impl FnOnce() -> Check + use<>) {
    let (queue, (tell, told)) = (queue.clone(), mpsc::channel());
    let callback = move || {
        drop(tell.send(use_everything(&queue)));
        panic_quietly();
    };
    (callback, move || equal(told.recv_timeout(PATIENCE).map_err(Stop::failed)??, true))
}

async fn a_waker_may_own_its_future_wait_for_later_work_and_panic(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let drag = Drag::new(&queue).await?;
    // Twice, since the first must leave wakers working.
    for _ in 0..2 {
        drag.until_caught(async |fence| {
            let (callback, verdict) = hostile(&queue);
            if abandon(fence.into_future(), callback) {
                verdict().map(|()| true)
            } else {
                Ok(false)
            }
        })
        .await?;
    }
    Ok(())
}

async fn a_waker_may_call_back_when_the_device_is_lost(rig: &Rig) -> Check {
    let (tell, told) = mpsc::channel();
    for launches in [8, 32, 128, 512] {
        let (device, queue) = rig.open().await?;
        let (fence, tell, own) =
            (Drag::new(&queue).await?.start(launches)?, tell.clone(), device.clone());
        let is_pending =
            abandon(fence.into_future(), move || drop(tell.send(own.new_queue().map(drop))));
        lose(&device)?;
        if is_pending && let Err(error) = told.recv_timeout(PATIENCE).map_err(Stop::failed)? {
            refused!(Err::<(), _>(error), Error::DeviceLost { .. });
            return Ok(());
        }
    }
    Err(Stop::failed("however long the work, it was done before the loss"))
}

async fn a_release_callback_may_wait_for_later_work_on_any_queue_and_panic(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let drag = Drag::new(&queue).await?;
    for user in [queue.clone(), device.new_queue()?] {
        drag.until_caught(async |fence| {
            let (buffer, (callback, verdict)) = (queue.zeros::<u32>(4)?, hostile(&user));
            queue.fill(&buffer, 1)?;
            let is_pending = !fence.is_reached()?;
            buffer.on_release(callback)?;
            drop(buffer);
            verdict().map(|()| is_pending)
        })
        .await?;
    }
    Ok(())
}

async fn a_release_callback_holds_up_only_the_fences_that_follow_its_work(rig: &Rig) -> Check {
    let (device, queue) = rig.open_with(rig.options().budget(64 << 20)).await?;
    let (drag, follower, stranger) =
        (Drag::new(&queue).await?, device.new_queue()?, device.new_queue()?);
    let strangers_drag = Drag::new(&stranger).await?;
    drag.until_caught(async |fence| {
        let (buffer, (open, gate)) = (queue.unspecified::<u8>(40 << 20)?, mpsc::channel::<()>());
        let (filled, caller) = (queue.fill(&buffer.view(..4)?, 1)?, std::thread::current().id());
        let following = follower.wait_for(&[filled])?;
        buffer
            .on_release(move || _ = (std::thread::current().id() != caller).then(|| gate.recv()))?;
        drop(buffer);
        if fence.is_reached()? {
            return Ok(false);
        }
        // It needs that buffer's memory, and not its callback.
        drop(stranger.unspecified::<u8>(60 << 20)?);
        if device.info().capabilities.concurrent_queues {
            let other = stranger.zeros::<u32>(4)?;
            other.on_release(|| ())?;
            let done = strangers_drag.start(1).and_then(|_| stranger.fill(&other, 1))?;
            drop(other);
            done.wait_timeout(PATIENCE)?;
        }
        ensure!(!following.is_reached()?, following);
        drop(open);
        following.wait_timeout(PATIENCE)?;
        Ok(true)
    })
    .await
}

async fn a_release_callback_may_close_the_device(rig: &Rig) -> Check {
    let queue = Device::open(&rig.options()).await?.queue();
    let (drag, buffer, (tell, told)) =
        (Drag::new(&queue).await?, queue.zeros::<u32>(4)?, mpsc::channel());
    drag.start(4)?;
    queue.fill(&buffer, 1)?;
    let last = drag.start(4)?;
    buffer.on_release(move || {
        drop((queue, drag));
        let _ = tell.send(());
    })?;
    drop(buffer);
    told.recv_timeout(PATIENCE).map_err(Stop::failed)?;
    Ok(last.wait_timeout(PATIENCE)?)
}

async fn a_chain_of_release_callbacks_may_have_any_length(rig: &Rig) -> Check {
    const LINKS: u32 = 30_000;
    let (device, queue) = rig.open().await?;
    for is_busy in [false, true] {
        let (mut last, calls) = (queue.zeros::<u32>(4)?, Arc::new(AtomicU32::new(0)));
        for _ in 0..LINKS {
            let (next, calls) = (queue.zeros::<u32>(4)?, calls.clone());
            next.on_release(move || drop((calls.fetch_add(1, SeqCst), last)))?;
            last = next;
        }
        if is_busy {
            queue.fill(&last, 1)?;
        }
        drop(last);
        device.idle().wait()?;
        equal(calls.load(SeqCst), LINKS)?;
    }
    Ok(())
}

async fn a_chain_of_abandoned_tasks_may_have_any_length(rig: &Rig) -> Check {
    use std::task::{Context, Wake, Waker};

    /// The waker of one future owns the one before it.
    struct Owner(
        #[expect(dead_code, reason = "it is only dropped")] Mutex<Option<tenure::Pending<()>>>,
    );

    impl Wake for Owner {
        fn wake(self: Arc<Self>) {}
    }
    let (_, queue) = rig.open().await?;
    let drag = Drag::new(&queue).await?.in_background();
    drag.until_caught(async |fence| {
        let mut last = None;
        for _ in 0..20_000 {
            let waker = Waker::from(Arc::new(Owner(Mutex::new(last.take()))));
            let future = std::pin::Pin::new(last.insert(fence.into_future()));
            drop(future.poll(&mut Context::from_waker(&waker)));
        }
        drop(last);
        Ok(!fence.is_reached()?)
    })
    .await
}

async fn a_pressure_callback_may_panic(rig: &Rig) -> Check {
    let (device, queue) = rig.open_with(rig.options().budget(4 * MIB)).await?;
    let cache = Mutex::new(Some(queue.zeros::<u8>(4 * MIB)?));
    let _hooks = [
        device.on_pressure(|_| panic_quietly()),
        device.on_pressure(move |_| drop(cache.lock().take())),
    ];
    let made = queue.zeros::<u8>(4 * MIB)?;
    refused!(queue.zeros::<u8>(made.len()), Error::OutOfMemory(_));
    Ok(())
}

async fn the_output_of_a_trace_may_call_back_however_far_behind_it_is(rig: &Rig) -> Check {
    struct Output(Option<Box<dyn FnOnce() + Send>>);
    impl Write for Output {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.take().into_iter().for_each(|first| first());
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let (device, queue) = rig.open().await?;
    let (made, (tell, told)) = (Arc::new(AtomicU32::new(0)), mpsc::channel());
    let (seen, user) = (made.clone(), queue.clone());
    let recording = device.record(Output(Some(Box::new(move || {
        // Until the program waits for this output.
        let mut last = u32::MAX;
        while std::mem::replace(&mut last, seen.load(SeqCst)) != last || last == 0 {
            std::thread::sleep(Duration::from_millis(100));
        }
        drop(tell.send((last, use_everything(&user))));
    }))))?;
    for _ in 0..40_000 {
        queue.zeros::<u32>(4)?;
        made.fetch_add(1, SeqCst);
    }
    let (made_by_then, is_right) = told.recv_timeout(PATIENCE).map_err(Stop::failed)?;
    ensure!(made_by_then < 40_000 && is_right?, made_by_then);
    Ok(recording.finish()?)
}
