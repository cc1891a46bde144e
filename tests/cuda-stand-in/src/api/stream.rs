//! Streams, and host functions on them.

use std::ffi::c_void;
use std::ops::RangeInclusive;

use super::require;
use crate::abi::*;
use crate::driver::{Driver, Locked};
use crate::schedule::{self, Clock, Command, Slot};

/// Accepted and reported; they do not sway the order, which is the seed's to choose.
pub const PRIORITIES: RangeInclusive<i32> = -5..=0;

entry_points!(
    #[since(2000)]
    fn cuStreamCreate(d: &mut Locked, out: Out<CUstream>, flags: u32) -> Status {
        create(d, out, flags, 0)
    }

    #[since(5050)]
    fn cuStreamCreateWithPriority(
        d: &mut Locked,
        out: Out<CUstream>,
        flags: u32,
        priority: i32,
    ) -> Status {
        create(d, out, flags, priority.clamp(*PRIORITIES.start(), *PRIORITIES.end()))
    }

    #[since(4000)]
    fn cuStreamDestroy_v2(d: &mut Locked, stream: CUstream) -> Status {
        let Some(slot) = d.streams.find(stream) else { return d.unknown("stream", stream.0) };
        let owner = d.streams[slot].owner;
        d.require_bound(owner, "stream")?;
        d.captures.retain(|capture| capture.origin != slot);
        d.captures.iter_mut().for_each(|capture| _ = capture.members.remove(&slot));
        d.streams.destroy(slot);
        d.health(owner.device)
    }

    #[since(5050)]
    fn cuStreamGetFlags(d: &mut Locked, stream: CUstream, flags: Out<u32>) -> Status {
        let slot = d.any_stream(stream)?;
        flags.set(d.streams[slot].flags)
    }

    #[since(5050)]
    fn cuStreamGetPriority(d: &mut Locked, stream: CUstream, priority: Out<i32>) -> Status {
        let slot = d.any_stream(stream)?;
        priority.set(d.streams[slot].priority)
    }

    #[since(9020)]
    fn cuStreamGetCtx(d: &mut Locked, stream: CUstream, context: Out<CUcontext>) -> Status {
        let slot = d.any_stream(stream)?;
        context.set(d.streams[slot].owner.handle)
    }

    #[since(2000)]
    fn cuStreamQuery(d: &mut Locked, stream: CUstream) -> Status {
        let (work, device) = work_of(d, stream)?;
        schedule::poll(d, &work, device)
    }

    #[since(2000)]
    fn cuStreamSynchronize(d: &mut Locked, stream: CUstream) -> Status {
        let (work, device) = work_of(d, stream)?;
        schedule::synchronise(d, &work, device)
    }

    #[since(10000)]
    fn cuLaunchHostFunc(
        d: &mut Locked,
        stream: CUstream,
        function: CUhostFn,
        data: Out<c_void>,
    ) -> Status {
        let slot = d.stream(stream)?;
        d.submit(slot, Command::Host(HostCall::function(function, data)?))
    }

    #[since(5000)]
    fn cuStreamAddCallback(
        d: &mut Locked,
        stream: CUstream,
        callback: CUstreamCallback,
        data: Out<c_void>,
        flags: u32,
    ) -> Status {
        let slot = d.stream(stream)?;
        require(flags == 0)?;
        d.forbid_capture_on(slot)?;
        d.submit(slot, Command::Host(HostCall::callback(callback, stream, data)?))
    }
);

fn create(d: &mut Locked, out: Out<CUstream>, flags: u32, priority: i32) -> Status {
    let owner = d.current()?;
    require(flags <= CUstream_flags::NON_BLOCKING.0)?;
    let handle = CUstream(d.new_handle());
    out.set(handle)?;
    d.streams.create(handle, owner, flags, priority);
    Ok(())
}

/// What a query or a wait for this stream is about, and its device.
fn work_of(d: &mut Locked, stream: CUstream) -> Status<(Clock, usize)> {
    let slot = d.bound_stream(stream)?;
    d.forbid_capture_on(slot)?;
    d.forbid_during_capture()?;
    let stream = &d.streams[slot];
    let work = if stream.is_legacy() { d.streams.frontier(slot) } else { stream.clock.clone() };
    Ok((work, stream.owner.device))
}

impl Driver {
    /// A stream of any context. The special handles mean those of the thread's context.
    pub fn any_stream(&mut self, handle: CUstream) -> Status<Slot> {
        if handle.0 > CUstream::PER_THREAD.0 {
            return self.streams.find(handle).map_or_else(|| self.unknown("stream", handle.0), Ok);
        }
        let owner = self.bound_context()?;
        let context = self.contexts.get_mut(&owner.handle).ok_or(CUresult::INVALID_CONTEXT)?;
        if handle != CUstream::PER_THREAD {
            return Ok(context.legacy_stream);
        }
        let slot = context.thread_streams.entry(std::thread::current().id());
        Ok(*slot.or_insert_with(|| self.streams.create(handle, owner, 0, 0)))
    }

    /// A stream of the thread's context, even if its device is lost.
    pub fn bound_stream(&mut self, handle: CUstream) -> Status<Slot> {
        let slot = self.any_stream(handle)?;
        self.require_bound(self.streams[slot].owner, "stream").map(|()| slot)
    }

    /// A stream of any context, fit for work.
    pub fn unbound_stream(&mut self, handle: CUstream) -> Status<Slot> {
        let slot = self.any_stream(handle)?;
        self.health(self.streams[slot].owner.device).map(|()| slot)
    }

    /// A stream of the thread's context, fit for work.
    pub fn stream(&mut self, handle: CUstream) -> Status<Slot> {
        let slot = self.bound_stream(handle)?;
        self.health(self.streams[slot].owner.device).map(|()| slot)
    }
}
