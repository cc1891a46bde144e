//! One conformance suite for every Tenure backend.
//!
//! Each [`Case`] is a promise that every backend keeps. It opens its own devices, needs no files,
//! and ends by checking that they hold nothing.
//!
//! ```no_run
//! use tenure::DeviceOptions;
//!
//! for case in tenure_conformance::cases() {
//!     println!("{}: {:?}", case.name(), case.run(&DeviceOptions::new()));
//! }
//! ```

#[macro_use]
mod check;
#[macro_use]
mod case;
mod application;
mod cases;
mod hostile;
mod kernels;
mod loss;
mod program;
mod rig;

pub use case::{Case, Outcome};
// For the tests of the browser and of the command.
#[doc(hidden)]
pub use kernels::{SPIN, run_corpus_case};

/// Every case, the simplest first.
pub fn cases() -> impl Iterator<Item = Case> {
    cases::GROUPS.iter().copied().flatten().copied()
}
