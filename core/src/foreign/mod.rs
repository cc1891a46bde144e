//! The application's code: wakers, callbacks and destructors.
//!
//! It runs under no lock of Tenure's, so it may call back. Its panic goes no further, and a chain of
//! it uses bounded stack. All of that follows from calling it through [`run`], and from locking only
//! with this module's [`Mutex`].

mod call;
mod dispatcher;
mod lock;
mod relief;
mod thread_state;

pub use call::{Foreign, Section, contain, reserve_this_thread, run};
pub(crate) use call::{depth, is_reserved_thread, is_under_lock};
pub use dispatcher::Dispatcher;
pub(crate) use lock::Turn;
pub use lock::{Condvar, Mutex, MutexGuard};
pub(crate) use relief::call_for_relief;
pub use relief::with_relief;
