//! The commands that a submission is made of.

use std::sync::{Arc, OnceLock};

use crate::{
    backend::{Command, Commands, Driver, Fault, Object, Purpose, Region, Stream},
    ordering::{
        allocation::{Allocation, Live},
        staging::Chunk,
        stream::StreamState,
    },
    trace::{Event, Verb},
    values::{Access, Caller, Frontier, Point, Result, Side, SlowPath},
    work::record::Record,
};

/// One submission's way to the stream.
pub(super) struct Encoder<'a> {
    driver: &'a Driver,
    state: &'a mut StreamState,
    point: Point,
    caller: Caller,
}

impl<'a> Encoder<'a> {
    #[inline]
    pub fn new(
        driver: &'a Driver,
        state: &'a mut StreamState,
        point: Point,
        caller: Caller,
    ) -> Self {
        Self { driver, state, point, caller }
    }

    /// Writes the zeros that an allocation still owes.
    pub fn clear(&mut self, live: &mut Live, allocation: &Allocation) -> Result<()> {
        let end = allocation.zeros_end();
        let owed = live.uncleared_from..end;
        if owed.is_empty() {
            return Ok(());
        }
        self.follow(&live.tracker.hazards(owed.clone(), Access::Write))?;
        live.tracker.record(allocation.extent(&owed), Access::Write, self.point, |at| {
            self.driver.is_done(at)
        });
        if let Some(place) = &live.place {
            self.fill(self.padded(place.region(&owed), true), &[0])?;
        }
        live.uncleared_from = end;
        Ok(())
    }

    /// Makes the stream wait for those of `points` that it does not follow already.
    pub fn follow(&mut self, points: &Frontier) -> Result<()> {
        let waiter = self.point;
        for &point in points.iter().filter(|point| point.stream() != waiter.stream()) {
            let unfollowed =
                self.driver.fence_at(point).filter(|_| !self.state.waited.covers(point));
            let (Some(own), Some(fence)) = (self.driver.fence_at(waiter), unfollowed) else {
                continue;
            };
            own.timeline.follow(own.value, fence.timeline, fence.value);
            if !self.driver.is_done(point) {
                self.record(Command::Wait { stream: point.stream(), fence })?;
                self.state.waited.include(point);
                self.driver.counters.queue_waits.increment();
                self.driver.recorder.emit(|| Event::QueueWait { waiter, fence: point });
            }
        }
        Ok(())
    }

    pub fn prefetch(&mut self, region: Region<'_>, to: Side) -> Result<()> {
        self.state.backend.prefetch(region, to).map_err(|fault| self.driver.explain(fault))
    }

    /// Has the device put the time at which it gets here in `slot`.
    pub fn timestamp(&mut self, slot: &Arc<OnceLock<u64>>) -> Result<()> {
        let (stream, stamp) =
            (&mut self.state.backend, self.driver.clock.stamp(Purpose::Timer(slot.clone())));
        let stamped = stream.begin_timing().and_then(|()| stream.end_timing(stamp));
        stamped.map_err(|fault| self.driver.explain(fault))
    }

    pub fn copy_from_peer(
        &mut self,
        peer: &dyn Stream,
        from: Region<'_>,
        to: Region<'_>,
    ) -> Result<()> {
        let times = Times { driver: self.driver, fence: self.point };
        let copy = |stream: &mut dyn Stream| stream.copy_from_peer(peer, from, to);
        times.around(&mut *self.state.backend, Verb::Copy, None, copy)
    }
}

impl Record for Encoder<'_> {
    #[inline]
    fn driver(&self) -> &Driver {
        self.driver
    }

    fn caller(&self) -> Caller {
        self.caller
    }

    #[inline]
    fn record(&mut self, command: Command<'_>) -> Result<()> {
        let (stream, driver) = (&mut *self.state.backend, self.driver);
        match driver.is_timed() {
            true => Times { driver, fence: self.point }.record(stream, command),
            false => stream.record(command).map_err(|fault| driver.explain(fault)),
        }
    }

    /// Goes through the room that the stream has made for it, if any.
    fn upload(&mut self, data: &[u8], to: Region<'_>) -> Result<()> {
        let (StreamState { backend: stream, uploads, .. }, driver) =
            (&mut *self.state, self.driver);
        if let Some((staging, at)) = uploads.claim(to.bytes, self.point.value()) {
            let upload = Command::Upload { data, staging, at, to };
            return Times { driver, fence: self.point }.record(&mut **stream, upload);
        }
        uploads.unflushed_bytes += to.bytes;
        driver.note_slow_path(SlowPath::UnstagedWrite, to.bytes, self.caller);
        stream.write_unstaged(data, to).map_err(|fault| driver.explain(fault))
    }

    /// The stream has one, of the largest size.
    fn scratch(&mut self, _bytes: u64) -> Result<Object> {
        let scratch = match &mut self.state.scratch {
            Some(scratch) => scratch,
            none => none.insert(Chunk::scratch(self.driver)?),
        };
        scratch.busy_until = self.point.value();
        Ok(scratch.object.clone())
    }

    /// Only commands that are recorded one by one can be timed one by one.
    fn replay(&mut self, prepared: Option<&Object>, commands: Commands<'_>) -> Result<()> {
        match prepared.filter(|_| !self.driver.is_timed()) {
            Some(prepared) => (self.state.backend.replay(prepared, commands))
                .map_err(|fault| self.driver.explain(fault)),
            None => commands.try_for_each(|command| self.record(command)),
        }
    }
}

/// Asks for the times of the commands that end at `fence`, if the device is being timed.
struct Times<'a> {
    driver: &'a Driver,
    fence: Point,
}

impl Times<'_> {
    fn record(&self, stream: &mut dyn Stream, command: Command<'_>) -> Result<()> {
        let (verb, kernel) = match command {
            Command::Wait { .. } => (Verb::Wait, None),
            Command::Upload { .. } => (Verb::Write, None),
            Command::Download { .. } => (Verb::Read, None),
            Command::Copy { .. } => (Verb::Copy, None),
            Command::Fill { .. } => (Verb::Fill, None),
            Command::Launch { kernel, .. } => (Verb::Launch, Some(kernel)),
        };
        self.around(stream, verb, kernel, |stream| stream.record(command))
    }

    /// Work that the driver will not time goes on without.
    fn around(
        &self,
        stream: &mut dyn Stream,
        verb: Verb,
        kernel: Option<&Arc<str>>,
        record: impl FnOnce(&mut dyn Stream) -> Result<(), Fault>,
    ) -> Result<()> {
        let Self { driver, fence } = *self;
        let succeeds =
            |outcome: Result<(), Fault>| outcome.map_err(|it| driver.explain(it)).is_ok();
        let stamp = (driver.is_timed() && verb != Verb::Wait)
            .then(|| driver.clock.stamp(Purpose::Trace { fence, verb, kernel: kernel.cloned() }))
            .filter(|_| succeeds(stream.begin_timing()));
        let recorded = record(stream).map_err(|fault| driver.explain(fault));
        stamp.into_iter().for_each(|stamp| _ = succeeds(stream.end_timing(stamp)));
        recorded
    }
}
