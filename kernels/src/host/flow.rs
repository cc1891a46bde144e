//! Which lanes run which instruction.
//!
//! The lanes that are furthest behind run, and the others wait for them. WGSL's control flow is
//! structured, so lanes that part meet again where their statement ends, and all reach a barrier
//! together.

use super::mask::Mask;
use super::operation::Values;

pub(super) struct Flow {
    next: usize,
    /// The program's length. Lanes that get there are forgotten.
    end: usize,
    active: Mask,
    /// Lanes that went ahead, and where to. The nearest come last.
    waiting: Vec<(usize, Mask)>,
}

impl Flow {
    pub fn new(end: usize) -> Self {
        Self { next: end, end, active: Mask::default(), waiting: Vec::new() }
    }

    pub fn start(&mut self, lanes: &Mask) {
        self.next = 0;
        self.active.clone_from(lanes);
    }

    #[inline]
    pub fn active(&self) -> &Mask {
        &self.active
    }

    /// Whether the inactive lanes have all ended, so that their variables no longer matter.
    #[inline]
    pub fn is_converged(&self) -> bool {
        self.waiting.is_empty()
    }

    /// The index of the instruction to run, or the program's length when all lanes are done.
    #[inline]
    pub fn step(&mut self) -> usize {
        if let Some((target, lanes)) = self.waiting.last()
            && *target == self.next
        {
            self.active.join(lanes);
            self.waiting.pop();
        }
        self.next += 1;
        self.next - 1
    }

    #[inline]
    pub fn branch(&mut self, condition: Values<'_>, when: bool, target: usize) {
        match condition {
            Values::Same(word) if (word != 0) != when => {}
            Values::Same(_) => self.jump(target),
            Values::Each(conditions) => {
                let taken = self.active.split_off(conditions, when);
                if self.active.is_empty() {
                    self.active = taken;
                    self.jump(target);
                } else if !taken.is_empty() {
                    self.park(target, taken);
                }
            }
        }
    }

    #[inline]
    fn jump(&mut self, target: usize) {
        self.next = target;
        if let Some((nearer, lanes)) = self.waiting.pop_if(|(nearest, _)| *nearest < target) {
            let ahead = std::mem::replace(&mut self.active, lanes);
            self.park(target, ahead);
            self.next = nearer;
        }
    }

    fn park(&mut self, target: usize, lanes: Mask) {
        if target == self.end {
            return;
        }
        match self.waiting.binary_search_by(|(other, _)| target.cmp(other)) {
            Ok(index) => self.waiting[index].1.join(&lanes),
            Err(index) => self.waiting.insert(index, (target, lanes)),
        }
    }
}
