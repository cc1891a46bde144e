//! Events, and the host's ways of learning that one has happened.

use std::{
    ptr::null_mut,
    sync::Arc,
    time::{Duration, Instant},
};

use cudarc::driver::sys::CUevent;
use tenure_core::backend::Fault;

use super::{Context, Failure, Status, constants::event, context::insist};

pub(crate) struct Event {
    context: Arc<Context>,
    pub(super) handle: CUevent,
}

// SAFETY: an event's handle may be used on any thread.
unsafe impl Send for Event {}
// SAFETY: and on several at once.
unsafe impl Sync for Event {}

impl Event {
    pub fn new(context: &Arc<Context>) -> Result<Self, Fault> {
        Self::with_flags(context, event::DISABLE_TIMING | event::BLOCKING_SYNC)
    }

    /// One that notes its time, which makes recording it several times as costly.
    pub fn timed(context: &Arc<Context>) -> Result<Self, Fault> {
        Self::with_flags(context, 0)
    }

    /// The nanoseconds since `earlier`. Both are timed, and have happened. The driver gives 24 bits.
    pub fn since(&self, earlier: &Self) -> Result<i64, Fault> {
        let mut milliseconds = 0.0;
        // SAFETY: both events are alive, and the pointer is to a local.
        self.context.relaxed(|api| unsafe {
            call!(api, cuEventElapsedTime(&mut milliseconds, earlier.handle, self.handle))
        })?;
        Ok((f64::from(milliseconds) * 1e6).round() as i64)
    }

    fn with_flags(context: &Arc<Context>, flags: u32) -> Result<Self, Fault> {
        let mut handle = null_mut();
        // SAFETY: the pointer is to a local.
        context.bound(|api| unsafe { call!(api, cuEventCreate(&mut handle, flags)) })?;
        Ok(Self { context: context.clone(), handle })
    }

    /// Returns once the recorded work is done. Waking from the driver's sleep takes longer than
    /// short work does, so this polls for `eager` first.
    pub fn wait(&self, eager: Duration) -> Result<(), Fault> {
        let began = Instant::now();
        insist(|| {
            self.context.relaxed(|api| {
                while began.elapsed() < eager {
                    // SAFETY: the event is alive.
                    match unsafe { call!(api, cuEventQuery(self.handle)) } {
                        Err(Failure { status: Status::NOT_READY, .. }) => std::thread::yield_now(),
                        outcome => return outcome,
                    }
                }
                // SAFETY: the event is alive.
                unsafe { call!(api, cuEventSynchronize(self.handle)) }
            })
        })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: nothing else has the handle. The driver lets waits that are queued run on.
        self.context.release(|api| unsafe { call!(api, cuEventDestroy_v2(self.handle)) });
    }
}
