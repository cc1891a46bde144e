//! Buffers shared between processes, on Linux.
//!
//! A [`Channel`] joins two processes of one user. A buffer is sent once the work on it is done, and
//! released once the receiver's work is, so no device ever waits for another process. The manual's
//! `sharing-protocol.md` has the messages and the rules that both ends keep.

mod channel;
mod export;
mod import;
mod link;
mod listener;
mod memory;
mod message;
mod ring;
mod socket;

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

pub use channel::{Channel, Share};
pub use import::Parcel;
pub(crate) use import::before_release;
pub use listener::Listener;
pub(crate) use memory::SealedMemory;
pub use ring::Ring;

use crate::{Access, allocation::Live, health::Health, site::Caller, span::Span, trace::Event};

/// Whether a buffer has ever been given to another process or driver, or came from one.
pub(crate) fn has_crossed(live: &Live) -> bool {
    live.keepsake::<export::Exports>().is_some()
        || live.keepsake::<import::Opened>().is_some()
        || live.keepsake::<crate::backend::Exposed>().is_some()
}

/// Shows a share in its device's trace while it lives.
struct Traced {
    health: Arc<Health>,
    share: u64,
}

impl Traced {
    fn new(span: &Span, peer: &Arc<str>, received: bool, access: Access, caller: Caller) -> Self {
        static SHARES: AtomicU64 = AtomicU64::new(1);
        let (share, health) =
            (SHARES.fetch_add(1, Ordering::Relaxed), span.allocation.device.health.clone());
        let (buffer, peer, site) = (span.allocation.generation, peer.clone(), caller.into());
        health
            .recorder
            .begin_share(share, Event::Share { share, buffer, peer, received, access, site });
        Self { health, share }
    }
}

impl Drop for Traced {
    fn drop(&mut self) {
        if !self.health.is_forked() {
            self.health.recorder.end_share(self.share);
        }
    }
}
