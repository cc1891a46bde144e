//! A connected pipe that carries packets and sections.
//!
//! Each packet begins with the key of its section, or with zeros. A section lasts only while it is
//! open somewhere, so the receiver answers with a receipt, which is the key alone.

use std::{io, num::NonZeroU128, sync::Arc, thread, time::Duration};

use tenure_core::extension::{Mutex, OwnProcess, Pipe};

use super::mapping::Section;
use crate::{arrival::Arrival, message::MOST_BYTES};

const KEY_BYTES: usize = size_of::<u128>();
/// Nothing signals that a pipe has room again.
const RETRY: Duration = Duration::from_millis(5);
/// How long after its sections a dying process may end.
const DYING: Duration = Duration::from_secs(1);

pub(crate) struct Socket {
    /// Taken to hang up: only closing a pipe leaves the peer what it has not read yet.
    pipe: Mutex<Option<Arc<Pipe>>>,
    /// The sections that were sent, and have no receipt yet.
    unopened: Mutex<usize>,
    pub peer_id: Option<u32>,
    pub peer: Arc<str>,
}

impl Socket {
    pub fn new(pipe: Pipe) -> Self {
        let id = pipe.peer_id;
        let peer = match pipe.peer.as_ref().and_then(OwnProcess::name) {
            Some(name) => format!("process {id} ({})", name.escape_debug()),
            None => format!("process {id}"),
        };
        let (pipe, unopened) = (Mutex::new(Some(Arc::new(pipe))), Mutex::new(0));
        Self { pipe, unopened, peer_id: Some(id), peer: peer.into() }
    }

    fn pipe(&self) -> Option<Arc<Pipe>> {
        self.pipe.lock().clone()
    }

    /// Returns whether there was room. A peer that is gone takes everything: reading notices it.
    pub fn try_send(&self, packet: &[u8], section: Option<&Section>) -> io::Result<bool> {
        let unopened = &mut *self.unopened.lock();
        let was_sent = self.try_write(section.map_or(0, |section| section.key.get()), packet)?;
        *unopened += usize::from(was_sent && section.is_some());
        Ok(was_sent)
    }

    fn try_write(&self, key: u128, packet: &[u8]) -> io::Result<bool> {
        let Some(pipe) = self.pipe() else { return Ok(true) };
        match pipe.write(&[&key.to_le_bytes(), packet].concat(), Some(Duration::ZERO)) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(true),
            written => Ok(written?.is_some()),
        }
    }

    pub fn await_room(&self) {
        thread::sleep(RETRY);
    }

    pub fn receive(&self, timeout: Option<Duration>) -> Arrival<Section> {
        let Some(pipe) = self.pipe() else { return Arrival::Gone };
        let mut bytes = [0; KEY_BYTES + MOST_BYTES + 1];
        let bytes = match pipe.read(&mut bytes, timeout) {
            Ok(Some(len)) => &bytes[..len],
            Ok(None) => return Arrival::Nothing,
            Err(_) => return Arrival::Gone,
        };
        let (key, packet) = bytes.split_first_chunk().unwrap_or((&[0; KEY_BYTES], &[]));
        let key = NonZeroU128::new(u128::from_le_bytes(*key));
        if key.is_some() && packet.is_empty() {
            let unopened = &mut *self.unopened.lock();
            *unopened = unopened.saturating_sub(1);
            return Arrival::Nothing;
        }
        let opened = key.map(Section::open).transpose();
        if let Some(key) = key {
            // Without it the peer only waits longer as it closes.
            drop(self.try_write(key.get(), &[]));
        }
        match opened {
            Ok(section) => Arrival::of(packet, Vec::from_iter(section)),
            Err(_) if pipe.peer.as_ref().is_none_or(|peer| peer.ends_within(DYING)) => {
                Arrival::Gone
            }
            Err(error) => Arrival::Nonsense(format!(
                "memory that it has revoked, or that is in another Windows session: {error}"
            )),
        }
    }

    /// Whether the peer would lose memory that it was sent, if this process ended now.
    pub fn is_delivering(&self) -> bool {
        self.pipe().is_some() && *self.unopened.lock() > 0
    }

    /// Makes the [`receive`](Self::receive) that is waiting, or the next, return.
    pub fn interrupt(&self) {
        self.pipe().inspect(|pipe| pipe.interrupt());
    }

    /// Tells the peer that this end is gone, and ends every wait here.
    pub fn hang_up(&self) {
        self.pipe.lock().take().inspect(|pipe| pipe.interrupt());
    }
}
