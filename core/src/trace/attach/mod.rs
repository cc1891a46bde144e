//! Following a running program's trace over a local socket, or on Windows a named pipe.
//!
//! Only its own user can connect to a device that [allows it](crate::Device::allow_attach). Whoever
//! connects is sent an ordinary trace, and nothing is read.

#[cfg_attr(unix, path = "sockets.rs")]
#[cfg_attr(windows, path = "pipes.rs")]
mod transport;

use std::{
    io::{self, BufRead, BufReader, Write},
    sync::{Arc, Weak},
    thread,
    time::Duration,
};

use transport::{Address, Listening};

use super::{reader::Reader, recorder::Subject, sink::Overflow, writer::start_trace};
use crate::values::{Error, Result};

const MAX_VIEWERS: usize = 8;
/// How long a listing waits for a program, which may be stopped, to name its device.
const PATIENCE: Duration = Duration::from_millis(500);

/// A device of a running program that can be followed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Program {
    /// The program's process.
    pub pid: u32,
    /// The device's name, if the program answered.
    pub device: Option<String>,
    address: Address,
}

impl Program {
    /// The program's trace from now on, beginning with all that is live, for a [`Reader`].
    ///
    /// # Errors
    /// If the program has ended.
    pub fn connect(&self) -> io::Result<impl BufRead + Send + use<>> {
        Ok(BufReader::with_capacity(1 << 16, self.address.connect(None)?))
    }
}

/// This user's running programs that allow attaching, by process.
///
/// # Errors
/// If the folder of sockets cannot be read, or is open to others. On Windows, if processes
/// cannot be listed.
pub fn programs() -> io::Result<Vec<Program>> {
    let mut addresses = Address::all()?;
    addresses.sort();
    Ok(addresses.into_iter().filter_map(probe).collect())
}

fn probe(address: Address) -> Option<Program> {
    let trace = match address.connect(Some(PATIENCE)) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => None,
        stream => Reader::new(BufReader::new(stream.ok()?)).ok(),
    };
    let device = trace.map(|trace| trace.header().device.clone());
    Some(Program { pid: address.pid, device, address })
}

pub(crate) fn listen(subject: &Arc<dyn Subject>) -> Result<()> {
    let mut listener = subject.recorder().listener.lock();
    if listener.is_none() {
        let listening = bind(Arc::downgrade(subject));
        let cause = |error| Error::Recording { cause: format!("no viewer can connect: {error}") };
        *listener = Some(Box::new(listening.map_err(cause)?));
    }
    Ok(())
}

fn bind(device: Weak<dyn Subject>) -> io::Result<Listening> {
    let (listening, viewers) = transport::listen()?;
    thread::Builder::new().name("tenure-attach".into()).spawn(move || serve(viewers, &device))?;
    Ok(listening)
}

fn serve(arrivals: impl Iterator<Item = impl Write + Send + 'static>, device: &Weak<dyn Subject>) {
    for viewer in arrivals {
        let Some(device) = device.upgrade() else { return };
        // A viewer that left an idle program is noticed only at the next event, so the oldest gives way.
        let mut viewers =
            device.recorder().sinks().into_iter().filter(|sink| sink.overflow == Overflow::Skip);
        if let Some(oldest) = viewers.nth_back(MAX_VIEWERS - 1) {
            device.recorder().remove(&oldest);
            drop(oldest.close());
        }
        if let Err(error) = start_trace(&device, Box::new(viewer), Overflow::Skip) {
            log::warn!("a viewer was turned away: {error}");
        }
    }
}
