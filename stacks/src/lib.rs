//! Call stacks. A program's threads only [number](take) them, and the thread of each trace [names](Namer) them.
//!
//! This crate is internal to Tenure, and promises no compatibility.

mod names;
#[cfg(not(target_family = "wasm"))]
mod symbols;
#[cfg(not(target_family = "wasm"))]
mod walk;

pub use names::{Call, Frame, Namer};
#[cfg(not(target_family = "wasm"))]
pub use walk::{addresses, take};

/// A browser shows a program no addresses of its code.
#[cfg(target_family = "wasm")]
pub fn take() -> Option<u32> {
    None
}
