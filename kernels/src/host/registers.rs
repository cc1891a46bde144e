//! The registers of a workgroup.

use std::ops::Range;

use super::code::{Address, Operand, Register, SUBGROUP_SIZE};
use super::mask::Mask;
use super::operation::Values;
use crate::Error;

/// Each register is a row with a word for each lane, or else one word that they all share.
///
/// Which of the two is found as the program runs. So loop counters, uniforms and whatever is
/// computed from them cost one scalar operation, with no analysis.
pub(super) struct Registers {
    shared: Vec<Option<u32>>,
    rows: Vec<u32>,
    width: usize,
}

/// Reads the registers, except one that is being written.
pub(super) struct Reader<'a> {
    shared: &'a [Option<u32>],
    below: &'a [u32],
    above: &'a [u32],
    width: usize,
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn values(&self, operand: Operand) -> Values<'a> {
        let register = match operand {
            Operand::Constant(word) => return Values::Same(word),
            Operand::Register(register) => register as usize,
        };
        if let Some(word) = self.shared[register] {
            return Values::Same(word);
        }
        let start = register * self.width;
        let row = match start.checked_sub(self.below.len() + self.width) {
            Some(start) => &self.above[start..],
            None => &self.below[start..],
        };
        Values::Each(&row[..self.width])
    }

    /// The same, for just these lanes.
    #[inline]
    pub fn within(&self, operand: Operand, lanes: Range<usize>) -> Values<'a> {
        match self.values(operand) {
            Values::Each(row) => Values::Each(&row[lanes]),
            same => same,
        }
    }
}

impl Registers {
    pub fn new(count: u32, lanes: usize) -> Result<Self, Error> {
        let width = lanes.next_multiple_of(SUBGROUP_SIZE);
        let (words, mut rows) = (count as usize * width, Vec::new());
        rows.try_reserve_exact(words).map_err(|_| {
            Error::new(format!("out of memory: a workgroup's variables need {} bytes", words * 4))
        })?;
        rows.resize(words, 0);
        Ok(Self { shared: vec![Some(0); count as usize], rows, width })
    }

    #[inline]
    pub fn reader(&self) -> Reader<'_> {
        Reader { shared: &self.shared, below: &self.rows, above: &[], width: self.width }
    }

    /// The operand's value, if all lanes are known to have the same.
    #[inline]
    pub fn shared(&self, operand: Operand) -> Option<u32> {
        match operand {
            Operand::Constant(word) => Some(word),
            Operand::Register(register) => self.shared[register as usize],
        }
    }

    #[inline]
    pub fn share(&mut self, to: Register, word: u32) {
        self.shared[to as usize] = Some(word);
    }

    pub fn reset(&mut self, range: &Range<Register>) {
        self.shared[range.start as usize..range.end as usize].fill(Some(0));
    }

    /// The row of `to`, whose old values are not wanted, and the other registers.
    #[inline]
    pub fn overwrite(&mut self, to: Register) -> (&mut [u32], Reader<'_>) {
        self.shared[to as usize] = None;
        let (below, rest) = self.rows.split_at_mut(to as usize * self.width);
        let (row, above) = rest.split_at_mut(self.width);
        (row, Reader { shared: &self.shared, below, above, width: self.width })
    }

    /// The same, with the old values in the row.
    #[inline]
    fn modify(&mut self, to: Register) -> (&mut [u32], Reader<'_>) {
        let shared = self.shared[to as usize];
        let (row, others) = self.overwrite(to);
        if let Some(word) = shared {
            row.fill(word);
        }
        (row, others)
    }

    pub fn get(&mut self, to: Register, variable: &Address, active: &Mask) {
        let register = |index| Operand::Register(variable.at(index) as Register);
        if let Some(index) = self.shared(variable.index) {
            return self.copy(to, register(index), active.span());
        }
        let (row, others) = self.overwrite(to);
        let indices = others.values(variable.index);
        active.for_each(|lane| row[lane] = others.values(register(indices.at(lane))).at(lane));
    }

    /// Unless the lanes are `converged`, the inactive ones keep their values.
    pub fn set(&mut self, variable: &Address, value: Operand, active: &Mask, converged: bool) {
        let Some(index) = self.shared(variable.index) else {
            return active.for_each(|lane| {
                let index = self.reader().values(variable.index).at(lane);
                let (row, others) = self.modify(variable.at(index) as Register);
                row[lane] = others.values(value).at(lane);
            });
        };
        let to = variable.at(index) as Register;
        if converged {
            return self.copy(to, value, active.span());
        }
        let (row, others) = self.modify(to);
        match others.values(value) {
            Values::Same(word) => active.for_each(|lane| row[lane] = word),
            Values::Each(words) if active.is_dense() => {
                row[active.span()].copy_from_slice(&words[active.span()]);
            }
            Values::Each(words) => active.for_each(|lane| row[lane] = words[lane]),
        }
    }

    #[inline]
    fn copy(&mut self, to: Register, from: Operand, lanes: Range<usize>) {
        let (row, others) = self.overwrite(to);
        match others.within(from, lanes.clone()) {
            Values::Same(word) => self.share(to, word),
            Values::Each(words) => row[lanes].copy_from_slice(words),
        }
    }
}
