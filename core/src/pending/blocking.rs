//! Blocking on a result, which a browser does not allow.

use std::{
    panic::Location,
    sync::Arc,
    task::{Wake, Waker},
    thread::{self, Thread},
    time::Duration,
};

use super::{Pending, Progress, State};
use crate::{Result, fence::blocking::Deadline, site::Caller};

impl<T> Pending<T> {
    /// Blocks this thread, and no other, until the result is there. Not in a browser.
    ///
    /// # Errors
    /// Those of the call that returned it, and [`DeviceLost`](crate::Error::DeviceLost).
    #[track_caller]
    pub fn wait(mut self) -> Result<T> {
        self.block(None, Location::caller())
    }

    /// Like [`wait`](Self::wait), for at most `timeout`.
    ///
    /// # Errors
    /// Also [`Timeout`](crate::Error::Timeout), after which it can be waited for again, and
    /// [`Taken`](crate::Error::Taken) if it has given its result already.
    #[track_caller]
    pub fn wait_timeout(&mut self, timeout: Duration) -> Result<T> {
        self.block(Deadline::after(timeout), Location::caller())
    }

    fn block(&mut self, deadline: Option<Deadline>, caller: Caller) -> Result<T> {
        let is_future = matches!(self.state, State::Future(_));
        let waker = is_future.then(|| Waker::from(Arc::new(Unpark(thread::current()))));
        loop {
            let progress = self.advance(waker.as_ref());
            #[cfg(target_os = "linux")]
            if let State::Remote(remote) = &self.state {
                remote.block(deadline)?;
                continue;
            }
            match (progress, deadline) {
                (Progress::Done, _) => return self.take(),
                (Progress::Needs(fence, reason), _) => fence.block(deadline, reason, caller)?,
                (Progress::Asleep, Some(deadline)) => thread::park_timeout(deadline.remaining()?),
                (Progress::Asleep, None) => thread::park(),
            }
        }
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
