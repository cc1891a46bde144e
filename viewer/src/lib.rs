//! The tenure command.
#![cfg_attr(
    target_family = "wasm",
    allow(dead_code, unused_imports, reason = "a page has no command")
)]

#[cfg(not(target_family = "wasm"))]
mod bench;
#[doc(hidden)]
#[cfg(not(target_family = "wasm"))]
pub mod cli;
mod demo;
mod findings;
mod history;
mod import;
mod live;
#[cfg(not(target_family = "wasm"))]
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
