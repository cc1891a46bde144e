//! What Windows provides: named pipes that carry messages, and named sections of memory.

mod acceptor;
mod mapping;
mod socket;

pub(crate) use acceptor::{Acceptor, connect};
pub(crate) use mapping::{Mapping, Section as Descriptor};
pub(crate) use socket::Socket;
