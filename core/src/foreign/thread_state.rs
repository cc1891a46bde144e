//! What each thread knows of its locks, and of the calls that wait for them.
//!
//! None of it has a destructor, so it works while the application's own thread-locals are dropped.

use std::{cell::Cell, collections::VecDeque, mem::ManuallyDrop};

pub(super) type Job = Box<dyn FnOnce()>;

/// Added to the count of sections while jobs are deferred, so that leaving one tests a single number.
pub(super) const HAS_DEFERRED: u32 = 1 << 31;

thread_local! {
    pub(super) static SECTIONS: Cell<u32> = const { Cell::new(0) };
    pub(super) static NESTED_JOBS: Cell<u32> = const { Cell::new(0) };
    pub(super) static NESTED_CALLS: Cell<u32> = const { Cell::new(0) };
    pub(super) static IS_RESERVED: Cell<bool> = const { Cell::new(false) };
    static DEFERRED: Cell<Option<ManuallyDrop<VecDeque<Job>>>> = const { Cell::new(None) };
}

pub(super) fn defer(job: Job) {
    let mut jobs = DEFERRED.take().unwrap_or_default();
    jobs.push_back(job);
    DEFERRED.set(Some(jobs));
    SECTIONS.set(SECTIONS.get() | HAS_DEFERRED);
}

pub(super) fn next_deferred() -> Option<Job> {
    let mut jobs = ManuallyDrop::into_inner(DEFERRED.take()?);
    let job = jobs.pop_front();
    if jobs.is_empty() {
        SECTIONS.set(SECTIONS.get() & !HAS_DEFERRED);
    } else {
        DEFERRED.set(Some(ManuallyDrop::new(jobs)));
    }
    job
}
