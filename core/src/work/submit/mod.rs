//! The one path that every step takes: admit, order, record, track.

mod encoder;
mod locked;
mod submission;

use super::{
    queue::QueueCore,
    step::{Action, Intent, Step, Use},
};
use crate::{
    backend::{Fence, is_done},
    foreign::Mutex,
    ordering::allocation::RawBuffer,
    trace::WaitReason,
    values::{CAN_BLOCK, Caller, Patience, Result},
};
use submission::{Obstacle, Submission};

/// Only a peer copy holds locks of two devices, so taking them one copy at a time cannot deadlock.
static PEER_TURN: Mutex<()> = Mutex::new(());

pub(crate) enum Attempt {
    Submitted(Fence),
    /// Nothing was submitted, since the stream has too much in flight.
    Blocked(Fence),
}

impl QueueCore {
    /// Submits a step whose handles have been checked, and waits for room if it must.
    #[inline]
    pub fn submit_step(&self, step: Step<'_>, caller: Caller) -> Result<Fence> {
        loop {
            match self.try_submit(step, step.action.patience(), caller)? {
                Attempt::Submitted(fence) => return Ok(fence),
                Attempt::Blocked(fence) => fence.block(None, WaitReason::Staging, caller)?,
            }
        }
    }

    /// Waits until the stream takes more work, for a call whose steps do not.
    pub fn wait_for_room(&self, caller: Caller) -> Result<()> {
        let backlog = self.stream.lock(&self.device).backlog().filter(|_| CAN_BLOCK);
        backlog.map_or(Ok(()), |fence| fence.block(None, WaitReason::Staging, caller))
    }

    /// Never waits for a fence. With `patience` it may start a full batch on this thread.
    pub fn try_submit(
        &self,
        step: Step<'_>,
        patience: Patience,
        caller: Caller,
    ) -> Result<Attempt> {
        let mut are_limits_binding = true;
        loop {
            // A forked child must not take the lock.
            self.device.health.check()?;
            let mut submission = Submission::begin(self, step, caller);
            let Some(obstacle) = submission.admit(are_limits_binding)? else {
                let outcome = submission.order().and_then(|()| submission.record());
                let (fence, was_flushed) = submission.finish(outcome, patience)?;
                drop(submission);
                if was_flushed && patience == Patience::MayWait {
                    self.device.backend.start();
                    self.device.health.check()?;
                }
                return Ok(Attempt::Submitted(fence));
            };
            drop(submission);
            match obstacle {
                Obstacle::Readers(readers) => readers.stage(caller),
                Obstacle::Work(fence) if CAN_BLOCK => {
                    return Ok(Attempt::Blocked(fence));
                }
                // The backend may finish the work on this thread. If not, the step goes over the limit.
                Obstacle::Work(fence) => {
                    drop(self.device.backend.before_blocking(fence, None));
                    are_limits_binding = is_done(fence)?;
                }
            }
        }
    }

    /// Copies from a peer, in the order of both this queue and `source`.
    pub fn copy_from_peer(
        &self,
        source: &Self,
        from: &RawBuffer,
        to: &RawBuffer,
        caller: Caller,
    ) -> Result<Fence> {
        let (reads, writes) = ([Use::of(from, Intent::Read)], [Use::of(to, Intent::Overwrite)]);
        let step = |uses| Step { action: &Action::CopyBetweenPeers, uses };
        loop {
            self.device.health.check().and(source.device.health.check())?;
            let turn = PEER_TURN.lock();
            let mut ours = Submission::begin(self, step(&writes), caller);
            let mut theirs = Submission::begin(source, step(&reads), caller);
            let Some(obstacle) = ours.admit(true)?.or(theirs.admit(true)?) else {
                let outcome = ours.order().and_then(|()| theirs.order());
                let outcome = outcome.and_then(|()| ours.record_copy_from(&theirs));
                let theirs = theirs.finish(outcome.clone(), Patience::NeverWaits);
                return theirs
                    .and(ours.finish(outcome, Patience::NeverWaits))
                    .map(|(fence, _)| fence);
            };
            drop((theirs, ours, turn));
            match obstacle {
                Obstacle::Readers(readers) => readers.stage(caller),
                Obstacle::Work(fence) => fence.block(None, WaitReason::Staging, caller)?,
            }
        }
    }
}
