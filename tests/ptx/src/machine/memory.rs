//! Checked access to every state space.

use std::sync::{MutexGuard, PoisonError};

use super::Failure;
use crate::program::{Access, DYNAMIC_SHARED, Program, Reg, Update};
use crate::space::{MODULE_GLOBALS, STACK, Space};
use crate::types::JUNK;
use crate::{GlobalMemory, Kernel, Launch};

/// The size of `.v4.b64`.
const WIDEST: usize = 32;

pub(super) struct Memory<'a> {
    program: &'a Program,
    device: &'a mut dyn GlobalMemory,
    parameters: &'a [&'a [u8]],
    shared: Vec<Vec<u8>>,
    /// Locked at the first use and to the end of the launch, which keeps atomics atomic.
    globals: Option<MutexGuard<'a, Vec<Vec<u8>>>>,
}

/// Bytes at an address of a space other than the generic one.
#[derive(Clone, Copy)]
struct Place {
    space: Space,
    address: u64,
    bytes: usize,
}

impl Place {
    #[inline(always)]
    fn new(space: Space, address: u64, bytes: usize) -> Place {
        let (space, address) = match space {
            Space::Generic => (Space::of(address), address - Space::of(address).window()),
            _ => (space, address),
        };
        Place { space, address, bytes }
    }

    #[inline(always)]
    fn of(access: &Access, registers: &[u64], verb: Verb) -> Result<Place, Failure> {
        let address = registers[access.base].wrapping_add(access.offset) & access.mask;
        let bytes = access.ty.bits as usize / 8 * access.values.len();
        let place = Place::new(access.space, address, bytes);
        if address & (bytes as u64 - 1) != 0 {
            return Err(Failure::Misaligned(place.describe(verb), place.address, bytes));
        }
        Ok(place)
    }

    #[inline(always)]
    fn is_on_device(self) -> bool {
        matches!(self.space, Space::Global) && self.address < 1 << 56
    }

    #[cold]
    fn illegal(self, verb: Verb) -> Failure {
        Failure::Illegal(self.describe(verb), self.address, self.bytes)
    }

    fn describe(self, verb: Verb) -> &'static str {
        let names = match self.space {
            Space::Generic | Space::Global => ["global read", "global write", "global atomic"],
            Space::Shared => ["shared read", "shared write", "shared atomic"],
            Space::Local => ["local read", "local write", "local atomic"],
            Space::Constant => ["constant read", "constant write", "constant atomic"],
            Space::Parameter => ["parameter read", "parameter write", "parameter atomic"],
        };
        names[verb as usize]
    }
}

#[derive(Clone, Copy)]
enum Verb {
    Read,
    Write,
    Atomic,
}

impl<'a> Memory<'a> {
    pub fn new(kernel: &'a Kernel, launch: &Launch<'a>, device: &'a mut dyn GlobalMemory) -> Self {
        let program = &*kernel.program;
        let mut shared = vec![Vec::new(); kernel.shared.last().map_or(0, |last| last + 1)];
        for &index in &kernel.shared {
            let dynamic = (index == DYNAMIC_SHARED).then_some(launch.dynamic_shared_bytes as usize);
            shared[index] = vec![0; dynamic.unwrap_or(program.shared[index].size)];
        }
        Memory { program, device, parameters: launch.parameters, shared, globals: None }
    }

    pub fn start_block(&mut self) {
        self.shared.iter_mut().for_each(|variable| variable.fill(JUNK as u8));
    }

    #[inline]
    pub fn load(
        &mut self,
        access: &Access,
        registers: &mut [u64],
        stack: &mut [u8],
    ) -> Result<(), Failure> {
        let place = Place::of(access, registers, Verb::Read)?;
        let mut buffer = [0; WIDEST];
        let bytes =
            self.read(place, stack, &mut buffer).ok_or_else(|| place.illegal(Verb::Read))?;
        if let [slot] = access.values[..] {
            registers[slot] = access.ty.extend(from_bytes(bytes));
            return Ok(());
        }
        for (&slot, element) in access.values.iter().zip(bytes.chunks(access.ty.bytes())) {
            registers[slot] = access.ty.extend(from_bytes(element));
        }
        Ok(())
    }

    pub fn store(
        &mut self,
        access: &Access,
        registers: &[u64],
        stack: &mut [u8],
    ) -> Result<(), Failure> {
        let place = Place::of(access, registers, Verb::Write)?;
        let (mut buffer, mut end) = ([0; WIDEST], 0);
        for &slot in &access.values {
            // Each element overwrites the spare bytes of the one before.
            buffer[end..end + 8].copy_from_slice(&registers[slot].to_le_bytes());
            end += access.ty.bits as usize / 8;
        }
        self.write(place, stack, &buffer[..end]).ok_or_else(|| place.illegal(Verb::Write))
    }

    pub fn atomic(
        &mut self,
        access: &Access,
        operands: [Reg; 2],
        update: &Update,
        registers: &mut [u64],
    ) -> Result<(), Failure> {
        let place = Place::of(access, registers, Verb::Atomic)?;
        let illegal = || place.illegal(Verb::Atomic);
        // Local memory has no atomics, so they are shown an empty stack.
        let old =
            self.read(place, &mut [], &mut [0; WIDEST]).map(from_bytes).ok_or_else(illegal)?;
        let old = access.ty.extend(old);
        let operands = operands.map(|slot| access.ty.extend(registers[slot]));
        let new = update(old, operands, place.space == Space::Global);
        self.write(place, &mut [], &new.to_le_bytes()[..place.bytes]).ok_or_else(illegal)?;
        registers[access.values[0]] = old;
        Ok(())
    }

    /// An unsigned integer at a generic address.
    pub fn peek(&mut self, address: u64, bytes: usize, stack: &mut [u8]) -> Result<u64, Failure> {
        let place = Place::new(Space::Generic, address, bytes);
        self.read(place, stack, &mut [0; WIDEST])
            .map(from_bytes)
            .ok_or_else(|| place.illegal(Verb::Read))
    }

    #[inline(always)]
    fn read<'s>(
        &'s mut self,
        place: Place,
        stack: &'s mut [u8],
        buffer: &'s mut [u8; WIDEST],
    ) -> Option<&'s [u8]> {
        if place.is_on_device() {
            let buffer = &mut buffer[..place.bytes];
            return self.device.load(place.address, buffer).then_some(buffer);
        }
        let (index, offset) = place.space.locate(place.address);
        match place.space {
            Space::Parameter => self.parameters.get(index)?.get(offset..offset + place.bytes),
            Space::Constant => self.program.constants.get(index)?.get(offset..offset + place.bytes),
            _ => self.writable(place, stack).map(|bytes| &*bytes),
        }
    }

    #[inline(always)]
    fn write(&mut self, place: Place, stack: &mut [u8], bytes: &[u8]) -> Option<()> {
        if place.is_on_device() {
            return self.device.store(place.address, bytes).then_some(());
        }
        self.writable(place, stack).map(|target| target.copy_from_slice(bytes))
    }

    #[inline(always)]
    fn writable<'s>(&'s mut self, place: Place, stack: &'s mut [u8]) -> Option<&'s mut [u8]> {
        let (index, offset) = place.space.locate(place.address);
        let rest = match place.space {
            Space::Local => stack.get_mut(place.address.wrapping_sub(STACK) as usize..)?,
            Space::Shared => self.shared.get_mut(index)?.get_mut(offset..)?,
            Space::Global if place.address >= MODULE_GLOBALS => {
                let lock = || self.program.globals.lock().unwrap_or_else(PoisonError::into_inner);
                self.globals.get_or_insert_with(lock).get_mut(index)?.get_mut(offset..)?
            }
            _ => return None,
        };
        rest.get_mut(..place.bytes)
    }
}

#[inline(always)]
pub(super) fn from_bytes(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]) as u64,
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => bytes.iter().rev().fold(0, |value, &byte| value << 8 | byte as u64),
    }
}
