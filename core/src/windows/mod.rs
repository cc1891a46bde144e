//! Named pipes that only their user can open. Attaching and sharing use them on Windows.
#![allow(unsafe_code)]

mod call;
mod event;
mod pipe;
mod process;
mod server;
mod user;

pub use call::{owned, wide};
pub use pipe::{Framing, Pipe};
pub use process::OwnProcess;
pub use server::Server;
pub use user::with_private_access;
