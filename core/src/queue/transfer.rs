//! Bytes from one device to another.

use std::panic::Location;

use bytemuck::Pod;
use parking_lot::Mutex;

use super::{Queue, ReadBack, read::Next};
use crate::{
    Buffer, Error, Fence, Pending, Result,
    lane::{Intent, PIECE, Use},
    site::Caller,
    span::Span,
    trace::Verb,
};

/// Only a peer copy holds locks of two devices, so taking them one copy at a time cannot deadlock.
static PEER_TURN: Mutex<()> = Mutex::new(());

impl Queue {
    /// Copies `from`, a buffer of any device and any backend, to `to`, a buffer of this one.
    ///
    /// Peers copy directly. Otherwise the bytes pass through the host in pieces as the result is
    /// waited for, so `to` has them only once that is ready. `from` may be changed or freed at once.
    ///
    /// # Errors
    /// The result is [`Error::LengthMismatch`], or an error of any call to either device's queue.
    #[track_caller]
    pub fn transfer<T: Pod>(&self, from: &Buffer<T>, to: &Buffer<T>) -> Pending<()> {
        if from.len() != to.len() {
            return Pending::ready(Err(Error::LengthMismatch { from: from.len(), to: to.len() }));
        }
        let started =
            self.start_transfer(&from.device().queue(), &from.span, &to.span, Location::caller());
        started.unwrap_or_else(|error| Pending::ready(Err(error)))
    }

    fn start_transfer(
        &self,
        source: &Self,
        from: &Span,
        to: &Span,
        caller: Caller,
    ) -> Result<Pending<()>> {
        source.submit_nothing(&[Use::of(from, Intent::Read)])?;
        let idle = self.submit_nothing(&[Use::of(to, Intent::Overwrite)])?;
        let fence = if from.bytes == 0 {
            idle
        } else if source.device() == self.device() {
            self.copy_bytes(from, to, caller)?
        } else if self.device.backend.is_peer(&*source.device.backend) {
            // A source that is lost first leaves other bytes to copy, so its fence counts too.
            let copied = self.copy_from_peer(source, from, to, caller)?;
            return Ok(Pending::after(vec![source.fence(), copied], ()));
        } else {
            return Ok(self.relay(ReadBack::start(source, from, caller)?, to.clone(), caller));
        };
        Ok(fence.into_future())
    }

    fn copy_from_peer(
        &self,
        source: &Self,
        from: &Span,
        to: &Span,
        caller: Caller,
    ) -> Result<Fence> {
        let _turn = PEER_TURN.lock();
        let (reads, writes) = ([Use::of(from, Intent::Read)], [Use::of(to, Intent::Overwrite)]);
        let mut lane = self.begin(&writes, caller)?;
        lane.submit(&self.submission(Verb::Copy, &writes, caller), |work, to| {
            let copied = source.submit(Verb::Copy, &reads, caller, |source_work, from| {
                work.copy_from_peer(source_work, from[0], to[0])
            });
            copied.map(drop)
        })
    }

    fn relay(&self, read: std::sync::Arc<ReadBack>, to: Span, caller: Caller) -> Pending<()> {
        let (queue, mut written) = (self.clone(), self.fence());
        let mut piece = vec![0; to.bytes.min(PIECE) as usize];
        let steps = move || loop {
            match read.next_piece(&mut piece)? {
                Next::Piece { start, bytes } => {
                    written = queue.write_bytes(
                        &to.part(start, bytes as u64),
                        &piece[..bytes],
                        caller,
                    )?;
                }
                Next::After(fence) => return Ok(Some(fence)),
                Next::Done => return Ok((!written.is_reached()?).then_some(written)),
            }
        };
        Pending::steps(Box::new(steps), ())
    }
}
