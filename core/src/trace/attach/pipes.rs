//! A device listens on the named pipe `tenure-USER-attach-PID-N`, with the lowest N that is free.

use std::{
    ffi::OsString,
    io::{self, ErrorKind, Read, Write},
    sync::Arc,
    time::Duration,
};

use crate::windows::{Framing, OwnProcess, Pipe, Server};

/// Windows documents no way to list pipes, so a viewer tries this many names for each process.
const MOST_DEVICES: u32 = 64;
/// How long a viewer waits behind another that is connecting.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Address {
    pub pid: u32,
    number: u32,
}

impl Address {
    /// Where this user's devices may be listening.
    pub fn all() -> io::Result<Vec<Self>> {
        Ok(OwnProcess::ids()?.into_iter().flat_map(Self::in_process).collect())
    }

    fn in_process(pid: u32) -> impl Iterator<Item = Self> {
        (0..MOST_DEVICES).map(move |number| Self { pid, number })
    }

    fn name(&self) -> OsString {
        format!("attach-{}-{}", self.pid, self.number).into()
    }

    /// Each read gives up after `timeout`.
    pub fn connect(&self, timeout: Option<Duration>) -> io::Result<Stream> {
        let pipe = Pipe::connect(&self.name(), Framing::Bytes, timeout.unwrap_or(PATIENCE))?;
        Ok(Stream { pipe, timeout })
    }
}

pub(super) struct Stream {
    pipe: Pipe,
    timeout: Option<Duration>,
}

impl Read for Stream {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        match self.pipe.read(into, self.timeout) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(0),
            read => Ok(read?.ok_or(ErrorKind::TimedOut)?),
        }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(self.pipe.write(bytes, self.timeout)?.ok_or(ErrorKind::TimedOut)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Ends the thread that accepts when the device closes.
pub(super) struct Listening(Arc<Server>);

impl Drop for Listening {
    fn drop(&mut self) {
        self.0.interrupt();
    }
}

/// Also returns the viewers as they connect.
pub(super) fn listen() -> io::Result<(Listening, impl Iterator<Item = Stream> + Send)> {
    let server = Address::in_process(std::process::id())
        .map(|address| Server::bind(&address.name(), Framing::Bytes))
        .find(|bound| !bound.as_ref().is_err_and(|error| error.kind() == ErrorKind::AddrInUse));
    let all_taken = || format!("{MOST_DEVICES} devices allow attaching already; close one");
    let server = Arc::new(server.ok_or_else(|| io::Error::other(all_taken()))??);
    let listening = Listening(server.clone());
    let accept = move || loop {
        match server.accept() {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
            accepted => return Some(Stream { pipe: accepted.ok()??, timeout: None }),
        }
    };
    Ok((listening, std::iter::from_fn(accept)))
}
