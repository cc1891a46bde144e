//! Runs a launch: its blocks in turn, and in a block each thread alone until it must wait.

mod barrier;
mod block;
mod converge;
mod memory;
mod service;
mod thread;
mod warp;

use self::block::Block;
use self::memory::Memory;
use crate::program::Special;
use crate::{Fault, GlobalMemory, Kernel, Launch, Site};

const WARP_SIZE: usize = 32;

/// What the threads of the running block have in common.
struct Machine<'a> {
    kernel: &'a Kernel,
    launch: &'a Launch<'a>,
    memory: Memory<'a>,
    block: [u32; 3],
    clock: u64,
}

/// A fault that does not yet know where it happened.
enum Failure {
    Illegal(&'static str, u64, usize),
    Misaligned(&'static str, u64, usize),
    Trap(String),
    Deadlock(String),
}

pub(crate) fn run(
    kernel: &Kernel,
    launch: &Launch<'_>,
    global: &mut dyn GlobalMemory,
) -> Result<(), Fault> {
    let memory = Memory::new(kernel, launch, global);
    let machine = Machine { kernel, launch, memory, block: [0; 3], clock: 0 };
    let mut block = Block::new(machine);
    // In rising order, as a card starts them: a block may wait for the result of an earlier one.
    for z in 0..launch.grid[2] {
        for y in 0..launch.grid[1] {
            for x in 0..launch.grid[0] {
                block.run([x, y, z])?;
            }
        }
    }
    Ok(())
}

impl Machine<'_> {
    fn position(&self, thread: usize) -> [u32; 3] {
        let ([width, height, _], thread) = (self.launch.block, thread as u32);
        [thread % width, thread / width % height, thread / (width * height)]
    }

    /// `frame` is the local address of the current frame.
    fn special(&self, special: Special, thread: usize, frame: u64) -> u64 {
        let lane = thread % WARP_SIZE;
        u64::from(match special {
            Special::Thread(axis) => self.position(thread)[axis],
            Special::BlockSize(axis) => self.launch.block[axis],
            Special::Block(axis) => self.block[axis],
            Special::GridSize(axis) => self.launch.grid[axis],
            Special::Lane => lane as u32,
            Special::Warp => (thread / WARP_SIZE) as u32,
            Special::LaneMask { below, own, above } => {
                let bit = 1 << lane;
                let part = |wanted, lanes: u32| if wanted { lanes } else { 0 };
                part(below, bit - 1) | part(own, bit) | part(above, !(bit | (bit - 1)))
            }
            Special::DynamicSharedBytes => self.launch.dynamic_shared_bytes,
            Special::TotalSharedBytes => {
                self.launch.dynamic_shared_bytes + self.kernel.static_shared_bytes()
            }
            Special::Frame(offset) => return frame.wrapping_add(offset as u64),
        })
    }

    fn fault(&self, failure: Failure, thread: usize, line: u32) -> Fault {
        let kernel = self.kernel.entry.name.clone();
        let site =
            Box::new(Site { kernel, line, block: self.block, thread: self.position(thread) });
        match failure {
            Failure::Illegal(access, address, bytes) => {
                Fault::IllegalAddress { site, access, address, bytes }
            }
            Failure::Misaligned(access, address, bytes) => {
                Fault::Misaligned { site, access, address, bytes }
            }
            Failure::Trap(reason) => Fault::Trap { site, reason },
            Failure::Deadlock(reason) => Fault::Deadlock { site, reason },
        }
    }
}

/// The positions of the set bits, lowest first.
fn members(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}
