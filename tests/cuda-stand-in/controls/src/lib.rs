//! Steers the stand-in CUDA driver from a test, without linking to it.
//!
//! The driver is one per process, so all tests of a binary that uses these controls take turns
//! through [`StandIn::exclusive`].
//!
//! ```no_run
//! use tenure_cuda_controls::{Failure, Setting, StandIn};
//!
//! let stand_in = StandIn::exclusive();
//! stand_in.set(Setting::Memory(64 << 20));
//! stand_in.fail(Failure::nth(1).of("cuMemCreate").with_error(2));
//! let (_, calls) = stand_in.count(|| { /* use the driver */ });
//! assert_eq!(calls.of("cuLaunchKernel"), 1);
//! ```

mod library;
mod reports;
mod setting;

use std::sync::{Mutex, MutexGuard, PoisonError};

use library::Library;
pub use reports::{Counts, Objection, Offence};
pub use setting::{Failure, Setting};

/// Sole use of the stand-in, which starts and ends in the state that the environment describes.
///
/// Create it before anything that uses the driver, so that it is dropped last. Dropping it panics
/// if resources are still alive or objections were not taken; [`StandIn::reset`] forgives both.
pub struct StandIn {
    library: &'static Library,
    _turn: MutexGuard<'static, ()>,
}

impl StandIn {
    /// Whether the process's CUDA driver is the stand-in.
    pub fn is_loaded() -> bool {
        Library::get().is_some()
    }

    /// Waits for this test's turn.
    ///
    /// # Panics
    /// If the driver is absent or real.
    pub fn exclusive() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let library = Library::get().expect("no stand-in CUDA driver: run under tests/with-cuda");
        let stand_in = Self { library, _turn: TURN.lock().unwrap_or_else(PoisonError::into_inner) };
        stand_in.reset();
        stand_in
    }

    /// Changes a setting from the next call on.
    pub fn set(&self, setting: Setting) {
        let (name, value) = setting.spelling();
        self.library.set(name, &value.to_string());
    }

    /// Makes one later call fail, in place of any that was still to fail.
    pub fn fail(&self, failure: Failure) {
        self.library.set("fail", &failure.0);
    }

    /// Calls off [`StandIn::fail`], and names the call that it struck, if it came to that.
    pub fn stop_failing(&self) -> Option<String> {
        let call = self.library.report("failed");
        self.library.set("fail", "0");
        Some(call).filter(|call| !call.is_empty())
    }

    /// Calls so far, by documented name: `cuMemAlloc`, not `cuMemAlloc_v2`.
    pub fn calls(&self) -> Counts {
        Counts::parse(&self.library.report("calls"))
    }

    /// Runs `action` and counts the calls that any thread makes meanwhile.
    pub fn count<T>(&self, action: impl FnOnce() -> T) -> (T, Counts) {
        let before = self.calls();
        (action(), self.calls().since(&before))
    }

    /// What is alive: `contexts`, `streams`, `events`, `modules`, `graphs`, `imports`, `allocations`, `pinned`,
    /// `managed`, `reservations`, `handles` and `mappings`.
    pub fn live(&self) -> Counts {
        Counts::parse(&self.library.report("live"))
    }

    /// Bytes in use: `device`, over all devices, and `pinned`.
    pub fn bytes(&self) -> Counts {
        Counts::parse(&self.library.report("bytes"))
    }

    /// The objections collected under [`Setting::Collect`] since this was last called.
    pub fn take_objections(&self) -> Vec<Objection> {
        self.library.report("objections").lines().map(Objection::parse).collect()
    }

    /// Stops all streams, present and future, until the result is dropped. Waiting for one blocks.
    pub fn hold_all(&self) -> Hold<'_> {
        self.hold(0)
    }

    /// Stops the stream with this `CUstream` until the result is dropped.
    ///
    /// # Panics
    /// If there is no such stream.
    pub fn hold(&self, stream: usize) -> Hold<'_> {
        assert!((self.library.hold)(stream, true), "{stream:#x} is not a stream");
        Hold { library: self.library, stream }
    }

    /// Abandons all work, destroys every resource, revives lost devices, clears the counts and
    /// objections, and restores the environment's settings. Pinned memory is unmapped, so drop
    /// whatever refers to it first.
    pub fn reset(&self) {
        (self.library.reset)();
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        let (live, objections) = (self.live(), self.take_objections());
        self.reset();
        if !std::thread::panicking() {
            assert!(objections.is_empty(), "the stand-in objected: {objections:#?}");
            assert!(live.total() == 0, "leaked: {live:?}");
        }
    }
}

/// Keeps work from running while it lives.
#[must_use = "the streams run again as soon as this is dropped"]
pub struct Hold<'a> {
    library: &'a Library,
    stream: usize,
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        (self.library.hold)(self.stream, false);
    }
}
