//! Bounded, reused memory for bytes on their way between the host and the device.
//!
//! A lane holds at most 16 MiB: 8 for uploads, 6 for read-backs and 2 of scratch.

use std::{collections::VecDeque, sync::Arc};

use crate::{
    MemoryKind, Result,
    backend::{Direction, Fault, Object},
    device::DeviceCore,
    stats::Counters,
    timeline::Timeline,
    units::{KIB, MIB},
};

/// Transfers are cut into pieces of this size, so that the host and the device work side by side.
pub(crate) const PIECE: u64 = 2 * MIB;
const SMALLEST_CHUNK: u64 = 4 * KIB;
const SIZES: usize = (PIECE / SMALLEST_CHUNK).ilog2() as usize + 1;
/// Small writes share a chunk of at least this size.
const SMALLEST_UPLOAD_CHUNK: u64 = 64 * KIB;
const UPLOAD_ALIGNMENT: u64 = 16;

/// One allocation of staging or scratch memory.
pub(crate) struct Chunk {
    pub object: Object,
    bytes: u64,
    /// The value on the lane's timeline after which no work uses it.
    pub busy_until: u64,
    counters: Arc<Counters>,
}

impl Chunk {
    fn new(device: &DeviceCore, object: Result<Object, Fault>, bytes: u64) -> Result<Self> {
        let object = object.map_err(|fault| device.health.explain(fault))?;
        device.counters.staging.add(bytes);
        Ok(Self { object, bytes, busy_until: 0, counters: device.counters.clone() })
    }

    /// Device memory for detours. It is outside the budget, so that they work when that is full.
    pub fn scratch(device: &DeviceCore) -> Result<Self> {
        Self::new(device, device.backend.allocate(MemoryKind::Device, PIECE), PIECE)
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        self.counters.staging.subtract(self.bytes);
    }
}

/// The chunks of one direction, in sizes that are powers of two.
pub(crate) struct Chunks {
    direction: Direction,
    /// By size, in the order in which they came back.
    returned: [VecDeque<Chunk>; SIZES],
    /// Those that are out, too.
    held_bytes: u64,
}

fn size_index(bytes: u64) -> usize {
    (bytes.max(SMALLEST_CHUNK).next_power_of_two() / SMALLEST_CHUNK).ilog2() as usize
}

impl Chunks {
    pub fn new(direction: Direction) -> Self {
        Self { direction, returned: Default::default(), held_bytes: 0 }
    }

    fn limit(&self) -> u64 {
        match self.direction {
            Direction::Upload => 4 * PIECE,
            Direction::Download => 3 * PIECE,
        }
    }

    /// An idle chunk of at least `bytes`, or `None` at the limit unless `force`.
    pub fn take(
        &mut self,
        bytes: u64,
        force: bool,
        device: &DeviceCore,
        timeline: &Timeline,
    ) -> Result<Option<Chunk>> {
        let reached = |value| timeline.has_reached(value);
        let index = size_index(bytes);
        if let Some(chunk) = self.returned[index].pop_front_if(|chunk| reached(chunk.busy_until)) {
            return Ok(Some(chunk));
        }
        let bytes = SMALLEST_CHUNK << index;
        self.shrink_to(self.limit() - bytes, reached);
        if self.held_bytes + bytes > self.limit() && !force {
            return Ok(None);
        }
        let chunk = Chunk::new(device, device.backend.staging(self.direction, bytes), bytes)?;
        self.held_bytes += bytes;
        Ok(Some(chunk))
    }

    pub fn give_back(&mut self, chunk: Chunk) {
        self.returned[size_index(chunk.bytes)].push_back(chunk);
    }

    /// Releases idle chunks that were taken beyond the limit.
    pub fn shrink_to_limit(&mut self, timeline: &Timeline) {
        self.shrink_to(self.limit(), |value| timeline.has_reached(value));
    }

    pub fn shrink_to(&mut self, bytes: u64, passed: impl Fn(u64) -> bool) {
        for returned in &mut self.returned {
            while self.held_bytes > bytes
                && let Some(chunk) = returned.pop_front_if(|chunk| passed(chunk.busy_until))
            {
                self.held_bytes -= chunk.bytes;
            }
        }
    }

    /// The first moment at which another chunk becomes idle.
    pub fn next_release(&self) -> Option<u64> {
        self.returned.iter().filter_map(|returned| Some(returned.front()?.busy_until)).min()
    }
}

/// Writes fill one open chunk after another.
pub(super) struct Uploads {
    pub chunks: Chunks,
    /// With the number of its bytes that are used.
    open: Option<(Chunk, u64)>,
    pub unflushed_bytes: u64,
}

impl Uploads {
    pub fn new() -> Self {
        Self { chunks: Chunks::new(Direction::Upload), open: None, unflushed_bytes: 0 }
    }

    /// Opens a chunk with room for `bytes`, or returns the value to wait for first.
    pub fn make_room(
        &mut self,
        bytes: u64,
        device: &DeviceCore,
        timeline: &Timeline,
    ) -> Result<Option<u64>> {
        let wanted = match &self.open {
            Some((chunk, used)) if used + bytes <= chunk.bytes => return Ok(None),
            Some((full, _)) => (2 * full.bytes).min(PIECE),
            None => SMALLEST_UPLOAD_CHUNK,
        };
        self.close();
        self.open =
            self.chunks.take(wanted.max(bytes), false, device, timeline)?.map(|chunk| (chunk, 0));
        Ok(self.chunks.next_release().filter(|_| self.open.is_none()))
    }

    /// The room that [`make_room`](Self::make_room) made, for the work at `value`.
    pub fn claim(&mut self, bytes: u64, value: u64) -> Option<(&Object, u64)> {
        let (chunk, used) = self.open.as_mut()?;
        let at = std::mem::replace(used, (*used + bytes).next_multiple_of(UPLOAD_ALIGNMENT));
        chunk.busy_until = value;
        self.unflushed_bytes += bytes;
        Some((&chunk.object, at))
    }

    pub fn close(&mut self) {
        if let Some((chunk, _)) = self.open.take() {
            self.chunks.give_back(chunk);
        }
    }
}
