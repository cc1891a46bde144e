//! Tenure's viewer of live allocations and fences, as a widget for an egui application.
//!
//! It follows egui's major version. The rest of this crate is the `tenure` command, and no API.

#[cfg(all(feature = "cli", not(target_family = "wasm")))]
mod bench;
#[doc(hidden)]
#[cfg(all(feature = "cli", not(target_family = "wasm")))]
pub mod cli;
#[cfg(any(feature = "window", all(feature = "cli", not(target_family = "wasm"))))]
mod demo;
#[cfg(feature = "widget")]
mod opening;
#[cfg(all(feature = "cli", not(target_family = "wasm")))]
mod replay;
#[cfg(all(feature = "widget", not(target_family = "wasm")))]
mod saving;
#[cfg(feature = "widget")]
mod ui;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod watch;
#[cfg(feature = "widget")]
mod widget;
#[cfg(feature = "window")]
mod window;

#[cfg(feature = "widget")]
pub use widget::Viewer;
#[cfg(all(feature = "window", target_family = "wasm"))]
#[doc(hidden)]
pub use window::start_page;
