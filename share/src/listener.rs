//! The two ways in which a channel begins.

use std::{fmt, io, path::Path, time::Duration};

use tenure_core::{
    Error, Result,
    backend::{Deadline, Process},
    extension::{FORKED, bad_socket},
};

use crate::{
    Channel,
    system::{self, Acceptor},
};

const BACKLOG: usize = 128;
/// How long connecting waits for a listener that has that many waiting already.
const PATIENCE: Duration = Duration::from_secs(5);

/// A path that this user's other processes connect to. Dropping it leaves its channels open.
///
/// On Linux it is a socket file, which is removed with it. On Windows no file is made: the absolute
/// path names a pipe, which cannot be bound again while one of its channels is open.
pub struct Listener {
    acceptor: Acceptor,
    path: Box<Path>,
    process: Process,
}

impl Listener {
    /// Listens at `path`, taking over a socket that a dead process has left there.
    ///
    /// # Errors
    /// [`Error::Socket`] if anything else is there, or the path is too long. The limit is 107 bytes on
    /// Linux, and about 185 characters on Windows.
    pub fn bind(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bind = || {
            let acceptor = Acceptor::bind(path, BACKLOG)?;
            let path = std::path::absolute(path)?.into();
            Ok(Self { acceptor, path, process: Process::current() })
        };
        bind().map_err(|error| explain(path, &error))
    }

    /// Blocks until a process connects.
    ///
    /// # Errors
    /// [`Error::Socket`] if that is another user's, or no channel can be made. It listens on.
    pub fn accept(&self) -> Result<Channel> {
        self.accept_until(None)
    }

    /// Like [`accept`](Self::accept), for at most `timeout`.
    ///
    /// # Errors
    /// Also [`Error::Timeout`].
    pub fn accept_timeout(&self, timeout: Duration) -> Result<Channel> {
        self.accept_until(Deadline::after(timeout))
    }

    fn accept_until(&self, deadline: Option<Deadline>) -> Result<Channel> {
        if !self.process.is_current() {
            return Err(bad_socket(&self.path, FORKED));
        }
        loop {
            if let Some(socket) = self.acceptor.try_accept() {
                return socket.and_then(Channel::over).map_err(|error| explain(&self.path, &error));
            }
            self.acceptor.await_caller(deadline.map(Deadline::remaining).transpose()?);
        }
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Listener").field(&self.path).finish()
    }
}

impl Channel {
    /// Connects to the [`Listener`] at `path`, without waiting for it to accept.
    ///
    /// # Errors
    /// [`Error::Socket`] if nobody listens there, or another user does.
    pub fn connect(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        system::connect(path, PATIENCE).and_then(Self::over).map_err(|error| explain(path, &error))
    }
}

fn explain(path: &Path, error: &io::Error) -> Error {
    let remedy = match error.kind() {
        io::ErrorKind::AddrInUse => "; stop whatever listens there, or choose another path",
        io::ErrorKind::NotFound => "; check the path, and start the listening process first",
        io::ErrorKind::ConnectionRefused => "; start the listening process first",
        io::ErrorKind::WouldBlock => "; the listening process is not accepting",
        _ => "",
    };
    bad_socket(path, format!("{error}{remedy}"))
}
