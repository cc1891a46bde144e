//! Results that may take time.

#[cfg(not(target_family = "wasm"))]
mod blocking;

use std::{
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
};

use event_listener::EventListener;
use parking_lot::Mutex;

use crate::{Error, Fence, Result, queue::ReadBack, trace::WaitReason};

/// A result that may take time: `.await` it on any executor, or outside a browser `wait` for it.
///
/// Nobody has to poll the device. Dropping it abandons the result, and submitted work goes on; a
/// [transfer](crate::Queue::transfer) through the host stops where it has got to.
#[must_use = "the result, or the error, arrives through `.wait()` or `.await`"]
pub struct Pending<T> {
    state: State<T>,
    listener: Option<EventListener>,
}

enum State<T> {
    Ready(Result<T>),
    Taken,
    After(Vec<Fence>, T),
    /// The function gives the bytes of `T` that the read fills.
    Reading(Arc<ReadBack>, T, fn(&mut T) -> &mut [u8]),
    // These locks are never taken; they make `Pending` `Sync`.
    Steps(Mutex<Steps>, T),
    Future(Mutex<BoxedFuture<T>>),
    #[cfg(target_os = "linux")]
    Remote(Box<dyn Remote<T>>),
}

/// A result that comes from another process.
#[cfg(target_os = "linux")]
pub(crate) trait Remote<T>: Send + Sync {
    /// If it is not there yet, `waker` will be called.
    fn poll(&mut self, waker: Option<&Waker>) -> Option<Result<T>>;

    /// Returns once it is likely to be there. That is quicker than being woken.
    fn block(&self, deadline: Option<crate::fence::blocking::Deadline>) -> Result<()>;
}

/// Does what it can, and returns the fence that it needs next, if it is not done.
type Steps = Box<dyn FnMut() -> Result<Option<Fence>> + Send>;
type BoxedFuture<T> = Pin<Box<dyn Future<Output = Result<T>> + Send>>;

enum Progress {
    Done,
    #[cfg_attr(target_family = "wasm", expect(dead_code, reason = "only blocking has a reason"))]
    Needs(Fence, WaitReason),
    /// The waker will be called.
    Asleep,
}

impl<T> Pending<T> {
    fn new(state: State<T>) -> Self {
        Self { state, listener: None }
    }

    pub(crate) fn ready(result: Result<T>) -> Self {
        Self::new(State::Ready(result))
    }

    /// Starts all the work now, so that it runs side by side and with nobody waiting.
    pub(crate) fn after(fences: Vec<Fence>, value: T) -> Self {
        match fences.iter().try_for_each(|fence| fence.is_reached().map(drop)) {
            Ok(()) => Self::new(State::After(fences, value)),
            Err(error) => Self::ready(Err(error)),
        }
    }

    pub(crate) fn reading(read: Arc<ReadBack>, target: T, bytes: fn(&mut T) -> &mut [u8]) -> Self {
        Self::new(State::Reading(read, target, bytes))
    }

    pub(crate) fn steps(steps: Steps, value: T) -> Self {
        Self::new(State::Steps(Mutex::new(steps), value))
    }

    pub(crate) fn future(future: impl Future<Output = Result<T>> + Send + 'static) -> Self {
        Self::new(State::Future(Mutex::new(Box::pin(future))))
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn remote(remote: impl Remote<T> + 'static) -> Self {
        Self::new(State::Remote(Box::new(remote)))
    }

    /// Whether the result, or an error, can be had without waiting. Never waits.
    pub fn is_ready(&mut self) -> bool {
        matches!(self.advance(None), Progress::Done)
    }

    fn advance(&mut self, waker: Option<&Waker>) -> Progress {
        let (needs, reason) = match &mut self.state {
            State::Ready(_) | State::Taken => return Progress::Done,
            State::After(fences, _) => (first_unreached(fences), WaitReason::Fence),
            State::Reading(read, target, bytes) => (read.advance(bytes(target)), WaitReason::Read),
            State::Steps(steps, _) => (steps.get_mut()(), WaitReason::Read),
            State::Future(future) => {
                let polled = future
                    .get_mut()
                    .as_mut()
                    .poll(&mut Context::from_waker(waker.unwrap_or(Waker::noop())));
                let Poll::Ready(result) = polled else { return Progress::Asleep };
                self.state = State::Ready(result);
                return Progress::Done;
            }
            #[cfg(target_os = "linux")]
            State::Remote(remote) => {
                let Some(result) = remote.poll(waker) else { return Progress::Asleep };
                self.state = State::Ready(result);
                return Progress::Done;
            }
        };
        match needs {
            Ok(Some(fence)) => return Progress::Needs(fence, reason),
            Ok(None) => self.state = State::Ready(self.take()),
            Err(error) => self.state = State::Ready(Err(error)),
        }
        Progress::Done
    }

    fn take(&mut self) -> Result<T> {
        match std::mem::replace(&mut self.state, State::Taken) {
            State::Ready(result) => result,
            State::After(_, value) | State::Steps(_, value) | State::Reading(_, value, _) => {
                Ok(value)
            }
            _ => Err(Error::Taken),
        }
    }
}

fn first_unreached(fences: &[Fence]) -> Result<Option<Fence>> {
    for fence in fences {
        if !fence.is_reached()? {
            return Ok(Some(*fence));
        }
    }
    Ok(None)
}

// The result is moved out whole, and never pinned.
impl<T> Unpin for Pending<T> {}

impl<T> Future for Pending<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        loop {
            let fence = match self.advance(Some(context.waker())) {
                Progress::Done => return Poll::Ready(self.take()),
                Progress::Needs(fence, _) => fence,
                Progress::Asleep => return Poll::Pending,
            };
            let listener = self.listener.insert(fence.timeline.listen());
            let unreached = matches!(fence.timeline.test(fence.value), Ok(false));
            if unreached && Pin::new(listener).poll(context).is_pending() {
                return Poll::Pending;
            }
        }
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").finish_non_exhaustive()
    }
}
