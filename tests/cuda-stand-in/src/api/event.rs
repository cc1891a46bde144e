//! Events, each of which holds the work that its stream had when it was last recorded.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::require;
use crate::abi::*;
use crate::context::Owner;
use crate::driver::{Driver, Locked};
use crate::objection::Offence;
use crate::schedule::{self, CapturePoint, Clock, Work};

#[derive(Clone)]
pub struct Event {
    pub owner: Owner,
    timed: bool,
    state: State,
}

#[derive(Clone)]
enum State {
    Fresh,
    Recorded(Clock, Option<Arc<OnceLock<Instant>>>),
    Captured(CapturePoint),
}

entry_points!(
    #[since(2000)]
    fn cuEventCreate(d: &mut Locked, out: Out<CUevent>, flags: u32) -> Status {
        type Flags = CUevent_flags;
        let owner = d.current()?;
        if flags & Flags::INTERPROCESS.0 != 0 {
            return d.unsupported("events shared between processes");
        }
        require(flags & !(Flags::BLOCKING_SYNC.0 | Flags::DISABLE_TIMING.0) == 0)?;
        let handle = CUevent(d.new_handle());
        out.set(handle)?;
        let timed = flags & Flags::DISABLE_TIMING.0 == 0;
        d.events.insert(handle, Event { owner, timed, state: State::Fresh });
        Ok(())
    }

    #[since(4000)]
    fn cuEventDestroy_v2(d: &mut Locked, event: CUevent) -> Status {
        let owner = d.event(event)?.owner;
        d.require_bound(owner, "event")?;
        d.events.remove(&event);
        d.health(owner.device)
    }

    #[since(2000)]
    fn cuEventRecord(d: &mut Locked, event: CUevent, stream: CUstream) -> Status {
        record(d, event, stream)
    }

    #[since(11010)]
    fn cuEventRecordWithFlags(
        d: &mut Locked,
        event: CUevent,
        stream: CUstream,
        flags: u32,
    ) -> Status {
        if flags != 0 { d.unsupported("external event nodes") } else { record(d, event, stream) }
    }

    #[since(2000)]
    fn cuEventQuery(d: &mut Locked, event: CUevent) -> Status {
        let (work, device) = work_of(d, event)?;
        schedule::poll(d, &work, device)
    }

    #[since(2000)]
    fn cuEventSynchronize(d: &mut Locked, event: CUevent) -> Status {
        let (work, device) = work_of(d, event)?;
        schedule::synchronise(d, &work, device)
    }

    #[since(3020)]
    fn cuStreamWaitEvent(d: &mut Locked, stream: CUstream, event: CUevent, flags: u32) -> Status {
        let slot = d.stream(stream)?;
        if flags != 0 {
            return d.unsupported("external event nodes");
        }
        let capturing = d.is_capturing(slot)?;
        match d.event(event)?.state {
            State::Fresh => Ok(()),
            State::Captured(point) => d.join_capture(slot, &point),
            State::Recorded(..) if capturing => {
                d.invalidate_capture(slot, CUresult::STREAM_CAPTURE_ISOLATION)
            }
            State::Recorded(work, _) => {
                d.streams[slot].clock.join(&work);
                Ok(())
            }
        }
    }

    #[since(2000)]
    fn cuEventElapsedTime(d: &mut Locked, ms: Out<f32>, start: CUevent, end: CUevent) -> Status {
        ms.set(elapsed(d, start, end)?)
    }

    #[since(12080)]
    fn cuEventElapsedTime_v2(d: &mut Locked, ms: Out<f32>, start: CUevent, end: CUevent) -> Status {
        ms.set(elapsed(d, start, end)?)
    }
);

fn record(d: &mut Locked, handle: CUevent, stream: CUstream) -> Status {
    let (slot, mut event) = (d.stream(stream)?, d.event(handle)?);
    if event.owner != d.streams[slot].owner {
        let why = format!("the event belongs to {}, and the stream does not", event.owner);
        return d.refuse(Offence::WrongContext, CUresult::INVALID_HANDLE, why);
    }
    d.is_capturing(slot)?;
    event.state = if let Some(point) = d.capture_point(slot) {
        State::Captured(point)
    } else {
        let time = event.timed.then(Arc::default);
        if d.settings.work || event.timed {
            d.enqueue(slot, time.clone().map_or(Work::Nothing, Work::Stamp));
        }
        State::Recorded(d.streams[slot].clock.clone(), time)
    };
    d.events.insert(handle, event);
    Ok(())
}

/// What a query or a wait for this event is about, and its device.
fn work_of(d: &mut Locked, event: CUevent) -> Status<(Clock, usize)> {
    let Event { owner, state, .. } = d.event(event)?;
    let work = match state {
        State::Fresh => Clock::default(),
        State::Recorded(work, _) => work,
        State::Captured(point) => return d.misuse_point(&point, CUresult::CAPTURED_EVENT),
    };
    d.forbid_during_capture().map(|()| (work, owner.device))
}

fn elapsed(d: &mut Locked, start: CUevent, end: CUevent) -> Status<f32> {
    let (start, end) = (d.event(start)?, d.event(end)?);
    d.health(start.owner.device)?;
    let (State::Recorded(_, Some(from)), State::Recorded(_, Some(to)), true) =
        (start.state, end.state, start.owner == end.owner)
    else {
        return Err(CUresult::INVALID_HANDLE);
    };
    let (&from, &to) = from.get().zip(to.get()).ok_or(CUresult::NOT_READY)?;
    Ok(1e3 * ((to - from).as_secs_f32() - (from - to).as_secs_f32()))
}

impl Driver {
    fn event(&mut self, handle: CUevent) -> Status<Event> {
        self.events.get(&handle).cloned().map_or_else(|| self.unknown("event", handle.0), Ok)
    }
}
