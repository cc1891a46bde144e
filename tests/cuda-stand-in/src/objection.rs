//! What the stand-in does when a caller breaks a rule that a card might let pass.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::fmt::Display;

pub use tenure_cuda_controls::Offence;

use crate::abi::{CUresult, Status};
use crate::driver::Driver;
use crate::process;

impl Driver {
    /// Ends the process, unless objections are being collected.
    pub fn object(&mut self, offence: Offence, message: impl Display) {
        if self.settings.collect {
            self.objections.push(format!("{offence:?} {message}").replace('\n', " "));
            return;
        }
        let backtrace = Backtrace::capture();
        let trail = match backtrace.status() {
            BacktraceStatus::Captured => format!("\n{backtrace}"),
            _ => String::new(),
        };
        process::fail(format_args!(
            "objection ({offence:?}): {message}\n  seed {}, noticed on thread {}{trail}",
            self.settings.seed,
            process::thread_name(),
        ));
    }

    /// Objects to the call in progress, which then fails with `error`.
    pub fn refuse<T>(&mut self, offence: Offence, error: CUresult, why: impl Display) -> Status<T> {
        let call = self.call;
        self.object(offence, format_args!("{call}: {why}"));
        Err(error)
    }

    /// Refuses a handle that names nothing. Only null is an error that a driver is sure to notice.
    pub fn unknown<T>(&mut self, what: &str, handle: u64) -> Status<T> {
        if handle == 0 {
            return Err(CUresult::INVALID_HANDLE);
        }
        let why = format_args!("{what} {handle:#x} was destroyed, or never existed");
        self.refuse(Offence::BadHandle, CUresult::INVALID_HANDLE, why)
    }

    /// Refuses something that a real driver offers and the stand-in does not.
    pub fn unsupported<T>(&mut self, what: impl Display) -> Status<T> {
        let why = format_args!("the stand-in does not implement {what}");
        self.refuse(Offence::Unsupported, CUresult::NOT_SUPPORTED, why)
    }
}
