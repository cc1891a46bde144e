//! One step on its way to a stream, with the stream and the step's allocations locked.

use std::sync::atomic::Ordering;

use super::{encoder::Encoder, locked::Locked};
use crate::{
    backend::Fence,
    ordering::{
        allocation::{Live, Overtaken},
        stream::LockedStream,
        tracker::WHOLE,
    },
    trace::{BufferAccess, Event},
    values::{Access, Caller, Frontier, HoldKind, Patience, Point, Result, StreamId},
    work::{
        queue::QueueCore,
        record::Record,
        step::{Action, Intent, Step, Use},
    },
};

/// Of a replay's accesses and kernels, so that its line stays within the limit of a trace.
const MOST_LISTED: usize = 2048;

pub(super) struct Submission<'a> {
    queue: &'a QueueCore,
    step: Step<'a>,
    caller: Caller,
    point: Point,
    /// The stream follows its hazards, so later work may follow this in their place.
    is_ordered: bool,
    allocations: Locked<'a>,
    stream: LockedStream<'a>,
}

/// What must happen before a step can be submitted. Neither may with a lock held.
pub(super) enum Obstacle {
    Readers(Overtaken),
    Work(Fence),
}

impl<'a> Submission<'a> {
    #[inline(always)]
    pub fn begin(queue: &'a QueueCore, step: Step<'a>, caller: Caller) -> Self {
        let stream = queue.stream.lock(&queue.device);
        Self {
            queue,
            step,
            caller,
            point: stream.next_point(step.action.weight()),
            is_ordered: false,
            allocations: Locked::default(),
            stream,
        }
    }

    /// Checks the step against the present state of its buffers. Unless the stream's limits
    /// `are_binding`, it goes over them.
    #[inline(always)]
    pub fn admit(&mut self, are_binding: bool) -> Result<Option<Obstacle>> {
        let Step { action, uses } = self.step;
        if action.patience() == Patience::MayWait
            && let Some(fence) = self.stream.backlog().filter(|_| are_binding)
        {
            return Ok(Some(Obstacle::Work(fence)));
        }
        if let Action::Upload(data) = action {
            let bytes =
                (data.len() as u64).next_multiple_of(self.queue.device.rules.transfer_alignment);
            if let Some(fence) = self.stream.make_upload_room(bytes)?.filter(|_| are_binding) {
                return Ok(Some(Obstacle::Work(fence)));
            }
        }
        self.allocations.lock(uses);
        if let Action::Replay(replay) = action {
            for buffer in replay.buffers {
                let state = self.allocations.state(&buffer.start());
                buffer.whole.allocation.check_unmoved(state, buffer.resizes)?;
            }
        }
        let mut overtaken = Overtaken::default();
        for each in uses {
            let live = self.allocations.live(each)?;
            if live.has_extras() {
                check_holds(action, each, live, self.point.stream())?;
                live.find_readers(&action.changes(each), &mut overtaken);
            }
        }
        Ok((!overtaken.is_empty()).then_some(Obstacle::Readers(overtaken)))
    }

    /// Writes the zeros that the uses are owed, and makes the stream follow their hazards.
    #[inline(always)]
    pub fn order(&mut self) -> Result<()> {
        let mut encoder =
            Encoder::new(&self.queue.device, &mut self.stream.state, self.point, self.caller);
        let mut hazards = Frontier::default();
        for each in self.step.uses {
            let live = self.allocations.live(each)?;
            let overwrites_on =
                each.intent == Intent::Overwrite && each.bytes.start <= live.uncleared_from;
            if !each.bytes.is_empty() && each.bytes.end > live.uncleared_from && !overwrites_on {
                encoder.clear(live, each.allocation())?;
            }
            let (bytes, access) = match self.step.action {
                // Work may be on bytes of the block that the buffer does not have now.
                Action::Resize(_) => (WHOLE, Access::Write),
                // A transfer that ends the buffer may write all of its last word.
                Action::ClearPadding => {
                    hazards.extend(
                        live.tracker.hazards(each.raw.range(), Access::Read).iter().copied(),
                    );
                    (each.bytes.clone(), each.access())
                }
                _ => (each.bytes.clone(), each.access()),
            };
            live.tracker.visit_hazards(bytes, access, |point| {
                if point.stream() != self.point.stream() {
                    hazards.include(point);
                }
            });
        }
        if !hazards.is_empty() {
            encoder.follow(&hazards)?;
        }
        self.is_ordered = true;
        Ok(())
    }

    #[inline(always)]
    pub fn record(&mut self) -> Result<()> {
        let device = &**self.queue.device;
        let mut encoder = Encoder::new(device, &mut self.stream.state, self.point, self.caller);
        let region = |each: &Use<'_>| self.allocations.region(each, device);
        match *self.step.action {
            Action::Wait(points) => encoder.follow(points),
            Action::Prefetch(to) => encoder.prefetch(region(&self.step.uses[0]), to),
            Action::Timestamp(slot) => encoder.timestamp(slot),
            _ => encoder.record_step(self.step, region),
        }
    }

    pub fn record_copy_from(&mut self, peer: &Submission<'_>) -> Result<()> {
        let (from, to) = (
            peer.allocations.region(&peer.step.uses[0], &peer.queue.device),
            self.allocations.region(&self.step.uses[0], &self.queue.device),
        );
        Encoder::new(&self.queue.device, &mut self.stream.state, self.point, self.caller)
            .copy_from_peer(&*peer.stream.state.backend, from, to)
    }

    /// Tracks the uses and ends the submission. Even if a command has failed, those before it are in
    /// the stream and own its point. Also returns whether it has flushed a full batch.
    #[inline(always)]
    pub fn finish(&mut self, outcome: Result<()>, patience: Patience) -> Result<(Fence, bool)> {
        let QueueCore { device, stream, .. } = self.queue;
        for each in if self.is_ordered { self.step.uses } else { &[] } {
            let (live, allocation) = (self.allocations.live(each)?, each.allocation());
            live.tracker.record(allocation.extent(&each.bytes), each.access(), self.point, |at| {
                device.is_done(at)
            });
            if outcome.is_ok() && !each.bytes.is_empty() {
                let end = each.bytes.end.min(allocation.bytes());
                let may_write_padding = each.access() == Access::Write && end == allocation.bytes();
                live.uncleared_from =
                    if may_write_padding { end } else { live.uncleared_from.max(end) };
            }
        }
        let action = self.step.action;
        if outcome.is_ok() {
            let launches = stream.launches.load(Ordering::Relaxed) + action.launches();
            stream.launches.store(launches, Ordering::Relaxed);
        }
        stream.timeline.set_submitted(self.point.value());
        device.recorder.emit(|| self.event());
        let outcome = outcome.and_then(|()| self.update_buffers());
        self.allocations.unlock();
        self.stream.commit();
        outcome?;
        let was_flushed = self.stream.flush_if_full(action.verb(), action.weight(), patience)?;
        Ok((stream.fence(self.point.value()), was_flushed))
    }

    /// What a step changes besides bytes.
    #[inline(always)]
    fn update_buffers(&mut self) -> Result<()> {
        match (*self.step.action, self.step.uses) {
            (Action::ClearPadding, [padding])
                if !padding.allocation().is_arena() && padding.raw.owns_padding() =>
            {
                self.allocations.live(padding)?.uncleared_from = padding.bytes.end;
            }
            (Action::Resize(bytes), [whole]) => {
                let live = self.allocations.live(whole)?;
                live.tracker.record(WHOLE, Access::Write, self.point, |_| false);
                resize(whole, live, bytes);
                self.allocations.state(whole).note_resize(self.caller);
            }
            (Action::Relocate(bytes), [whole, spare]) => {
                let [live, spare_live] = self.allocations.both(self.step.uses)?;
                std::mem::swap(&mut live.place, &mut spare_live.place);
                std::mem::swap(&mut live.tracker, &mut spare_live.tracker);
                spare.allocation().resize(spare_live, whole.raw.bytes);
                resize(whole, live, bytes);
                self.allocations.state(whole).note_resize(self.caller);
            }
            _ => {}
        }
        Ok(())
    }

    fn event(&self) -> Event {
        let accesses = self.step.uses.iter().map(|each| BufferAccess {
            buffer: each.allocation().generation,
            offset: each.bytes.start,
            // Without the padding, which is no part of the buffer.
            bytes: each.bytes.end.min(each.raw.range().end).saturating_sub(each.bytes.start),
            access: each.access(),
        });
        let (kernel, launches) = match self.step.action {
            Action::Launch { kernel, .. } => (Some(kernel.name.clone()), Vec::new()),
            Action::Replay(replay) => {
                (replay.label.cloned(), replay.launches.iter().take(MOST_LISTED).cloned().collect())
            }
            _ => (None, Vec::new()),
        };
        let (queue, verb, site) = (self.queue.id, self.step.action.verb(), self.caller.into());
        let accesses = accesses.take(MOST_LISTED).collect();
        Event::Submit { queue, fence: self.point, verb, kernel, launches, accesses, site }
    }
}

fn check_holds(action: &Action<'_>, each: &Use<'_>, live: &Live, stream: StreamId) -> Result<()> {
    live.refuse_temporary()?;
    let pass = &each.raw.pass;
    match *action {
        Action::Download { is_accepted: true, .. } => return Ok(()),
        Action::Resize(bytes) | Action::Relocate(bytes) => {
            live.refuse_hold(|holds| {
                holds.conflict(pass, &(bytes..each.bytes.end), Access::Write, None)
            })?;
            live.refuse_hold(|holds| holds.obstacle_to_lengthening(pass, bytes))?;
            let knows_address = |kind| !matches!(kind, HoldKind::Growth | HoldKind::Claim);
            live.refuse_hold(|holds| {
                holds.any_of(knows_address).filter(|_| matches!(action, Action::Relocate(_)))
            })?;
        }
        _ => {}
    }
    each.check_holds(live, stream)
}

fn resize(whole: &Use<'_>, live: &mut Live, bytes: u64) {
    live.holds_mut().lengthen(&whole.raw.pass, bytes);
    whole.allocation().resize(live, bytes);
}
