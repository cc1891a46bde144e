//! As much of `parking_lot` as core uses, on shuttle's threads.
//!
//! Shuttle's own mutex can be preempted as it unlocks. A failed run could then leave one of core's
//! static locks held, and fail every run after it.

use std::{
    future::poll_fn,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    task::{Poll, Waker},
    time::Duration,
};

use model_std::preempt;

pub type Mutex<T> = lock_api::Mutex<RawMutex, T>;
/// No check takes one twice.
pub type ReentrantMutex<T> = Mutex<T>;
pub type MutexGuard<'a, T> = lock_api::MutexGuard<'a, RawMutex, T>;

#[derive(Default)]
struct Sleepers(std::sync::Mutex<Vec<Waker>>);

impl Sleepers {
    const fn new() -> Self {
        Self(std::sync::Mutex::new(Vec::new()))
    }

    fn sleep_until(&self, is_over: impl Fn() -> bool) {
        if is_over() {
            return;
        }
        shuttle::future::block_on(poll_fn(|context| {
            if is_over() {
                return Poll::Ready(());
            }
            self.0.lock().unwrap().push(context.waker().clone());
            Poll::Pending
        }));
    }

    fn wake_all(&self) {
        let wakers = std::mem::take(&mut *self.0.lock().unwrap());
        wakers.into_iter().for_each(Waker::wake);
    }
}

pub struct RawMutex {
    locked: AtomicBool,
    sleepers: Sleepers,
}

// SAFETY: only the thread that changes `locked` from false to true has the lock.
unsafe impl lock_api::RawMutex for RawMutex {
    const INIT: Self = Self { locked: AtomicBool::new(false), sleepers: Sleepers::new() };

    type GuardMarker = lock_api::GuardNoSend;

    fn lock(&self) {
        preempt();
        while self.locked.swap(true, SeqCst) {
            self.sleepers.sleep_until(|| !self.locked.load(SeqCst));
        }
    }

    fn try_lock(&self) -> bool {
        preempt();
        !self.locked.swap(true, SeqCst)
    }

    unsafe fn unlock(&self) {
        self.locked.store(false, SeqCst);
        self.sleepers.wake_all();
    }
}

/// There is no clock, so a wait with a timeout lets others run and then times out.
#[derive(Default)]
pub struct Condvar {
    notices: AtomicU64,
    sleepers: Sleepers,
}

impl Condvar {
    pub const fn new() -> Self {
        Self { notices: AtomicU64::new(0), sleepers: Sleepers::new() }
    }

    pub fn notify_one(&self) {
        self.notify_all();
    }

    pub fn notify_all(&self) {
        preempt();
        self.notices.fetch_add(1, SeqCst);
        self.sleepers.wake_all();
    }

    pub fn wait<T>(&self, guard: &mut MutexGuard<'_, T>) {
        preempt();
        let seen = self.notices.load(SeqCst);
        let is_notified = || self.notices.load(SeqCst) != seen;
        MutexGuard::unlocked(guard, || self.sleepers.sleep_until(is_notified));
    }

    pub fn wait_while<T>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        mut condition: impl FnMut(&mut T) -> bool,
    ) {
        while condition(guard) {
            self.wait(guard);
        }
    }

    pub fn wait_for<T>(&self, guard: &mut MutexGuard<'_, T>, _: Duration) {
        MutexGuard::unlocked(guard, shuttle::thread::yield_now);
    }
}
