//! Calling foreign code as soon as this thread holds no lock.

use std::{
    fmt,
    marker::PhantomData,
    panic::{AssertUnwindSafe, catch_unwind},
};

use super::thread_state::{
    HAS_DEFERRED, IS_RESERVED, NESTED_CALLS, NESTED_JOBS, SECTIONS, defer, next_deferred,
};

/// A job that is caused by this many others, one within the next, waits until the innermost returns.
const MOST_NESTED: u32 = 16;

/// Runs `job` on this thread: now, or as it leaves its last [`Section`].
pub fn run(job: impl FnOnce() + 'static) {
    defer(Box::new(job));
    run_deferred();
}

#[cold]
fn run_deferred() {
    let nested = NESTED_JOBS.get();
    while SECTIONS.get() == HAS_DEFERRED
        && nested < MOST_NESTED
        && let Some(job) = next_deferred()
    {
        NESTED_JOBS.set(nested + 1);
        contain(job);
        NESTED_JOBS.set(nested);
    }
}

/// Calls foreign code whose result is needed. `None` if it panics, which the panic hook has reported.
pub fn contain<R>(call: impl FnOnce() -> R) -> Option<R> {
    debug_assert!(!is_under_lock(), "foreign code would run under a lock");
    // What it panics with has a destructor too.
    let dispose = |panic| catch_unwind(AssertUnwindSafe(|| drop(panic))).map_err(std::mem::forget);
    let depth = NESTED_CALLS.replace(NESTED_CALLS.get() + 1);
    let result = catch_unwind(AssertUnwindSafe(call)).map_err(dispose).ok();
    NESTED_CALLS.set(depth);
    result
}

/// How many calls of foreign code this thread is in.
pub(crate) fn depth() -> u32 {
    NESTED_CALLS.get()
}

/// Something depends on the calling thread, so a buffer that is freed on it has its release callbacks run
/// on another, and its waits do not wait for any.
pub fn reserve_this_thread() {
    IS_RESERVED.set(true);
}

pub(crate) fn is_reserved_thread() -> bool {
    IS_RESERVED.get()
}

pub(crate) fn is_under_lock() -> bool {
    SECTIONS.get() & !HAS_DEFERRED > 0
}

pub(super) fn has_runnable_jobs() -> bool {
    SECTIONS.get() == HAS_DEFERRED + 1 && NESTED_JOBS.get() < MOST_NESTED
}

/// Defers this thread's [jobs](run) while it lives. Every lock's guard has one.
#[derive(Debug)]
pub struct Section(PhantomData<*const ()>);

impl Section {
    /// Begins one.
    #[inline(always)]
    #[must_use]
    pub fn enter() -> Self {
        SECTIONS.with(|count| count.set(count.get() + 1));
        Self(PhantomData)
    }

    /// Leaves the section for the time of `call`.
    pub(super) fn suspend<R>(&mut self, call: impl FnOnce() -> R) -> R {
        struct Resume;
        impl Drop for Resume {
            fn drop(&mut self) {
                std::mem::forget(Section::enter());
            }
        }
        let _resume = Resume;
        drop(Self(PhantomData));
        call()
    }
}

impl Drop for Section {
    #[inline(always)]
    fn drop(&mut self) {
        if SECTIONS.with(|count| count.replace(count.get() - 1)) - 1 == HAS_DEFERRED {
            run_deferred();
        }
    }
}

/// A value of the application's, which may be dropped anywhere: its destructor is [run] as a job.
pub struct Foreign<T: 'static>(Option<T>);

impl<T> Foreign<T> {
    /// Wraps `value`.
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }

    /// Gives the value to a job.
    pub fn consume(mut self, job: impl FnOnce(T) + 'static) {
        if let Some(value) = self.0.take() {
            run(move || job(value));
        }
    }

    /// The value, which is gone only once this is.
    pub fn get(&self) -> Option<&T> {
        self.0.as_ref()
    }
}

impl<T> Drop for Foreign<T> {
    fn drop(&mut self) {
        if let Some(value) = self.0.take() {
            run(move || drop(value));
        }
    }
}

impl<T> fmt::Debug for Foreign<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Foreign").finish_non_exhaustive()
    }
}
