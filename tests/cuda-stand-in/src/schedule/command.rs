//! Turns what a caller asked for, in addresses, into work on particular memory.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use smallvec::SmallVec;

use super::Slot;
use crate::abi::*;
use crate::context::Owner;
use crate::driver::Driver;
use crate::memory::{Block, Kind, Mapping, Piece, Touch, is_device_address};
use crate::objection::Offence;

/// What a call says that an address is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Host,
    Device,
    Either,
    /// Device memory of this context, in a peer copy.
    Peer(Owner),
}

#[derive(Clone, Copy)]
pub struct Rows {
    pub side: Side,
    pub address: u64,
    pub pitch: usize,
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub width: usize,
    pub height: usize,
}

pub struct KernelLaunch {
    pub function: CUfunction,
    pub kernel: Arc<tenure_ptx::Kernel>,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    pub parameters: Vec<Vec<u8>>,
}

/// What a graph can keep.
#[derive(Clone)]
pub enum Command {
    Copy { to: Rows, from: Rows, shape: Shape },
    Fill { to: Rows, shape: Shape, pattern: [u8; 4] },
    Launch(Arc<KernelLaunch>),
    Host(HostCall),
}

type Pieces = SmallVec<[Piece; 1]>;

/// What a stream can hold.
pub enum Work {
    Copy { to: Pieces, from: Pieces },
    Fill { to: Pieces, pattern: [u8; 4] },
    Launch(Arc<KernelLaunch>),
    Host(HostCall),
    Allocate(Piece),
    Free(u64),
    Stamp(Arc<OnceLock<Instant>>),
    Signal(crate::vulkan::Semaphore, u64),
    Nothing,
}

impl Driver {
    /// Queues a command, or adds it to the graph that the stream is capturing.
    pub fn submit(&mut self, slot: Slot, command: Command) -> Status {
        if self.is_capturing(slot)? {
            if let Command::Copy { to, from, .. } = command
                && (self.is_pageable(to) || self.is_pageable(from))
            {
                return self.invalidate_capture(slot, CUresult::STREAM_CAPTURE_UNSUPPORTED);
            }
            self.resolve(slot, command.clone())?;
            self.capture(slot, command);
            return Ok(());
        }
        if !self.settings.work && !matches!(command, Command::Host(_)) {
            return Ok(());
        }
        let work = self.resolve(slot, command)?;
        let (watched, function): (Pieces, _) = match &work {
            Work::Copy { to, from } => {
                let first_rows = to.first().into_iter().chain(from.first());
                (first_rows.filter(|piece| piece.is_shared()).cloned().collect(), None)
            }
            Work::Launch(launch) => (Pieces::new(), Some(launch.function)),
            _ => (Pieces::new(), None),
        };
        let moment = self.enqueue(slot, work);
        if let Some(function) = function.and_then(|handle| self.functions.get_mut(&handle)) {
            function.launches.include(moment);
        }
        // A host function ahead of the copy is entitled to prepare its bytes.
        if !self.engine.has_host_function_within(&self.streams[slot].clock) {
            watched.iter().for_each(|piece| self.watches.begin(piece, moment, self.call));
            self.object_to_host_writes();
        }
        Ok(())
    }

    pub fn is_pageable(&self, rows: Rows) -> bool {
        matches!(rows.side, Side::Host | Side::Either)
            && !is_device_address(rows.address)
            && self.memory.containing(rows.address).is_none()
            && !self.memory.is_quarantined(rows.address)
    }

    fn resolve(&mut self, slot: Slot, command: Command) -> Status<Work> {
        let owner = self.streams[slot].owner;
        match command {
            Command::Copy { to, from, shape } => {
                let targets = self.pieces(to, shape, owner)?;
                let mut sources = self.pieces(from, shape, owner)?;
                if overlap(&targets, &sources) {
                    let why = "the source and the destination overlap";
                    return self.refuse(Offence::Misuse, CUresult::INVALID_VALUE, why);
                }
                let between_devices = !is_host(&targets) && !is_host(&sources);
                self.check_access(&targets, to.side, Touch::Write, owner, between_devices)?;
                self.check_access(&sources, from.side, Touch::Read, owner, between_devices)?;
                if self.is_pageable(from) {
                    sources = staged(&sources, owner)?;
                }
                Ok(Work::Copy { to: targets, from: sources })
            }
            Command::Fill { to, shape, pattern } => {
                let targets = self.pieces(to, shape, owner)?;
                self.check_access(&targets, to.side, Touch::Write, owner, false)?;
                Ok(Work::Fill { to: targets, pattern })
            }
            Command::Launch(launch) if self.functions.contains_key(&launch.function) => {
                Ok(Work::Launch(launch))
            }
            Command::Launch(launch) => self.unknown("function", launch.function.0),
            Command::Host(call) => Ok(Work::Host(call)),
        }
    }

    /// The memory under each row, in order.
    fn pieces(&mut self, rows: Rows, shape: Shape, owner: Owner) -> Status<Pieces> {
        let Shape { width, height } = shape;
        let extent = rows.pitch.checked_mul(height - 1).and_then(|gap| gap.checked_add(width));
        let fits = |&extent: &usize| rows.address.checked_add(extent as u64).is_some();
        let extent = extent.filter(fits).filter(|_| rows.address != 0);
        let extent = extent.ok_or(CUresult::INVALID_VALUE)?;
        let (width, height) = if rows.pitch == width { (extent, 1) } else { (width, height) };
        let mut mapping = match self.memory.live(rows.address) {
            Some(mapping) if rows.side != Side::Host || !mapping.kind.is_on_device() => {
                mapping.clone()
            }
            None if self.is_pageable(rows) => {
                let block = Block::callers(rows.address, extent, None);
                Arc::new(Mapping::new(rows.address, Kind::Pageable, owner, block.into(), 0))
            }
            Some(mapping) => {
                let why = format!("{mapping} was passed as host memory");
                return self.refuse(Offence::BadAddress, CUresult::INVALID_VALUE, why);
            }
            None => {
                let why =
                    format!("{:#x} is in no allocation: freed, or out of bounds", rows.address);
                return self.refuse(Offence::BadAddress, CUresult::INVALID_VALUE, why);
            }
        };
        let mut pieces = Pieces::new();
        for row in 0..height {
            let mut address = rows.address + (row * rows.pitch) as u64;
            let end = address + width as u64;
            while address < end {
                if address >= mapping.end() {
                    // Only mapped memory runs on from one allocation into the next.
                    let Some(next) = self.memory.live(address).filter(|m| m.kind == Kind::Mapped)
                    else {
                        let why =
                            format!("{extent} bytes at {:#x} overrun {mapping}", rows.address);
                        return self.refuse(Offence::BadAddress, CUresult::INVALID_VALUE, why);
                    };
                    mapping = next.clone();
                }
                let stop = end.min(mapping.end());
                let bytes = (address - mapping.start) as usize..(stop - mapping.start) as usize;
                pieces.push(Piece { mapping: mapping.clone(), bytes });
                address = stop;
            }
        }
        Ok(pieces)
    }

    fn check_access(
        &mut self,
        pieces: &[Piece],
        side: Side,
        touch: Touch,
        owner: Owner,
        between_devices: bool,
    ) -> Status {
        let owner = if let Side::Peer(peer) = side { peer } else { owner };
        let context = self.context(owner.handle)?;
        // Unified addressing lets a plain copy join two contexts' plain allocations.
        let exempt = |mapping: &Mapping| {
            between_devices && mapping.kind == Kind::Device && !matches!(side, Side::Peer(_))
        };
        let mut mappings = pieces.iter().map(|piece| &piece.mapping);
        let Some(mapping) = mappings.find(|m| !m.allows(context, touch) && !exempt(m)) else {
            return Ok(());
        };
        let why = format!("{owner} has no {touch:?} access to {mapping}");
        self.refuse(Offence::WrongContext, CUresult::INVALID_VALUE, why)
    }
}

fn is_host(pieces: &[Piece]) -> bool {
    pieces.iter().any(|piece| !piece.mapping.kind.is_on_device())
}

/// Both lists rise by address.
fn overlap(a: &[Piece], b: &[Piece]) -> bool {
    let mut others = b.iter().map(Piece::addresses).peekable();
    a.iter().map(Piece::addresses).any(|range| {
        while others.next_if(|other| other.end <= range.start).is_some() {}
        others.peek().is_some_and(|other| other.start < range.end)
    })
}

/// A copy of pageable bytes, which the caller may change as soon as the call returns.
fn staged(pieces: &[Piece], owner: Owner) -> Status<Pieces> {
    let block = Block::hidden(pieces.iter().map(|piece| piece.bytes.len()).sum(), None)?;
    let mut offset = 0;
    for piece in pieces {
        block.copy_from(offset, &piece.mapping.block, piece.bytes.clone());
        offset += piece.bytes.len();
    }
    let mapping = Mapping::new(block.host_address(), Kind::Pageable, owner, block.into(), 0);
    Ok(Pieces::from_elem(Piece::whole(mapping.into()), 1))
}
