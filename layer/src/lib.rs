//! A Vulkan layer that writes a Tenure trace of each device that a program makes. `tenure watch` enables it.
//!
//! It passes every call on unchanged, and asks the driver only for sizes, and for which fence has ended a wait. Its threads never wait for
//! the viewer, since they write to files.
//!
//! This crate is internal to `tenure-viewer`, and promises no compatibility.
#![cfg(target_os = "linux")]

mod event;
mod hooks;
mod memory;
mod places;
mod trace;
mod work;

/// As Vulkan knows it.
pub const NAME: &str = "VK_LAYER_TENURE_watch";
/// The variable that names the folder for the traces. Without it the layer writes nothing.
pub const FOLDER: &str = "TENURE_WATCH_FOLDER";
/// A file there that the viewer keeps locked. Once it is not, nothing more is written.
pub const LOCK: &str = "viewer";
/// If a file of this name is there, no stacks are taken.
pub const NO_STACKS: &str = "no-stacks";
/// Of the traces, whose names are a process's id, a dash and a number.
pub const EXTENSION: &str = "trace";
/// How the lines begin that are not those of a trace. Each is `{"stack":N,"calls":[[LIBRARY,ADDRESS],…]}`, the innermost
/// call first, and the viewer puts frames in its place of which the innermost has the number `N`.
pub const STACK_LINE: &str = r#"{"stack":"#;
