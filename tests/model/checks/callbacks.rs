use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Wake, Waker},
};

use parking_lot::Mutex;
use shuttle::sync::mpsc;
use tenure_core::{Access, Pending, Queue, Result, extension};

use crate::{gpu::Gpu, rig::*};

/// A callback that allocates, submits and waits, and the way to wait for it. Shuttle takes any panic
/// for a failure, so those are left to the conformance suite.
pub fn hostile(
    queue: &Queue,
) -> (impl FnOnce() + Send + use<>, impl FnOnce() -> Result<()> + use<>) {
    let (queue, (tell, told)) = (queue.clone(), mpsc::channel());
    (move || tell.send(use_a_new_buffer(&queue, 7)).unwrap(), move || told.recv().unwrap())
}

/// Leaves `future` to a waker that owns it, and that calls `callback`. If it is ready, calls that now.
pub fn abandon<T: Send + 'static>(future: Pending<T>, callback: impl FnOnce() + Send + 'static) {
    struct Task<T, F>(Mutex<Pending<T>>, Mutex<Option<F>>);
    impl<T: Send, F: FnOnce() + Send> Wake for Task<T, F> {
        fn wake(self: Arc<Self>) {
            let callback = self.1.lock().take();
            callback.into_iter().for_each(|callback| callback());
        }
    }
    let task = Arc::new(Task(Mutex::new(future), Mutex::new(Some(callback))));
    let waker = Waker::from(task.clone());
    let polled = Pin::new(&mut *task.0.lock()).poll(&mut Context::from_waker(&waker));
    if polled.is_ready() {
        waker.wake();
    }
}

#[test]
fn wakers_and_release_callbacks_may_wait_for_later_work() {
    with_queues(Sort::ALL, 4, |first, second| {
        let ((waker, waker_ends), (callback, callback_ends)) = (hostile(first), hostile(second));
        let buffer = filled(first, 1)?;
        buffer.on_release(callback)?;
        abandon(first.fence().into_future(), waker);
        race(
            || use_a_new_buffer(first, 2),
            move || {
                drop(buffer);
                Ok(())
            },
        )?;
        waker_ends().and(callback_ends())
    });
}

#[test]
fn a_read_that_is_overtaken_or_abandoned_gives_whole_bytes() {
    with_queues(Sort::ALL, 2, |first, second| {
        let buffer = filled(first, 1)?;
        let read = || {
            drop(first.read(&buffer));
            unless_refused(byte_of(first, &buffer))
        };
        let change = || second.map_mut(&buffer).wait().map(|mut bytes| bytes.fill(2));
        let (seen, ()) = race(read, change)?;
        assert!(matches!(seen, None | Some(1 | 2)), "{seen:?}");
        Ok(())
    });
}

#[test]
fn what_the_driver_calls_inside_a_submission_may_end_a_lease_and_wait() {
    with_queues(&[Sort::Batched], 4, |first, second| {
        let (device, buffer, (callback, ends)) =
            (first.device(), filled(first, 1)?, hostile(second));
        let (gpu, lease) =
            (extension::backend_of::<Gpu>(&device).unwrap(), first.lease(&buffer, Access::Read)?);
        gpu.call_back(callback);
        gpu.call_back(move || drop(lease));
        let flush = |queue: &Queue| filled(queue, 3).and_then(|_| queue.flush());
        race(|| flush(first).and_then(|()| use_a_new_buffer(first, 2)), || flush(second))?;
        flush(first)?;
        ends()?;
        // The lease ends on whichever thread submitted.
        while unless_refused(buffer.claim(Access::Write))?.is_none() {
            shuttle::thread::yield_now();
        }
        Ok(())
    });
}
