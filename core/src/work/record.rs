//! The commands of each action.

use smallvec::SmallVec;

use super::step::{Action, Step, Use};
use crate::{
    backend::{Argument, Command, Commands, Driver, Object, Region, Rows, Workgroups},
    ordering::staging::SCRATCH,
    values::{Caller, Result, SlowPath},
};

/// Where commands go: to a stream, or into a graph.
pub(crate) trait Record {
    fn driver(&self) -> &Driver;

    fn caller(&self) -> Caller;

    fn record(&mut self, command: Command<'_>) -> Result<()>;

    /// Moves `data` to an aligned region.
    fn upload(&mut self, data: &[u8], to: Region<'_>) -> Result<()>;

    /// Device memory for this step alone. `bytes` is at most [`SCRATCH`].
    fn scratch(&mut self, bytes: u64) -> Result<Object>;

    fn replay(&mut self, _prepared: Option<&Object>, commands: Commands<'_>) -> Result<()> {
        commands.try_for_each(|command| self.record(command))
    }

    /// `region` gives the place of a use. What only a stream can do is left to the caller.
    #[inline(always)]
    fn record_step<'r>(
        &mut self,
        Step { action, uses }: Step<'r>,
        region: impl Fn(&Use<'_>) -> Region<'r>,
    ) -> Result<()> {
        let place = |index: usize| region(&uses[index]);
        match *action {
            Action::Launch { kernel, program, slots, count } => {
                let last = uses.len().wrapping_sub(1);
                let (mut arguments, mut uses) = (SmallVec::<[_; 8]>::new(), uses.iter());
                for slot in slots {
                    if slot.has_lost_padding() {
                        return Err(
                            kernel.refuse("another thread grew an argument during the call")
                        );
                    }
                    arguments.push(match slot.direct_value() {
                        Some(bytes) => Argument::Value(bytes),
                        None => match uses.next().filter(|each| !each.bytes.is_empty()) {
                            Some(each) => Argument::Buffer(region(each), each.access()),
                            None => Argument::Empty,
                        },
                    });
                }
                let workgroups = count.map_or_else(
                    || Workgroups::From {
                        counts: place(last),
                        limit: self.driver().info.capabilities.limits.workgroups,
                    },
                    Workgroups::Count,
                );
                let (kernel, arguments) = (&kernel.name, &arguments);
                self.record(Command::Launch { kernel, program, arguments, workgroups })
            }
            Action::Replay(replay) => {
                let starts = Vec::from_iter(replay.buffers.iter().map(|it| region(&it.start())));
                self.replay(replay.prepared, replay.commands.at(&starts))
            }
            Action::Upload(data) => {
                self.write(data, self.padded(place(0), uses[0].ends_allocation()))
            }
            Action::Download { staging, lead, bytes, .. } => {
                let from = Region { offset: place(0).offset - lead, bytes, ..place(0) };
                self.record(Command::Download { from, staging })
            }
            Action::Fill(pattern) => {
                self.fill(self.padded(place(0), uses[0].ends_allocation()), pattern)
            }
            Action::Copy => {
                let (from, to) = (place(0), place(1));
                let bytes = self
                    .padded(to, uses[1].ends_allocation() && self.is_aligned(&[from.offset]))
                    .bytes;
                self.copy(from.rows(bytes), to.rows(bytes), bytes, 1)
            }
            Action::CopyThroughScratch => self.copy_through_scratch(place(0), place(1)),
            Action::CopyRows { width, height, pitches: [from, to] } => {
                self.copy(place(0).rows(from), place(1).rows(to), width, height)
            }
            Action::Relocate(_) => match self.padded(place(0), true).bytes {
                0 => Ok(()),
                bytes => self.copy(place(0).rows(bytes), place(1).rows(bytes), bytes, 1),
            },
            Action::ClearPadding if uses[0].raw.owns_padding() => {
                self.record(Command::Fill { to: place(0), pattern: &[0] })
            }
            Action::Wait(_)
            | Action::Prefetch(_)
            | Action::Timestamp(_)
            | Action::ClearPadding
            | Action::Clear
            | Action::Lease
            | Action::Resize(_)
            | Action::CopyBetweenPeers => Ok(()),
        }
    }

    /// Whether the backend moves bytes at all these offsets and sizes directly.
    fn is_aligned(&self, amounts: &[u64]) -> bool {
        amounts.iter().all(|amount| amount & (self.driver().rules.transfer_alignment - 1) == 0)
    }

    /// Rounds up a destination that ends where its allocation does. The block has that room, and
    /// nobody can see it, so a buffer of odd size needs no slow path.
    fn padded<'r>(&self, to: Region<'r>, ends_allocation: bool) -> Region<'r> {
        if ends_allocation && self.is_aligned(&[to.offset]) {
            return to.resized(to.bytes.next_multiple_of(self.driver().rules.transfer_alignment));
        }
        to
    }

    fn slow(&self, path: SlowPath, bytes: u64) {
        self.driver().note_slow_path(path, bytes, self.caller());
    }

    fn fill(&mut self, to: Region<'_>, pattern: &[u8]) -> Result<()> {
        if !self.is_aligned(&[to.offset, to.bytes]) {
            self.slow(SlowPath::UnalignedTransfer, to.bytes);
        }
        self.record(Command::Fill { to, pattern })
    }

    /// Copies between sides that the backend takes in one command.
    fn copy(&mut self, from: Rows<'_>, to: Rows<'_>, width: u64, height: u64) -> Result<()> {
        let pitches = if height > 1 { from.pitch | to.pitch } else { 0 };
        if !self.is_aligned(&[from.offset, to.offset, width, pitches]) {
            self.slow(SlowPath::UnalignedTransfer, width * height);
        }
        self.record(Command::Copy { from, to, width, height })
    }

    fn write(&mut self, data: &[u8], to: Region<'_>) -> Result<()> {
        if self.is_aligned(&[to.offset, to.bytes]) {
            return self.upload(data, to);
        }
        // Staging moves only whole words, and only device memory can feed an unaligned copy.
        let words = to.bytes.next_multiple_of(self.driver().rules.transfer_alignment);
        let scratch = Region { memory: &self.scratch(words)?, offset: 0, bytes: words };
        self.upload(data, scratch)?;
        self.copy(scratch.rows(to.bytes), to.rows(to.bytes), to.bytes, 1)
    }

    /// Moves piece by piece, starting at the end where no piece overwrites one that is still to move.
    fn copy_through_scratch(&mut self, from: Region<'_>, to: Region<'_>) -> Result<()> {
        self.slow(SlowPath::CopyWithinBuffer, from.bytes);
        let scratch =
            Rows { memory: &self.scratch(SCRATCH.min(from.bytes))?, offset: 0, pitch: SCRATCH };
        let pieces = from.bytes.div_ceil(SCRATCH);
        for step in 0..pieces {
            let start = SCRATCH * if to.offset > from.offset { pieces - 1 - step } else { step };
            let bytes = SCRATCH.min(from.bytes - start);
            let [from, to] = [from, to].map(|side| Region { offset: side.offset + start, ..side });
            self.copy(from.rows(bytes), scratch, bytes, 1)?;
            self.copy(scratch, to.rows(bytes), bytes, 1)?;
        }
        Ok(())
    }
}
