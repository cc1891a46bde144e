//! The sixteen barriers of a block. A warp arrives at one as a whole.

use super::block::Block;
use super::warp::{Inputs, ballot, tally};
use super::{Failure, WARP_SIZE, members};
use crate::Fault;
use crate::program::Together;

#[derive(Default)]
pub(super) struct Barrier {
    /// The threads that it waits for; zero for all that have not exited.
    expected: u32,
    /// Counts whole warps, however many lanes they have.
    arrived: u32,
    /// The warps that wait for it to open.
    waiting: u32,
    voters: u32,
    ayes: u32,
}

impl Block<'_> {
    pub fn reach_barrier(
        &mut self,
        warp: usize,
        inputs: &Inputs,
        aligned: bool,
        waits: bool,
    ) -> Result<(), Fault> {
        let lanes = self.warps[warp].live;
        let first = lanes.trailing_zeros() as usize;
        let operands = |lane: usize| (inputs[lane][1] as u32 as usize, inputs[lane][2] as u32);
        let (number, expected) = operands(first);
        let instruction = self.thread(warp, first).current();
        for lane in members(lanes) {
            let elsewhere = !std::ptr::eq(self.thread(warp, lane).current(), instruction);
            if aligned && elsewhere || operands(lane) != operands(first) {
                let reason = format!(
                    "lane {first} of this warp waits at another barrier, on line {}",
                    instruction.line
                );
                return Err(self.fault(Failure::Deadlock(reason), warp * WARP_SIZE + lane));
            }
        }
        let usable = |barrier: &&mut Barrier| {
            expected.is_multiple_of(WARP_SIZE as u32)
                && (barrier.arrived == 0 || barrier.expected == expected)
        };
        let Some(barrier) = self.barriers.get_mut(number).filter(usable) else {
            let reason = format!(
                "barrier {number} for {expected} threads: the number must be below 16, and the count \
                 a multiple of 32 on which all warps agree"
            );
            return Err(self.fault(Failure::Trap(reason), warp * WARP_SIZE + first));
        };
        barrier.expected = expected;
        barrier.arrived += WARP_SIZE as u32;
        barrier.voters += lanes.count_ones();
        barrier.ayes += ballot(lanes, inputs, |predicate| predicate & 1 == 1).count_ones();
        if waits {
            barrier.waiting |= 1 << warp;
        } else {
            self.wake(warp, lanes);
        }
        self.open_if_full(number);
        Ok(())
    }

    pub fn open_if_full(&mut self, number: usize) {
        let Barrier { expected, arrived, waiting, voters, ayes } = self.barriers[number];
        if arrived == 0 || arrived < expected || expected == 0 && waiting != self.live_warps() {
            return;
        }
        self.barriers[number] = Barrier::default();
        for warp in members(waiting) {
            for lane in members(self.warps[warp].live) {
                let (at, registers) = self.collective(warp, lane);
                let Together::Barrier { vote: Some(vote), .. } = at.kind else { break };
                registers[at.outputs[0]] = tally(vote, ayes, voters);
            }
        }
        self.backwards = !self.backwards;
        self.wake_warps(waiting);
    }
}
