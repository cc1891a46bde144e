//! Call stacks. The program's threads only number them, and the thread of each trace names them.

mod names;
#[cfg(not(target_family = "wasm"))]
mod walk;

pub(super) use names::Namer;
#[cfg(not(target_family = "wasm"))]
pub use walk::take;

/// A browser shows a program no addresses of its code.
#[cfg(target_family = "wasm")]
pub fn take() -> Option<u32> {
    None
}
