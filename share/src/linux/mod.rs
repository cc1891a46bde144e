//! What Linux provides: packet sockets that carry descriptors, and sealed memory files.

mod acceptor;
mod mapping;
mod socket;

pub(crate) use std::os::fd::OwnedFd as Descriptor;

pub(crate) use acceptor::{Acceptor, connect};
pub(crate) use mapping::Mapping;
pub(crate) use socket::Socket;
