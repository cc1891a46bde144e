//! Core's commands, turned into the driver's.

use std::{any::Any, sync::Arc};

use tenure_core::{
    MemoryKind, Side,
    backend::{self, Command, Fault, Mark, Region, downcast},
};

use crate::{
    completion::{Completion, Progress},
    device::Shared,
    driver::{self, Pinned},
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
        Self { completion: Completion::new(progress), device }
    }

    fn raw(&self) -> &driver::Stream {
        &self.completion.progress.stream
    }

    fn copy(&self, from: Place, to: Place, bytes: u64) -> Result<(), Fault> {
        self.device.bytes.copy(self.raw(), [(from, bytes), (to, bytes)], bytes, 1)
    }
}

impl backend::Stream for Stream {
    fn record(&mut self, command: Command<'_>) -> Result<(), Fault> {
        let start = |region: Region<'_>| Place::of(region.memory, region.offset);
        match command {
            Command::Wait { stream, fence } => {
                self.device.stream(stream)?.precede(self.raw(), Some(fence))
            }
            Command::Upload { data, staging, at, to } => {
                let staging = downcast::<Pinned>(staging)?;
                staging.write(at, data)?;
                self.copy(Place::in_staging(staging, at), start(to)?, to.bytes)
            }
            Command::Download { from, staging } => {
                self.copy(start(from)?, Place::in_staging(downcast(staging)?, 0), from.bytes)
            }
            Command::Copy { from, to, width, height } => {
                let sides = [
                    (Place::of(from.memory, from.offset)?, from.pitch),
                    (Place::of(to.memory, to.offset)?, to.pitch),
                ];
                self.device.bytes.copy(self.raw(), sides, width, height)
            }
            Command::Fill { to, pattern } => {
                self.device.bytes.fill(self.raw(), start(to)?.address, to.bytes, pattern)
            }
            Command::Launch { program, arguments, workgroups } => {
                self.completion.keep(program);
                downcast::<Program>(program)?.launch(self.raw(), arguments, workgroups)
            }
        }
    }

    fn commit(&mut self, mark: Mark) {
        self.completion.latest = Some(mark);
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
            self.copy(source, target, to.bytes)?;
        }
        // The copy is under way, and the peer takes its source for free from here on.
        self.completion.progress.precede(peer.raw(), None).or_else(|_| self.raw().finish())
    }
}
