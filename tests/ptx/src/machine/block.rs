//! Schedules the threads of a block.
//!
//! Lanes never move in step, and a warp runs as far ahead of the others as its barriers allow.
//! Turns start in the middle of a block and of a warp and change direction at each barrier, so
//! neither the first thread nor the last can count on going first or last.

use std::collections::VecDeque;

use super::barrier::Barrier;
use super::thread::{Pause, Thread};
use super::warp::Warp;
use super::{Failure, Machine, WARP_SIZE, members};
use crate::Fault;
use crate::program::{Op, Together};

pub(super) struct Block<'a> {
    machine: Machine<'a>,
    size: usize,
    /// Threads that have started and not finished share these, so most kernels need only one.
    pub pool: Vec<Thread<'a>>,
    free: Vec<usize>,
    /// Each thread's place in the pool.
    places: Vec<Option<usize>>,
    pub ready: VecDeque<usize>,
    pub backwards: bool,
    pub warps: Vec<Warp>,
    pub barriers: [Barrier; 16],
}

impl<'a> Block<'a> {
    pub fn new(machine: Machine<'a>) -> Block<'a> {
        let size = machine.launch.block.iter().product::<u32>() as usize;
        Block {
            machine,
            size,
            pool: Vec::new(),
            free: Vec::new(),
            places: vec![None; size],
            ready: VecDeque::with_capacity(size),
            backwards: false,
            warps: Vec::new(),
            barriers: Default::default(),
        }
    }

    pub fn run(&mut self, position: [u32; 3]) -> Result<(), Fault> {
        self.machine.block = position;
        self.machine.memory.start_block();
        self.barriers = Default::default();
        self.backwards = position.iter().fold(0, |parity, n| parity ^ n) & 1 == 1;
        let lanes = (0..self.size).step_by(WARP_SIZE).map(|first| WARP_SIZE.min(self.size - first));
        self.warps.clear();
        self.warps.extend(lanes.map(Warp::new));
        self.wake_warps(self.live_warps());
        loop {
            while let Some(index) = self.ready.pop_front() {
                self.give_turn(index)?;
            }
            if self.live_warps() == 0 {
                return Ok(());
            }
            (0..self.warps.len()).for_each(|warp| self.converge(warp));
            if self.ready.is_empty() {
                return Err(self.deadlock());
            }
        }
    }

    fn give_turn(&mut self, index: usize) -> Result<(), Fault> {
        let place = self.places[index].unwrap_or_else(|| self.start(index));
        let pause = self.pool[place].run(&mut self.machine);
        let (warp, lane) = (index / WARP_SIZE, index % WARP_SIZE);
        match pause.map_err(|failure| self.fault(failure, index))? {
            Pause::TurnOver => {
                self.ready.push_back(index);
                self.converge_despite(warp);
            }
            Pause::Converge => self.warps[warp].converging |= 1 << lane,
            Pause::Collective(collective) => self.arrive(warp, lane, collective)?,
            Pause::Exited => {
                self.places[index] = None;
                self.free.push(place);
                self.leave(warp, lane)?;
            }
        }
        Ok(())
    }

    fn start(&mut self, index: usize) -> usize {
        let place = self.free.pop().unwrap_or_else(|| {
            let kernel = self.machine.kernel;
            self.pool.push(Thread::new(&kernel.program.functions[kernel.entry.function]));
            self.pool.len() - 1
        });
        self.pool[place].start(index, &self.machine);
        self.places[index] = Some(place);
        place
    }

    pub fn place(&self, warp: usize, lane: usize) -> usize {
        self.places[warp * WARP_SIZE + lane].expect("a thread that waits has started")
    }

    pub fn thread(&mut self, warp: usize, lane: usize) -> &mut Thread<'a> {
        let place = self.place(warp, lane);
        &mut self.pool[place]
    }

    pub fn live_warps(&self) -> u32 {
        self.warps.iter().rev().fold(0, |mask, warp| mask << 1 | u32::from(warp.live != 0))
    }

    /// Puts these lanes ahead of every other ready thread.
    pub fn wake(&mut self, warp: usize, lanes: u32) {
        for lane in from_the_middle(lanes, self.backwards) {
            self.ready.push_front(warp * WARP_SIZE + lane);
        }
    }

    pub fn wake_warps(&mut self, warps: u32) {
        for warp in from_the_middle(warps, self.backwards) {
            for lane in from_the_middle(self.warps[warp].live, self.backwards) {
                self.ready.push_back(warp * WARP_SIZE + lane);
            }
        }
    }

    pub fn fault(&self, failure: Failure, index: usize) -> Fault {
        let line = self.pool[self.place(index / WARP_SIZE, index % WARP_SIZE)].line();
        self.machine.fault(failure, index, line)
    }

    fn deadlock(&self) -> Fault {
        // Each place where threads wait: the first of them, what it is, its line, and how many.
        let mut waits: Vec<(usize, &str, u32, usize)> = Vec::new();
        for (index, place) in self.places.iter().enumerate() {
            let Some(instruction) = place.map(|place| self.pool[place].current()) else { continue };
            let what = match &instruction.op {
                Op::Collective(it) if matches!(it.kind, Together::Barrier { .. }) => "barrier",
                _ => "warp operation",
            };
            match waits.iter_mut().find(|wait| (wait.1, wait.2) == (what, instruction.line)) {
                Some((.., count)) => *count += 1,
                None => waits.push((index, what, instruction.line, 1)),
            }
        }
        let parts = waits
            .iter()
            .map(|(_, what, line, count)| format!("{count} at the {what} on line {line}"));
        let reason = format!("every thread waits: {}", Vec::from_iter(parts).join(", "));
        self.fault(Failure::Deadlock(reason), waits[0].0)
    }
}

/// The set bits, going round from the middle one.
fn from_the_middle(mask: u32, backwards: bool) -> impl Iterator<Item = usize> {
    let middle = members(mask).nth(mask.count_ones() as usize / 2).unwrap_or(0);
    let rotated = mask.rotate_right(middle as u32);
    let steps = members(if backwards { rotated.reverse_bits() } else { rotated });
    steps.map(move |step| (middle + if backwards { 31 - step } else { step }) % 32)
}
