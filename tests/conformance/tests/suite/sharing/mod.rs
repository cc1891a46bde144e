//! Buffers between real processes. The other process is this binary, in a role from `peer.rs`.

mod bad_peers;
mod deaths;
mod exchange;
mod peer;
mod rules;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::{
    io::{BufRead, BufReader, Write},
    path::PathBuf,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use libtest_mimic::Trial;
pub use peer::play;
use tempfile::TempDir;
use tenure::{
    BackendKind, Device, DeviceOptions, Queue, Result,
    share::{Channel, Listener, Parcel},
};

const PATIENCE: Duration = Duration::from_secs(60);

pub fn trials_on(backend: BackendKind) -> Vec<Trial> {
    let mut trials = exchange::trials_on(backend);
    trials.extend(deaths::trials_on(backend));
    trials.extend(rules::trials_on(backend));
    trials.extend(system::trials_on(backend));
    if backend == BackendKind::Host {
        trials.extend(bad_peers::trials());
    }
    trials
}

/// A device, and a socket in a folder of its own.
struct Site {
    device: Device,
    queue: Queue,
    listener: Listener,
    path: PathBuf,
    _folder: TempDir,
}

impl Site {
    fn on(backend: BackendKind) -> Result<Self> {
        let device = Device::open(&DeviceOptions::new().backend(backend)).wait()?;
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("socket");
        Ok(Self {
            queue: device.queue(),
            device,
            listener: Listener::bind(&path)?,
            path,
            _folder: folder,
        })
    }

    /// Both ends of a channel, in this process.
    fn pair(&self) -> Result<(Channel, Channel)> {
        Ok((Channel::connect(&self.path)?, self.listener.accept()?))
    }

    fn command(&self, role: &str) -> Command {
        let mut command = crate::process::child(role, self.device.info().backend.name());
        command.env(peer::SOCKET, &self.path).env("WGPU_VALIDATION", "0");
        command
    }

    /// Another process on the same backend, and the channel to it.
    fn start(&self, role: &str) -> Result<(Peer, Channel)> {
        self.start_command(self.command(role))
    }

    fn start_command(&self, command: Command) -> Result<(Peer, Channel)> {
        Ok((Peer::start(command), self.listener.accept_timeout(PATIENCE)?))
    }

    /// Waits until the device holds nothing at all.
    fn assert_empty(&self) {
        eventually("the device is empty", || {
            self.device.idle().wait().unwrap();
            self.device.trim();
            let stats = self.device.stats();
            (stats.live_buffers, stats.reserved_bytes) == (0, 0)
        });
    }
}

/// Killed when dropped.
struct Peer(Child);

impl Peer {
    fn start(mut command: Command) -> Self {
        Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap())
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        BufReader::with_capacity(1, self.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        line.trim_end().to_owned()
    }

    fn go_on(&mut self) {
        writeln!(self.0.stdin.as_mut().unwrap()).unwrap();
    }

    fn assert_succeeds(mut self) {
        assert!(self.0.wait().unwrap().success());
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

fn next(channel: &Channel) -> Result<Parcel> {
    Ok(channel.receive().wait_timeout(PATIENCE)?.expect("the channel is open"))
}

#[track_caller]
fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE / 3, "it never came true that {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// What this process holds of the system's.
#[derive(Debug, PartialEq, Eq, Clone, Copy)]
pub struct Holdings {
    descriptors: usize,
    shared_mappings: usize,
    channel_threads: usize,
}

impl Holdings {
    #[track_caller]
    fn assert_returned_to(self) {
        let began = Instant::now();
        while Self::now() != self && began.elapsed() < PATIENCE / 3 {
            std::thread::sleep(Duration::from_millis(2));
        }
        assert_eq!(Self::now(), self);
    }
}

/// Runs a role that counts what its process holds, which the other tests would disturb.
fn alone(role: &str, backend: BackendKind) -> Result<()> {
    let mut command = crate::process::child(role, backend.name());
    assert!(command.env("WGPU_VALIDATION", "0").status().unwrap().success());
    Ok(())
}
