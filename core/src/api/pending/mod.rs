//! Results that may take time.

#[cfg(not(target_family = "wasm"))]
pub(crate) mod background;
#[cfg(not(target_family = "wasm"))]
mod blocking;

use std::{
    fmt,
    panic::Location,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
};

use smallvec::SmallVec;

use crate::{
    backend::{Fence, Registration, Stage, Waiter},
    foreign::{Foreign, Mutex},
    ordering::device::Anchor,
    trace::WaitReason,
    values::{Deadline, Error, Result},
    work::{
        queue::QueueCore,
        read::{Advance, ReadBack},
    },
};

/// The most pieces of a transfer that one look at it moves, so that it returns promptly.
const MOST_PIECES: usize = 32;

/// A result that may take time: `.await` it on any executor, or outside a browser `wait` for it.
///
/// Nobody has to poll the device. Dropping it abandons the result, and submitted work goes on; a
/// [transfer](crate::Queue::transfer) through the host stops where it has got to.
#[must_use = "the result, or the error, arrives through `.wait()` or `.await`"]
pub struct Pending<T> {
    state: State<T>,
    registration: Option<Registration>,
    /// Closing a device waits for its work, which taking the result must not do.
    devices: SmallVec<[Anchor; 1]>,
}

enum State<T> {
    Ready(Result<T>),
    Taken,
    After(Vec<Fence>, T),
    Computed(Fence, Box<dyn Fn() -> Result<T> + Send + Sync>),
    /// The function gives the bytes of `T` that the read fills.
    Reading(Arc<ReadBack>, T, fn(&mut T) -> &mut [u8]),
    // These locks are never taken; they make `Pending` `Sync`.
    Steps(Mutex<Steps>, T),
    Making(Mutex<Box<dyn Maker<T>>>),
    Future(Mutex<BoxedFuture<T>>),
    Outside(Box<dyn Source<T>>),
}

/// A result that comes from outside the device, such as from another process.
pub trait Source<T>: Send + Sync {
    /// Never waits. If it is not there yet, `waker` will be called.
    fn poll(&mut self, waker: Option<&Waker>) -> Option<Result<T>>;

    /// Returns once it is likely to be there. That is quicker than being woken.
    ///
    /// # Errors
    /// [`Error::Timeout`], or why it will never be.
    fn block(&mut self, deadline: Option<Deadline>) -> Result<()>;
}

/// Something that takes steps, and then becomes the result.
pub(crate) trait Maker<T>: Send {
    /// Never waits.
    fn advance(&mut self) -> Result<Advance>;

    fn finish(self: Box<Self>) -> Result<T>;
}

type Steps = Box<dyn FnMut() -> Result<Advance> + Send>;
type BoxedFuture<T> = Pin<Box<dyn Future<Output = Result<T>> + Send>>;

enum Standing {
    Done,
    /// It can go on at once.
    More,
    #[cfg_attr(target_family = "wasm", expect(dead_code, reason = "only blocking has a reason"))]
    Needs(Fence, WaitReason),
    /// The waker will be called.
    Asleep,
}

impl<T> Pending<T> {
    fn new(state: State<T>) -> Self {
        Self { state, registration: None, devices: SmallVec::new() }
    }

    pub(crate) fn ready(result: Result<T>) -> Self {
        Self::new(State::Ready(result))
    }

    /// Starts all the work now, so that it runs side by side and with nobody waiting.
    pub(crate) fn after(fences: Vec<Fence>, value: T) -> Self {
        match fences.iter().try_for_each(|fence| fence.test().map(drop)) {
            Ok(()) => Self::new(State::After(fences, value)),
            Err(error) => Self::ready(Err(error)),
        }
    }

    /// What `compute` gives once `fence` is reached. Starts the work now.
    pub(crate) fn computed(
        fence: Fence,
        compute: impl Fn() -> Result<T> + Send + Sync + 'static,
    ) -> Self {
        match fence.start() {
            Ok(()) => Self::new(State::Computed(fence, Box::new(compute))),
            Err(error) => Self::ready(Err(error)),
        }
    }

    pub(crate) fn reading(read: Arc<ReadBack>, target: T, bytes: fn(&mut T) -> &mut [u8]) -> Self {
        let devices = [read.queue.device.share()].into();
        Self { devices, ..Self::new(State::Reading(read, target, bytes)) }
    }

    pub(crate) fn steps(steps: Steps, value: T) -> Self {
        Self::new(State::Steps(Mutex::new(steps), value))
    }

    pub(crate) fn making(maker: impl Maker<T> + 'static) -> Self {
        Self::new(State::Making(Mutex::new(Box::new(maker))))
    }

    pub(crate) fn future(future: impl Future<Output = Result<T>> + Send + 'static) -> Self {
        Self::new(State::Future(Mutex::new(Box::pin(future))))
    }

    pub(crate) fn outside(source: impl Source<T> + 'static) -> Self {
        Self::new(State::Outside(Box::new(source)))
    }

    /// Keeps the devices that its steps use open until it is dropped.
    pub(crate) fn keeping_open<const N: usize>(mut self, queues: [&QueueCore; N]) -> Self {
        if let State::Steps(..) = self.state {
            self.devices.extend(queues.map(|queue| queue.device.share()));
        }
        self
    }

    /// Whether the result, or an error, can be had without waiting. Never waits.
    #[track_caller]
    pub fn is_ready(&mut self) -> bool {
        let standing = self.advance(None, MOST_PIECES);
        if let Standing::Needs(Fence { timeline, value }, _) = standing {
            timeline.note_poll(value, false, Location::caller());
        }
        matches!(standing, Standing::Done)
    }

    /// The result, if it can be had without waiting. After that it is [`Error::Taken`].
    #[track_caller]
    pub fn try_take(&mut self) -> Option<Result<T>> {
        self.is_ready().then(|| self.take())
    }

    fn advance(&mut self, waker: Option<&Waker>, pieces: usize) -> Standing {
        let (advanced, reason) = match &mut self.state {
            State::Ready(_) | State::Taken => return Standing::Done,
            State::After(fences, _) => (Advance::past(fences), WaitReason::Fence),
            State::Computed(fence, _) => (Advance::past(&[*fence]), WaitReason::Fence),
            State::Reading(read, target, bytes) => {
                (for_a_while(pieces, || read.advance(bytes(target))), WaitReason::Read)
            }
            State::Steps(steps, _) => (for_a_while(pieces, steps.get_mut()), WaitReason::Read),
            State::Making(maker) => {
                (for_a_while(pieces, || maker.get_mut().advance()), WaitReason::Fence)
            }
            State::Future(future) => {
                let context = &mut Context::from_waker(waker.unwrap_or(Waker::noop()));
                let Poll::Ready(result) = future.get_mut().as_mut().poll(context) else {
                    return Standing::Asleep;
                };
                return self.settle(result);
            }
            State::Outside(source) => {
                return source.poll(waker).map_or(Standing::Asleep, |result| self.settle(result));
            }
        };
        let result = match advanced {
            Ok(Advance::Needs(fence)) => return Standing::Needs(fence, reason),
            Ok(Advance::More) => return Standing::More,
            Ok(Advance::Done) => self.take(),
            Err(error) => Err(error),
        };
        self.settle(result)
    }

    fn settle(&mut self, result: Result<T>) -> Standing {
        (self.state, self.registration) = (State::Ready(result), None);
        Standing::Done
    }

    fn take(&mut self) -> Result<T> {
        match std::mem::replace(&mut self.state, State::Taken) {
            State::Ready(result) => result,
            State::Computed(_, compute) => compute(),
            State::Making(maker) => maker.into_inner().finish(),
            State::After(_, value) | State::Steps(_, value) | State::Reading(_, value, _) => {
                Ok(value)
            }
            _ => Err(Error::Taken),
        }
    }
}

fn for_a_while(pieces: usize, mut advance: impl FnMut() -> Result<Advance>) -> Result<Advance> {
    let mut outcomes = (0..pieces).map(|_| advance());
    outcomes.find(|outcome| !matches!(outcome, Ok(Advance::More))).unwrap_or(Ok(Advance::More))
}

// The result is moved out whole, and never pinned.
impl<T> Unpin for Pending<T> {}

impl<T> Future for Pending<T> {
    type Output = Result<T>;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        loop {
            match self.advance(Some(context.waker()), MOST_PIECES) {
                Standing::Done => return Poll::Ready(self.take()),
                Standing::More => context.waker().wake_by_ref(),
                Standing::Asleep => {}
                Standing::Needs(Fence { timeline, value }, _) => {
                    let task = Waiter::Task(Foreign::new(context.waker().clone()));
                    self.registration = timeline.register(value, Stage::for_application(), task);
                    if self.registration.is_none() {
                        continue;
                    }
                    timeline.note_poll(value, true, Location::caller());
                }
            }
            return Poll::Pending;
        }
    }
}

impl IntoFuture for Fence {
    type Output = Result<()>;
    type IntoFuture = Pending<()>;

    fn into_future(self) -> Pending<()> {
        Pending::after(vec![self], ())
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").finish_non_exhaustive()
    }
}
