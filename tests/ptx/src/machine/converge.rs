//! Brings diverged lanes together again, for `activemask` to see.

use super::block::Block;
use super::thread::BRANCHES_PER_TURN;
use super::{WARP_SIZE, members};
use crate::program::Op;

/// Roughly how many turns of a loop lanes wait for the rest of their warp, which may be spinning
/// for them.
const PATIENCE: u32 = 1 << 20;

impl Block<'_> {
    /// For a warp of which no lane can move: lets those go on that are furthest behind.
    pub fn converge(&mut self, warp: usize) {
        self.release_hindmost(warp);
        self.keep_waiting(warp, 1);
    }

    /// Sees to it that a thread of the warp `busy`, which may never stop, holds nobody up for ever.
    pub fn converge_despite(&mut self, busy: usize) {
        self.keep_waiting(busy, BRANCHES_PER_TURN);
        for warp in 0..self.warps.len() {
            let is_idle = || self.ready.iter().all(|index| index / WARP_SIZE != warp);
            if self.warps[warp].converging != 0 && is_idle() {
                self.converge(warp);
            }
        }
    }

    fn keep_waiting(&mut self, warp: usize, time: u32) {
        self.warps[warp].waited += time;
        while self.warps[warp].waited > PATIENCE && self.warps[warp].converging != 0 {
            self.release_hindmost(warp);
        }
        if self.warps[warp].converging == 0 {
            self.warps[warp].waited = 0;
        }
    }

    fn release_hindmost(&mut self, warp: usize) {
        let waiting = self.warps[warp].converging;
        let progress = |lane| self.pool[self.place(warp, lane)].progress();
        let Some(last) = members(waiting).min_by(|&a, &b| progress(a).cmp(progress(b))) else {
            return;
        };
        let together = members(waiting).filter(|&lane| progress(lane).eq(progress(last)));
        let lanes = together.fold(0, |mask, lane| mask | 1 << lane);
        for lane in members(lanes) {
            let thread = self.thread(warp, lane);
            if let Op::Converge(slot) = thread.current().op {
                thread.registers()[slot] = lanes.into();
            }
        }
        self.warps[warp].converging &= !lanes;
        self.wake(warp, lanes);
    }
}
