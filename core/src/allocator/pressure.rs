//! Asking the application to free memory.

use std::{
    cell::Cell,
    fmt,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;

use crate::device::DeviceCore;

/// A request that cannot be served unless buffers are freed.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Pressure {
    /// The size of the request.
    pub requested_bytes: u64,
    /// The sizes of the live buffers, summed.
    pub live_bytes: u64,
}

type Callback = dyn Fn(Pressure) + Send + Sync;

/// Keeps a callback of [`Device::on_pressure`](crate::Device::on_pressure) in force until dropped.
// The device holds the callback weakly: it usually owns buffers, and they own the device.
#[must_use = "the callback is removed when this is dropped"]
pub struct PressureHook {
    _callback: Arc<Callback>,
}

impl fmt::Debug for PressureHook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PressureHook").finish_non_exhaustive()
    }
}

pub(super) type Hooks = Mutex<Vec<Weak<Callback>>>;

thread_local! {
    /// While this thread is in a callback: the bytes that it has freed, less those it has allocated.
    /// The device's total does not tell, because other threads may take the room at once.
    static FREED_IN_CALLBACK: Cell<Option<i64>> = const { Cell::new(None) };
}

/// Notes that this thread has freed `bytes`, or allocated them if negative.
#[inline]
pub(super) fn note_freed(bytes: i64) {
    if let Some(freed) = FREED_IN_CALLBACK.get() {
        FREED_IN_CALLBACK.set(Some(freed.saturating_add(bytes)));
    }
}

struct LeaveCallback;

impl Drop for LeaveCallback {
    fn drop(&mut self) {
        FREED_IN_CALLBACK.set(None);
    }
}

impl DeviceCore {
    pub(crate) fn add_pressure_hook(&self, callback: Arc<Callback>) -> PressureHook {
        let mut hooks = self.allocator.hooks.lock();
        hooks.retain(|hook| hook.strong_count() > 0);
        hooks.push(Arc::downgrade(&callback));
        PressureHook { _callback: callback }
    }

    /// Calls the callbacks, with no lock held, until one has freed something.
    pub(super) fn relieve_pressure(&self, requested_bytes: u64) -> bool {
        let beyond_help = self.allocator.budget.is_some_and(|budget| requested_bytes > budget);
        // A callback that allocates is not asked to make room for itself.
        if beyond_help || FREED_IN_CALLBACK.get().is_some() {
            return false;
        }
        let _leave = LeaveCallback;
        let hooks = self.allocator.hooks.lock().clone();
        hooks.iter().filter_map(Weak::upgrade).any(|callback| {
            let live_bytes = self.settled_books().live_bytes();
            FREED_IN_CALLBACK.set(Some(0));
            callback(Pressure { requested_bytes, live_bytes });
            FREED_IN_CALLBACK.get() > Some(0) || self.settled_books().live_bytes() < live_bytes
        })
    }
}
