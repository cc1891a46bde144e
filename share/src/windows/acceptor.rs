//! The pipe that a path names, and connecting to one.

use std::{
    collections::VecDeque,
    ffi::OsString,
    io,
    os::windows::ffi::{OsStrExt, OsStringExt},
    path::Path,
    sync::Arc,
    thread::{self, JoinHandle},
    time::Duration,
};

use tenure_core::extension::{Condvar, Framing, Mutex, Pipe, Server};

use super::socket::Socket;

/// A pipe has no backlog, so a thread keeps one.
pub(crate) struct Acceptor {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    server: Server,
    /// `None` once the acceptor is dropped.
    waiting: Mutex<Option<VecDeque<io::Result<Pipe>>>>,
    changed: Condvar,
}

impl Acceptor {
    pub fn bind(path: &Path, backlog: usize) -> io::Result<Self> {
        let server = Server::bind(&name_of(path)?, Framing::Messages)?;
        let waiting = Mutex::new(Some(VecDeque::new()));
        let shared = Arc::new(Shared { server, waiting, changed: Condvar::default() });
        let (own, thread) = (shared.clone(), thread::Builder::new().name("tenure-accept".into()));
        Ok(Self { shared, thread: Some(thread.spawn(move || own.keep_accepting(backlog))?) })
    }

    /// `None` if nobody is waiting.
    pub fn try_accept(&self) -> Option<io::Result<Socket>> {
        let pipe = self.shared.waiting.lock().as_mut()?.pop_front()?;
        self.shared.changed.notify_all();
        Some(pipe.map(Socket::new))
    }

    /// It may return early.
    pub fn await_caller(&self, timeout: Option<Duration>) {
        let waiting = &mut self.shared.waiting.lock();
        if waiting.as_ref().is_some_and(VecDeque::is_empty) {
            self.shared.changed.wait(waiting, timeout);
        }
    }
}

impl Shared {
    fn keep_accepting(&self, backlog: usize) {
        while let Some(pipe) = self.server.accept().transpose() {
            let waiting = &mut self.waiting.lock();
            let Some(pipes) = waiting.as_mut() else { return };
            pipes.push_back(pipe);
            self.changed.notify_all();
            self.changed
                .wait_while(waiting, |it| it.as_ref().is_some_and(|it| it.len() >= backlog));
        }
    }
}

impl Drop for Acceptor {
    /// The name is free only when the thread has ended.
    fn drop(&mut self) {
        *self.shared.waiting.lock() = None;
        self.shared.changed.notify_all();
        self.shared.server.interrupt();
        drop(self.thread.take().map(JoinHandle::join));
    }
}

pub(crate) fn connect(path: &Path, patience: Duration) -> io::Result<Socket> {
    Pipe::connect(&name_of(path)?, Framing::Messages, patience).map(Socket::new)
}

/// A pipe's name can have no backslash, and a file's no bar.
fn name_of(path: &Path) -> io::Result<OsString> {
    let path = std::path::absolute(path)?;
    let path = path.as_os_str().encode_wide();
    let path = path.map(|unit| if unit == u16::from(b'\\') { b'|'.into() } else { unit });
    Ok(OsString::from_wide(&Vec::from_iter("share-".encode_utf16().chain(path))))
}
