//! A socket in the file system, and connecting to one.

use std::{
    fs, io,
    os::{
        fd::OwnedFd,
        unix::fs::{FileTypeExt, MetadataExt},
    },
    path::{Path, PathBuf},
    time::Duration,
};

use rustix::{
    event::{PollFd, PollFlags},
    fs::Mode,
    io::Errno,
    net::{self, SocketAddrUnix, SocketFlags, sockopt},
};

use tenure_core::backend::Process;

use super::socket::{Socket, unconnected, watch};

pub(crate) struct Acceptor {
    socket: OwnedFd,
    path: PathBuf,
    /// The device and inode of the file, so that a successor's is not removed.
    file: (u64, u64),
    process: Process,
}

impl Acceptor {
    pub fn bind(path: &Path, backlog: usize) -> io::Result<Self> {
        let (socket, address) = (unconnected(SocketFlags::NONBLOCK)?, address(path)?);
        // The file gets the socket's mode, so nobody else can open it even for a moment.
        rustix::fs::fchmod(&socket, Mode::RUSR | Mode::WUSR)?;
        if is_abandoned(path, &address) {
            fs::remove_file(path)?;
        }
        net::bind(&socket, &address)?;
        net::listen(&socket, backlog as i32)?;
        let (file, path) = (identity(path)?, std::path::absolute(path)?);
        Ok(Self { socket, path, file, process: Process::current() })
    }

    /// `None` if nobody is waiting.
    pub fn try_accept(&self) -> Option<io::Result<Socket>> {
        match net::accept_with(&self.socket, SocketFlags::CLOEXEC) {
            Err(Errno::AGAIN | Errno::INTR | Errno::CONNABORTED) => None,
            accepted => Some(accepted.map_err(io::Error::from).and_then(Socket::new)),
        }
    }

    /// It may return early.
    pub fn await_caller(&self, timeout: Option<Duration>) {
        watch(&mut [PollFd::new(&self.socket, PollFlags::IN)], timeout);
    }
}

impl Drop for Acceptor {
    fn drop(&mut self) {
        if self.process.is_current() && identity(&self.path).is_ok_and(|file| file == self.file) {
            drop(fs::remove_file(&self.path));
        }
    }
}

pub(crate) fn connect(path: &Path, patience: Duration) -> io::Result<Socket> {
    let (socket, address) = (unconnected(SocketFlags::empty())?, address(path)?);
    sockopt::set_socket_timeout(&socket, sockopt::Timeout::Send, Some(patience))?;
    rustix::io::retry_on_intr(|| net::connect(&socket, &address))?;
    Socket::new(socket)
}

fn address(path: &Path) -> io::Result<SocketAddrUnix> {
    if !(1..=107).contains(&path.as_os_str().len()) {
        return Err(io::Error::other("a socket's path has 1 to 107 bytes; choose another"));
    }
    Ok(SocketAddrUnix::new(path)?)
}

fn identity(path: &Path) -> io::Result<(u64, u64)> {
    fs::symlink_metadata(path).map(|file| (file.dev(), file.ino()))
}

/// Asks with a socket of another type, which a living listener refuses without being disturbed.
fn is_abandoned(path: &Path, address: &SocketAddrUnix) -> bool {
    let probe = || {
        let (family, kind) = (net::AddressFamily::UNIX, net::SocketType::DGRAM);
        net::connect(net::socket_with(family, kind, SocketFlags::CLOEXEC, None)?, address)
    };
    fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket())
        && probe() == Err(Errno::CONNREFUSED)
}
