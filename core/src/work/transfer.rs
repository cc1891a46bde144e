//! Bytes from one device to another.

use std::{ops::Range, sync::Arc};

use super::{
    copy::CopyAll,
    queue::QueueCore,
    read::{Advance, Next, ReadBack},
    step::{Intent, Step, Use},
    submit::Attempt,
    write::Write,
};
use crate::{
    backend::Fence,
    ordering::{allocation::RawBuffer, staging::PIECE},
    trace::WaitReason,
    values::{Caller, Patience, Result},
};

pub(crate) enum Transfer {
    Submitted(Vec<Fence>),
    Relayed(Box<Relay>),
}

/// A transfer through the host, which goes on as it is [advanced](Self::advance).
pub(crate) struct Relay {
    read: Arc<ReadBack>,
    queue: QueueCore,
    to: RawBuffer,
    piece: Vec<u8>,
    /// Where the piece starts in the buffer.
    start: u64,
    /// The part of the piece that is still to be written.
    unwritten: Range<usize>,
    written: Fence,
    caller: Caller,
}

impl QueueCore {
    /// Begins to copy `from`, a buffer of `source`'s device, to `to`, which is as long.
    pub fn transfer(
        &self,
        source: &Self,
        from: &RawBuffer,
        to: &RawBuffer,
        caller: Caller,
    ) -> Result<Transfer> {
        source.check(&[Use::of(from, Intent::Read)])?;
        self.check(&[Use::of(to, Intent::Overwrite)])?;
        let is_within_device = Arc::ptr_eq(&source.device, &self.device);
        self.refuse_in_capture("a transfer")?;
        source.refuse_in_capture("a transfer")?;
        Ok(Transfer::Submitted(if from.bytes == 0 {
            vec![self.fence()]
        } else if is_within_device {
            vec![self.run(&CopyAll { from, to }, caller)?]
        } else if self.device.backend.is_peer(&*source.device.backend) {
            let copied = self.copy_from_peer(source, from, to, caller)?;
            // A source that is lost first leaves other bytes to copy, so its fence counts too.
            vec![source.fence(), copied]
        } else {
            return Ok(Transfer::Relayed(Box::new(Relay {
                read: ReadBack::start(source, from, caller)?,
                queue: self.clone(),
                to: to.clone(),
                piece: vec![0; to.bytes.min(PIECE) as usize],
                start: 0,
                unwritten: 0..0,
                written: self.fence(),
                caller,
            })));
        }))
    }
}

impl Transfer {
    /// Never waits.
    pub fn advance(&mut self) -> Result<Advance> {
        match self {
            Self::Submitted(fences) => Advance::past(fences),
            Self::Relayed(relay) => relay.advance(),
        }
    }

    pub fn finish(&mut self, reason: WaitReason, caller: Caller) -> Result<()> {
        loop {
            match self.advance()? {
                Advance::Done => return Ok(()),
                Advance::More => {}
                Advance::Needs(fence) => fence.block(None, reason, caller)?,
            }
        }
    }
}

impl Relay {
    /// Never waits.
    pub fn advance(&mut self) -> Result<Advance> {
        if self.unwritten.is_empty() {
            match self.read.next_piece(&mut self.piece)? {
                Next::Piece { start, bytes } => (self.start, self.unwritten) = (start, 0..bytes),
                Next::After(fence) => return Ok(Advance::Needs(fence)),
                Next::Done if self.written.test()? => return Ok(Advance::Done),
                Next::Done => return Ok(Advance::Needs(self.written)),
            }
        }
        let data = &self.piece[self.unwritten.clone()];
        let to = &self.to.part(self.start + self.unwritten.start as u64, data.len() as u64);
        for (action, part) in (Write { to, data }).pieces() {
            let (bytes, step) =
                (part.bytes.end - part.bytes.start, Step { action: &action, uses: &[part] });
            match self.queue.try_submit(step, Patience::NeverWaits, self.caller)? {
                Attempt::Submitted(fence) => self.written = fence,
                Attempt::Blocked(fence) => return fence.start().map(|()| Advance::Needs(fence)),
            }
            self.unwritten.start += bytes as usize;
        }
        Ok(Advance::More)
    }
}
