//! The tenure command.

#[doc(hidden)]
pub mod cli;
mod demo;
mod findings;
mod history;
mod import;
mod live;
mod replay;
mod report;
mod workload;
#[cfg(feature = "widget")]
mod ui;
#[cfg(feature = "widget")]
mod widget;
#[cfg(feature = "window")]
mod window;

#[cfg(feature = "widget")]
pub use widget::Viewer;
