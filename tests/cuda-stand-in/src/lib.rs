//! A strict stand-in for the CUDA driver, for tests only. `docs/contributing/cuda-stand-in.md` is its manual.
//!
//! `api` holds the entry points, which check their arguments and queue work. `schedule` decides
//! when that work runs, and `memory` notices when it touches bytes that it should not.

mod abi;
mod api;
mod context;
mod controls;
mod driver;
mod image;
mod leaks;
mod memory;
mod objection;
mod process;
mod schedule;
mod settings;
mod visible;
mod vulkan;
