//! Core's commands, turned into the driver's.

use std::{any::Any, sync::Arc};

use tenure_core::{
    MemoryKind, Side,
    backend::{self, Command, Commands, Fault, Mark, Object, Region, Stamp, downcast},
};

use crate::{
    completion::{Completion, Progress},
    device::Shared,
    driver::{self, Pinned},
    graph::Graph,
    kernel::Program,
    memory::{Memory, Place},
};

pub(crate) struct Stream {
    // First, so that the work is done before anything that it uses goes.
    completion: Completion,
    device: Arc<Shared>,
}

impl Stream {
    pub fn new(device: Arc<Shared>, progress: Arc<Progress>) -> Self {
        Self { completion: Completion::new(progress, device.clock.clone()), device }
    }

    pub fn raw(&self) -> &driver::Stream {
        &self.completion.progress.stream
    }
}

impl Shared {
    fn copy(
        &self,
        stream: &driver::Stream,
        from: Place,
        to: Place,
        bytes: u64,
    ) -> Result<(), Fault> {
        self.bytes.copy(stream, [(from, bytes), (to, bytes)], bytes, 1)
    }

    /// Whoever calls keeps a launch's program until it has run.
    #[inline]
    pub fn enqueue(&self, stream: &driver::Stream, command: Command<'_>) -> Result<(), Fault> {
        let start = |region: Region<'_>| Place::of(region.memory, region.offset);
        match command {
            Command::Wait { stream: other, fence } => {
                self.stream(other)?.precede(stream, Some(fence))
            }
            Command::Upload { data, staging, at, to } => {
                let staging = downcast::<Pinned>(staging)?;
                staging.write(at, data)?;
                self.copy(stream, Place::in_staging(staging, at), start(to)?, to.bytes)
            }
            Command::Download { from, staging } => self.copy(
                stream,
                start(from)?,
                Place::in_staging(downcast(staging)?, 0),
                from.bytes,
            ),
            Command::Copy { from, to, width, height } => {
                let sides = [
                    (Place::of(from.memory, from.offset)?, from.pitch),
                    (Place::of(to.memory, to.offset)?, to.pitch),
                ];
                self.bytes.copy(stream, sides, width, height)
            }
            Command::Fill { to, pattern } => {
                self.bytes.fill(stream, start(to)?.address, to.bytes, pattern)
            }
            Command::Launch { program, arguments, workgroups, .. } => {
                downcast::<Program>(program)?.launch(stream, arguments, workgroups)
            }
        }
    }
}

impl backend::Stream for Stream {
    fn record(&mut self, command: Command<'_>) -> Result<(), Fault> {
        if let Command::Launch { program, .. } = command {
            self.completion.keep(program);
        }
        self.device.enqueue(self.raw(), command)
    }

    fn replay(&mut self, prepared: &Object, _commands: Commands<'_>) -> Result<(), Fault> {
        self.completion.keep(prepared);
        downcast::<Graph>(prepared)?.executable.launch(self.raw())
    }

    fn begin_timing(&mut self) -> Result<(), Fault> {
        self.completion.begin_timing()
    }

    fn end_timing(&mut self, stamp: Stamp) -> Result<(), Fault> {
        self.completion.end_timing(stamp)
    }

    fn commit(&mut self, mark: Mark) {
        self.completion.commit(mark);
    }

    fn flush(&mut self, mark: Mark) -> Result<(), Fault> {
        self.completion.watch(mark)
    }

    fn prefetch(&mut self, region: Region<'_>, to: Side) -> Result<(), Fault> {
        let place = Place::of(region.memory, region.offset)?;
        if place.kind != MemoryKind::Unified || !self.device.traits.shares_unified_memory {
            return Ok(());
        }
        self.raw().prefetch(place.address, region.bytes, to == Side::Host)
    }

    fn copy_from_peer(
        &mut self,
        peer: &dyn backend::Stream,
        from: Region<'_>,
        to: Region<'_>,
    ) -> Result<(), Fault> {
        let peer = (peer as &dyn Any).downcast_ref::<Self>();
        let peer = peer.ok_or_else(|| Fault::Refused("a stream of another backend".into()))?;
        let (here, there) = (&self.device.context, &peer.device.context);
        let (source, target) =
            (Place::of(from.memory, from.offset)?, Place::of(to.memory, to.offset)?);
        let theirs = |fault| peer.completion.progress.blame(fault);

        there.admit(here);
        if let Some(range) = downcast::<Memory>(from.memory)?.range() {
            range.admit(&here.gpu).map_err(theirs)?;
        }
        peer.completion.progress.with_event(|event| {
            peer.raw().record(event).map_err(theirs)?;
            self.raw().follow(event)
        })?;
        if (source.kind, target.kind) == (MemoryKind::Device, MemoryKind::Device) {
            self.raw().copy_from(there, source.address, target.address, to.bytes)?;
        } else {
            self.device.copy(self.raw(), source, target, to.bytes)?;
        }
        // The copy is under way, and the peer takes its source for free from here on.
        self.completion.progress.precede(peer.raw(), None).or_else(|_| self.raw().finish())
    }
}
