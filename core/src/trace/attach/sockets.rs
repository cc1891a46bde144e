//! A device listens on the socket `PID-N.sock`, in a folder that only its user can enter.

use std::{
    fs, io,
    os::unix::{
        fs::{DirBuilderExt, MetadataExt},
        net::{UnixListener, UnixStream},
    },
    path::PathBuf,
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Address {
    pub pid: u32,
    socket: PathBuf,
}

impl Address {
    /// Where this user's devices may be listening.
    pub fn all() -> io::Result<Vec<Self>> {
        let parse = |socket: PathBuf| {
            let (pid, _) = socket.file_name()?.to_str()?.strip_suffix(".sock")?.split_once('-')?;
            Some(Self { pid: pid.parse().ok()?, socket })
        };
        Ok(fs::read_dir(folder()?)?.filter_map(|entry| parse(entry.ok()?.path())).collect())
    }

    /// Each read gives up after `timeout`.
    pub fn connect(&self, timeout: Option<Duration>) -> io::Result<UnixStream> {
        let stream = UnixStream::connect(&self.socket).inspect_err(|error| {
            // Its program was killed, and could not remove it.
            if error.kind() == io::ErrorKind::ConnectionRefused {
                drop(fs::remove_file(&self.socket));
            }
        })?;
        stream.set_read_timeout(timeout).map(|()| stream)
    }
}

fn folder() -> io::Result<PathBuf> {
    #[allow(unsafe_code)]
    // SAFETY: `geteuid` has no preconditions, and cannot fail.
    let user = unsafe { libc::geteuid() };
    let folder = std::env::temp_dir().join(format!("tenure-{user}"));
    fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    let found = fs::symlink_metadata(&folder)?;
    if !found.is_dir() || found.uid() != user || found.mode() & 0o077 != 0 {
        let problem =
            format!("{folder:?} is not a folder of this user's alone: remove it, or set TMPDIR");
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, problem));
    }
    Ok(folder)
}

/// Removes the socket when the device closes.
pub(super) struct Listening(PathBuf);

impl Drop for Listening {
    fn drop(&mut self) {
        // Wakes the thread that accepts, which then finds its device gone.
        drop(UnixStream::connect(&self.0));
        drop(fs::remove_file(&self.0));
    }
}

/// Also returns the viewers as they connect.
pub(super) fn listen() -> io::Result<(Listening, impl Iterator<Item = UnixStream> + Send)> {
    static BOUND: AtomicU32 = AtomicU32::new(0);
    let name = format!("{}-{}.sock", std::process::id(), BOUND.fetch_add(1, Ordering::Relaxed));
    let path = folder()?.join(name);
    // A dead process with the same number may have left it.
    if UnixStream::connect(&path).is_err() {
        drop(fs::remove_file(&path));
    }
    let socket = UnixListener::bind(&path)?;
    Ok((Listening(path), std::iter::from_fn(move || Some(socket.accept().ok()?.0))))
}
