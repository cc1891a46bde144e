//! Bytes from a buffer to the host.
//!
//! A read gives the bytes as they are at its place in the queue, but a large one does not fit in
//! the staging. It stages what fits, and more as the caller takes the pieces. If the buffer is
//! about to change before that, the change first makes the read stage the rest, over the limit.

use std::{collections::VecDeque, ops::Range, panic::Location, sync::Arc};

use bytemuck::Pod;
use parking_lot::Mutex;

use super::Queue;
use crate::{
    Buffer, Error, Fence, Pending, Result, SlowPath,
    backend::{Command, Region},
    lane::{Chunk, Intent, PIECE, Use},
    site::Caller,
    span::Span,
    trace::Verb,
    tracker::overlap,
};

impl Queue {
    /// The elements of `from`, as the work submitted so far leaves them. Later work, and freeing
    /// the buffer, do not change the result.
    ///
    /// # Errors
    /// The result is [`Error::HostMemory`] if the host has no memory for it.
    #[track_caller]
    pub fn read<T: Pod>(&self, from: &Buffer<T>) -> Pending<Vec<T>> {
        match zeroed_vec(from) {
            Ok(target) => self.read_to(&from.span, target, |vec| bytemuck::cast_slice_mut(vec)),
            Err(error) => Pending::ready(Err(error)),
        }
    }

    /// Like [`read`](Self::read), into the caller's slice, which the result hands back.
    ///
    /// # Errors
    /// The result is [`Error::LengthMismatch`] unless the two are equally long.
    #[track_caller]
    pub fn read_into<'a, T: Pod>(&self, from: &Buffer<T>, to: &'a mut [T]) -> Pending<&'a mut [T]> {
        if from.len() != to.len() as u64 {
            return Pending::ready(Err(Error::LengthMismatch {
                from: from.len(),
                to: to.len() as u64,
            }));
        }
        self.read_to(&from.span, to, |slice| bytemuck::cast_slice_mut(slice))
    }

    #[track_caller]
    fn read_to<R>(&self, from: &Span, target: R, bytes: fn(&mut R) -> &mut [u8]) -> Pending<R> {
        match ReadBack::start(self, from, Location::caller()) {
            Ok(read) => Pending::reading(read, target, bytes),
            Err(error) => Pending::ready(Err(error)),
        }
    }
}

/// Room on the host for the elements of `buffer`.
pub(crate) fn zeroed_vec<T: Pod>(buffer: &Buffer<T>) -> Result<Vec<T>> {
    let len = usize::try_from(buffer.len()).ok();
    let vec = len.and_then(|len| bytemuck::allocation::try_zeroed_vec(len).ok());
    vec.ok_or(Error::HostMemory { bytes: buffer.byte_len() })
}

pub(crate) struct ReadBack {
    progress: Mutex<Progress>,
    queue: Queue,
    caller: Caller,
}

#[derive(Default)]
struct Progress {
    /// The bytes that are still to be staged.
    unstaged: Option<Span>,
    staged: VecDeque<Piece>,
    delivered: u64,
    failure: Option<Error>,
}

struct Piece {
    chunk: Chunk,
    /// Staging moves whole words, so the bytes may start a little way in.
    at: u64,
    bytes: usize,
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

/// How much a read may stage when the lane's staging is all in use.
#[derive(Clone, Copy)]
enum Overdraft {
    None,
    /// One piece, so that reads which nobody collects cannot starve this one.
    OnePiece,
    Everything,
}

impl ReadBack {
    pub(crate) fn start(queue: &Queue, from: &Span, caller: Caller) -> Result<Arc<Self>> {
        queue.submit_nothing(&[Use::of(from, Intent::Read)])?;
        let progress = Mutex::new(Progress { unstaged: Some(from.clone()), ..Progress::default() });
        let read = Arc::new(Self { progress, queue: queue.clone(), caller });
        let mut progress = read.progress.lock();
        if from.bytes == 0 {
            read.stop_staging(&mut progress);
            drop(progress);
            return Ok(read);
        }
        // A holder's writes do not announce themselves, so they cannot be waited out.
        let may_change_unseen = from.allocation.add_reader(&read);
        read.stage(
            &mut progress,
            if may_change_unseen { Overdraft::Everything } else { Overdraft::None },
        )?;
        drop(progress);
        Ok(read)
    }

    /// Copies the finished pieces into `target`. Returns the fence to wait for, if more are to come.
    pub fn advance(&self, target: &mut [u8]) -> Result<Option<Fence>> {
        loop {
            let delivered = self.progress.lock().delivered as usize;
            match self.next_piece(&mut target[delivered..])? {
                Next::Piece { .. } => {}
                Next::After(fence) => return Ok(Some(fence)),
                Next::Done => return Ok(None),
            }
        }
    }

    /// Copies the next piece, of at most [`PIECE`] bytes, to the start of `into`.
    pub(crate) fn next_piece(&self, into: &mut [u8]) -> Result<Next> {
        let (device, lane) = (&self.queue.device, &self.queue.lane);
        let progress = &mut *self.progress.lock();
        progress.failure.clone().map_or(Ok(()), Err)?;
        self.stage(progress, Overdraft::OnePiece)?;
        let Some(&Piece { ref chunk, at, bytes }) = progress.staged.front() else {
            return Ok(Next::Done);
        };
        let fence = Fence { timeline: lane.timeline, value: chunk.busy_until };
        if !fence.is_reached()? {
            return Ok(Next::After(fence));
        }
        let copied = device.backend.read_staging(&chunk.object, at, &mut into[..bytes]);
        copied.map_err(|fault| device.health.explain(fault))?;
        let start = progress.delivered;
        progress.delivered += bytes as u64;
        self.give_back(progress.staged.pop_front());
        Ok(Next::Piece { start, bytes })
    }

    /// Stages the rest now if `changing` bytes are part of it.
    pub fn stage_before_change(&self, changing: &Range<u64>, changed_at: Caller) {
        let progress = &mut *self.progress.lock();
        if let Some(unstaged) =
            progress.unstaged.as_ref().filter(|rest| overlap(&rest.range(), changing))
        {
            self.queue.device.note_slow_path(SlowPath::OvertakenRead, unstaged.bytes, changed_at);
            if let Err(error) = self.stage(progress, Overdraft::Everything) {
                progress.failure = Some(error);
                self.stop_staging(progress);
            }
        }
    }

    fn stage(&self, progress: &mut Progress, overdraft: Overdraft) -> Result<()> {
        let already = progress.staged.len();
        while let Some(rest) = &mut progress.unstaged {
            let force = match overdraft {
                Overdraft::None => false,
                Overdraft::OnePiece => progress.staged.is_empty(),
                Overdraft::Everything => true,
            };
            let Some(piece) = self.stage_piece(rest, force)? else { break };
            rest.offset += piece.bytes as u64;
            rest.bytes -= piece.bytes as u64;
            progress.staged.push_back(piece);
            if rest.bytes == 0 {
                self.stop_staging(progress);
            }
        }
        if progress.staged.len() > already { self.queue.flush() } else { Ok(()) }
    }

    fn stage_piece(&self, span: &Span, force: bool) -> Result<Option<Piece>> {
        let Self { queue, caller, .. } = self;
        let alignment = queue.device.rules.transfer_alignment;
        let at = span.offset % alignment;
        let bytes = span.bytes.min(PIECE - at);
        let widened = (at + bytes).next_multiple_of(alignment);
        let chunk =
            queue.lane.downloads.lock().take(widened, force, &queue.device, queue.lane.timeline)?;
        let Some(chunk) = chunk else { return Ok(None) };

        let mut piece = Piece { chunk, at, bytes: bytes as usize };
        let uses = [Use { span, bytes: span.offset..span.offset + bytes, intent: Intent::Read }];
        let submitted = queue.submit(Verb::Read, &uses, caller, |work, regions| {
            piece.chunk.busy_until = work.point.value();
            let from = Region { offset: regions[0].offset - at, bytes: widened, ..regions[0] };
            work.record(Command::Download { from, staging: &piece.chunk.object })
        });
        match submitted {
            Ok(_) => Ok(Some(piece)),
            Err(error) => {
                self.give_back([piece]);
                Err(error)
            }
        }
    }

    fn stop_staging(&self, progress: &mut Progress) {
        if let Some(span) = progress.unstaged.take() {
            span.allocation.remove_reader(self);
        }
    }

    fn give_back(&self, pieces: impl IntoIterator<Item = Piece>) {
        let mut chunks = self.queue.lane.downloads.lock();
        pieces.into_iter().for_each(|piece| chunks.give_back(piece.chunk));
        chunks.shrink_to_limit(self.queue.lane.timeline);
    }
}

impl Drop for ReadBack {
    fn drop(&mut self) {
        let mut progress = std::mem::take(self.progress.get_mut());
        self.stop_staging(&mut progress);
        self.give_back(progress.staged);
    }
}
