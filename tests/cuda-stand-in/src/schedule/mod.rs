//! Work: what it is, what it must wait for, and when it runs.

mod capture;
mod clock;
mod command;
mod engine;
mod execute;
mod streams;

pub use capture::{Capture, CapturePoint, THREAD_MODE};
pub use clock::{Clock, Moment, Slot};
pub use command::{Command, KernelLaunch, Rows, Shape, Side, Work};
pub use engine::{
    Engine, poll, run_what_can_run, synchronise, wait, wait_for_running, wait_until_still, wake_all,
};
pub use streams::{Operation, Streams};
