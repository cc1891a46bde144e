//! Tenure's viewer of live allocations and fences, as a widget for an egui application.
//!
//! It follows egui's major version. The rest of this crate is the `tenure` command, and no API.
#![cfg_attr(
    any(target_family = "wasm", not(feature = "cli")),
    allow(dead_code, unused_imports, reason = "they serve the command")
)]

#[cfg(all(feature = "cli", not(target_family = "wasm")))]
mod bench;
#[doc(hidden)]
#[cfg(all(feature = "cli", not(target_family = "wasm")))]
pub mod cli;
mod demo;
mod findings;
mod history;
mod import;
mod live;
#[cfg(all(feature = "cli", not(target_family = "wasm")))]
mod replay;
mod report;
#[cfg(feature = "widget")]
mod ui;
#[cfg(feature = "widget")]
mod widget;
#[cfg(feature = "window")]
mod window;
mod workload;

#[cfg(feature = "widget")]
pub use widget::Viewer;
#[cfg(all(feature = "window", target_family = "wasm"))]
#[doc(hidden)]
pub use window::start_page;
