//! Promises about races, each tried under many orders of its threads. See docs/contributing/hardening.md.

mod callbacks;
mod completion;
mod fences;
mod gpu;
mod holds;
mod lifetimes;
mod pool;
mod rig;
mod sharing;
mod trace;
