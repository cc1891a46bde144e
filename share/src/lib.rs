//! Buffers shared between processes, on Linux and Windows.
//!
//! A [`Channel`] joins two processes of one user. A buffer is sent once the work on it is done, and
//! released once the receiver's work is, so no device ever waits for another process. The manual's
//! `sharing-protocol.md` has the messages and the rules that both ends keep.
//!
//! Internal to Tenure, with no promise of compatibility: use the `tenure` crate.
#![cfg(any(target_os = "linux", windows))]

mod arrival;
mod channel;
mod export;
mod import;
mod link;
mod listener;
mod memory;
mod message;
mod ring;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;

pub use channel::{Channel, Share};
pub use import::Parcel;
pub use listener::Listener;
pub use memory::SealedMemory;
pub use ring::Ring;
