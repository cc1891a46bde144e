//! Bytes from a buffer to the host.
//!
//! A read gives the bytes as they are at its place in the queue, but a large one does not fit in
//! the staging. It stages what fits, and more as the caller takes the pieces. If the buffer is
//! about to change before that, the change first makes the read stage the rest, over the limit.

use std::{
    collections::VecDeque,
    sync::{Arc, Weak},
};

use super::{
    queue::QueueCore,
    step::{Action, Intent, Step, Use},
};
use crate::{
    backend::Fence,
    foreign::{Foreign, Mutex},
    ordering::{
        allocation::{Live, PendingRead, RawBuffer},
        downloads::{Finished, Piece},
        staging::PIECE,
    },
    values::{Access, Caller, Error, Patience, Result, SlowPath},
};

pub(crate) struct ReadBack {
    state: Mutex<ReadState>,
    pub queue: QueueCore,
    caller: Caller,
    own: Weak<Self>,
}

#[derive(Default)]
struct ReadState {
    /// The bytes that are still to be staged, and that its allocation lists it as a reader of.
    unstaged: Option<RawBuffer>,
    /// The names of its pieces among the stream's downloads.
    staged: VecDeque<u64>,
    delivered: u64,
    was_overtaken: bool,
    failure: Option<Error>,
}

pub(crate) enum Next {
    /// `bytes` arrived, which are those from `start` on.
    Piece {
        start: u64,
        bytes: usize,
    },
    After(Fence),
    Done,
}

/// How far one part of a long transfer has brought it.
pub(crate) enum Advance {
    Done,
    /// It can go on at once.
    More,
    Needs(Fence),
}

/// How much a read may stage when the stream's staging is all in use.
#[derive(Clone, Copy)]
enum Overdraft {
    None,
    /// One piece, so that reads which nobody collects cannot starve this one.
    OnePiece,
    Everything,
}

impl ReadBack {
    /// Waits only if the bytes are leased for writing, and then as taking a lease does.
    pub fn start(queue: &QueueCore, from: &RawBuffer, caller: Caller) -> Result<Arc<Self>> {
        queue.refuse_in_capture("a read")?;
        queue.check_handles(&[Use::of(from, Intent::Read)])?;
        if !is_leased(from.live(&mut from.allocation.state.lock())?, from, queue)? {
            return Self::begin(queue, from, caller);
        }
        queue.stream.throttle_downloads();
        queue.wait_for_room(caller)?;
        // The borrower's next work goes straight to the driver, so this must be there first.
        Self::begin(queue, from, caller)
            .and_then(|read| queue.flush(Patience::MayWait).map(|()| read))
    }

    fn begin(queue: &QueueCore, from: &RawBuffer, caller: Caller) -> Result<Arc<Self>> {
        let read = Arc::new_cyclic(|own| Self {
            state: Mutex::default(),
            queue: queue.clone(),
            caller,
            own: own.clone(),
        });
        let mut state = read.state.lock();
        let is_one_piece = from.bytes > 0 && read.piece_bytes(from) == from.bytes;
        if is_one_piece && let Some(piece) = read.stage_piece(from, false, false)? {
            state.staged.push_back(piece);
            queue.flush(Patience::NeverWaits)?;
        } else {
            let mut allocation = from.allocation.state.lock();
            let live = from.live(&mut allocation)?;
            // A lease's writes do not announce themselves, so they cannot be waited out.
            let is_leased = is_leased(live, from, queue)?;
            live.move_reader(read.own.clone(), 0..0, from.range());
            drop(allocation);
            state.unstaged = (from.bytes > 0).then(|| from.clone());
            read.stage(
                &mut state,
                if is_leased { Overdraft::Everything } else { Overdraft::None },
            )?;
        }
        drop(state);
        Ok(read)
    }

    /// Copies the next piece to its place in `target`. Never waits.
    pub fn advance(&self, target: &mut [u8]) -> Result<Advance> {
        let delivered = self.state.lock().delivered as usize;
        Ok(match self.next_piece(&mut target[delivered..])? {
            Next::Piece { bytes, .. } if delivered + bytes < target.len() => Advance::More,
            Next::Piece { .. } | Next::Done => Advance::Done,
            Next::After(fence) => Advance::Needs(fence),
        })
    }

    /// Fills `target`, with `wait` for each piece that has yet to come.
    pub fn finish(&self, target: &mut [u8], wait: impl Fn(Fence) -> Result<()>) -> Result<()> {
        loop {
            match self.advance(target)? {
                Advance::Done => return Ok(()),
                Advance::More => {}
                Advance::Needs(fence) => wait(fence)?,
            }
        }
    }

    /// Copies the next piece, of at most [`PIECE`] bytes, to the start of `into`. Never waits.
    pub fn next_piece(&self, into: &mut [u8]) -> Result<Next> {
        let QueueCore { device, stream, .. } = &self.queue;
        let state = &mut *self.state.lock();
        state.failure.clone().map_or(Ok(()), Err)?;
        if state.staged.is_empty()
            && state.unstaged.is_some()
            && let Some(oldest) = stream.downloads.lock().congestion()
        {
            return Ok(Next::After(stream.fence(oldest)));
        }
        self.stage(state, Overdraft::OnePiece)?;
        let Some(&value) = state.staged.front() else { return Ok(Next::Done) };
        if !stream.fence(value).test()? {
            return Ok(Next::After(stream.fence(value)));
        }
        state.staged.pop_front();
        let finished = stream.downloads.lock().collect(value);
        let copied = match finished {
            Some(Finished::Staged(piece)) => {
                let copied = piece.copy_to(&mut into[..piece.bytes], device).map(|()| piece.bytes);
                stream.downloads.lock().give_back(piece.chunk);
                copied
            }
            Some(Finished::Spilled(bytes)) => bytes.map(|bytes| {
                into[..bytes.len()].copy_from_slice(&bytes);
                bytes.len()
            }),
            None => Err(Error::Taken),
        };
        let bytes = copied.inspect_err(|error| state.failure = Some(error.clone()))?;
        state.delivered += bytes as u64;
        Ok(Next::Piece { start: state.delivered - bytes as u64, bytes })
    }

    fn stage(&self, state: &mut ReadState, overdraft: Overdraft) -> Result<()> {
        let already = state.staged.len();
        if let Overdraft::Everything = overdraft {
            state.was_overtaken = true;
            self.queue.stream.throttle_downloads();
        }
        while let Some(rest) = &state.unstaged {
            let force = match overdraft {
                Overdraft::None => false,
                Overdraft::OnePiece => state.staged.is_empty(),
                Overdraft::Everything => true,
            };
            let bytes = self.piece_bytes(rest);
            let Some(piece) = self.stage_piece(rest, force, true)? else { break };
            state.staged.push_back(piece);
            self.pass_over(state, bytes);
        }
        if state.staged.len() > already { self.queue.flush(Patience::NeverWaits) } else { Ok(()) }
    }

    /// The size of the piece that `rest` begins with.
    fn piece_bytes(&self, rest: &RawBuffer) -> u64 {
        rest.bytes.min(PIECE - rest.offset % self.queue.device.rules.transfer_alignment)
    }

    /// Returns the piece's name, unless there is no room for it.
    fn stage_piece(&self, rest: &RawBuffer, force: bool, is_accepted: bool) -> Result<Option<u64>> {
        let QueueCore { device, stream, .. } = &self.queue;
        let (alignment, bytes) = (device.rules.transfer_alignment, self.piece_bytes(rest));
        let lead = rest.offset % alignment;
        let widened = (lead + bytes).next_multiple_of(alignment);
        let chunk = stream.downloads.lock().take_chunk(widened, force, device)?;
        let Some(mut chunk) = chunk else { return Ok(None) };
        let action =
            &Action::Download { staging: &chunk.object, lead, bytes: widened, is_accepted };
        let uses = &[Use::part(rest, 0, bytes, Intent::Read)];
        let submitted = self.queue.submit_step(Step { action, uses }, self.caller);
        // A step that has failed may have left its command in the stream.
        let value = submitted.as_ref().map_or(stream.timeline.submitted(), |fence| fence.value);
        chunk.busy_until = value;
        match submitted {
            Ok(_) => stream.downloads.lock().add(Piece { chunk, at: lead, bytes: bytes as usize }),
            Err(_) => stream.downloads.lock().give_back(chunk),
        }
        submitted.map(|_| Some(value))
    }

    /// Takes up to `bytes` off what is still to be staged.
    fn pass_over(&self, state: &mut ReadState, bytes: u64) {
        let Some(rest) = &mut state.unstaged else { return };
        let (before, bytes) = (rest.range(), bytes.min(rest.bytes));
        (rest.offset, rest.bytes) = (rest.offset + bytes, rest.bytes - bytes);
        if let Some(live) = &mut rest.allocation.state.lock().live {
            live.move_reader(self.own.clone(), before, rest.range());
        }
        // It may be the last handle, whose release calls upward.
        drop(state.unstaged.take_if(|rest| rest.bytes == 0).map(Foreign::new));
    }
}

/// Whether `queue` has lent these bytes for writing. Fails if any other hold keeps it from reading them.
fn is_leased(live: &Live, from: &RawBuffer, queue: &QueueCore) -> Result<bool> {
    Use::of(from, Intent::Read).check_holds(live, queue.stream.id)?;
    Ok(live
        .holds()
        .is_some_and(|it| it.conflict(&from.pass, &from.range(), Access::Read, None).is_some()))
}

impl PendingRead for ReadBack {
    fn stage_the_rest(&self, changed_at: Caller) {
        let state = &mut *self.state.lock();
        if let Some(rest) = &state.unstaged {
            self.queue.device.note_slow_path(SlowPath::OvertakenRead, rest.bytes, changed_at);
            if let Err(error) = self.stage(state, Overdraft::Everything) {
                state.failure = Some(error);
                self.pass_over(state, u64::MAX);
            }
        }
    }
}

impl Drop for ReadBack {
    fn drop(&mut self) {
        let mut state = std::mem::take(self.state.get_mut());
        if !self.queue.device.health.is_forked() {
            self.pass_over(&mut state, u64::MAX);
            self.queue.stream.abandon_downloads(state.staged, state.was_overtaken);
        }
    }
}

impl Advance {
    /// For something that only waits for `fences`.
    pub fn past(fences: &[Fence]) -> Result<Self> {
        for fence in fences {
            if !fence.test()? {
                return Ok(Self::Needs(*fence));
            }
        }
        Ok(Self::Done)
    }
}
