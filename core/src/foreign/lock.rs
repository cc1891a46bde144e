//! Locks that hold foreign code back.

use std::{
    ops::{Deref, DerefMut},
    time::Duration,
};

use super::call::{Section, has_runnable_jobs};

/// A mutex whose guard is a [`Section`].
#[derive(Debug, Default)]
pub struct Mutex<T>(parking_lot::Mutex<T>);

/// The one lock that may be held across a wait. It guards no data and holds no foreign code back, so that
/// code may take it again.
pub(crate) type Turn = parking_lot::ReentrantMutex<()>;

/// The lock of a [`Mutex`].
#[must_use]
pub struct MutexGuard<'a, T> {
    // First, so that the deferred jobs find it unlocked.
    guard: parking_lot::MutexGuard<'a, T>,
    _section: Section,
}

impl<T> Mutex<T> {
    /// An unlocked one.
    pub const fn new(value: T) -> Self {
        Self(parking_lot::Mutex::new(value))
    }

    /// Waits for the lock.
    #[inline(always)]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        MutexGuard { guard: self.0.lock(), _section: Section::enter() }
    }

    /// The lock, if it is free.
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        Some(MutexGuard { guard: self.0.try_lock()?, _section: Section::enter() })
    }

    /// The value, which nobody else can reach.
    #[inline]
    pub fn get_mut(&mut self) -> &mut T {
        self.0.get_mut()
    }

    /// The value.
    pub fn into_inner(self) -> T {
        self.0.into_inner()
    }
}

impl<T> MutexGuard<'_, T> {
    /// Unlocks for the time of `call`.
    pub fn unlocked<R>(this: &mut Self, call: impl FnOnce() -> R) -> R {
        parking_lot::MutexGuard::unlocked(&mut this.guard, || this._section.suspend(call))
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.guard
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard
    }
}

/// A condition variable for a [`Mutex`].
#[derive(Default)]
pub struct Condvar(parking_lot::Condvar);

impl Condvar {
    /// Sleeps until notified, or for at most `timeout`. It may return sooner.
    pub fn wait<T>(&self, guard: &mut MutexGuard<'_, T>, timeout: Option<Duration>) {
        match timeout {
            // A deferred job may be just what is waited for.
            _ if has_runnable_jobs() => MutexGuard::unlocked(guard, || ()),
            Some(timeout) => _ = self.0.wait_for(&mut guard.guard, timeout),
            None => self.0.wait(&mut guard.guard),
        }
    }

    /// Sleeps for as long as `condition` holds.
    pub fn wait_while<T>(&self, guard: &mut MutexGuard<'_, T>, condition: impl Fn(&T) -> bool) {
        while condition(guard) {
            self.wait(guard, None);
        }
    }

    /// Wakes all that sleep.
    pub fn notify_all(&self) {
        self.0.notify_all();
    }
}
