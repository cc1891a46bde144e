//! Memory that knows which of its bytes are mapped.
//!
//! The locks here are the system's, which the scheduler does not see. None is held while it chooses.

use std::{
    ops::Range,
    sync::{Arc, Mutex},
};

/// What memory holds before it is written.
const JUNK: u8 = 0xee;

/// The bytes that the driver has handed out.
pub struct Ledger {
    budget: Option<u64>,
    held: Mutex<u64>,
}

impl Ledger {
    pub fn new(budget: Option<u64>) -> Self {
        Self { budget, held: Mutex::new(0) }
    }

    pub fn held(&self) -> u64 {
        *self.held.lock().unwrap()
    }

    fn change(&self, bytes: i64) {
        let held = self.held().strict_add_signed(bytes);
        *self.held.lock().unwrap() = held;
        assert!(self.budget.is_none_or(|budget| held <= budget), "{held} bytes pass the budget");
    }
}

pub struct Memory {
    ledger: Arc<Ledger>,
    state: Mutex<State>,
}

struct State {
    bytes: Vec<u8>,
    mapped: Vec<Range<u64>>,
}

impl Memory {
    pub fn reserve(bytes: u64, ledger: Arc<Ledger>) -> Self {
        let state = State { bytes: Vec::with_capacity(bytes as usize), mapped: Vec::new() };
        Self { ledger, state: Mutex::new(state) }
    }

    pub fn map(&self, at: u64, bytes: u64) {
        std::preempt();
        let mut state = self.state.lock().unwrap();
        assert_eq!(state.mapped_within(at..at + bytes), 0, "pages were mapped twice");
        state.mapped.push(at..at + bytes);
        self.ledger.change(bytes as i64);
    }

    pub fn unmap(&self, at: u64, bytes: u64) {
        std::preempt();
        let mut state = self.state.lock().unwrap();
        state.access(at, bytes).fill(JUNK);
        let rests = state
            .mapped
            .iter()
            .flat_map(|run| [run.start..run.end.min(at), run.start.max(at + bytes)..run.end]);
        state.mapped = rests.filter(|run| !run.is_empty()).collect();
        self.ledger.change(-(bytes as i64));
    }

    pub fn read(&self, at: u64, bytes: u64) -> Vec<u8> {
        self.state.lock().unwrap().access(at, bytes).to_vec()
    }

    pub fn write(&self, at: u64, data: &[u8]) {
        self.state.lock().unwrap().access(at, data.len() as u64).copy_from_slice(data);
    }
}

impl State {
    fn mapped_within(&self, range: Range<u64>) -> u64 {
        let shared =
            |run: &Range<u64>| run.end.min(range.end).saturating_sub(run.start.max(range.start));
        self.mapped.iter().map(shared).sum()
    }

    /// Bytes come to exist when they are first touched, because most never are.
    fn access(&mut self, at: u64, bytes: u64) -> &mut [u8] {
        assert_eq!(self.mapped_within(at..at + bytes), bytes, "unmapped memory was used");
        let end = (at + bytes) as usize;
        self.bytes.extend_from_slice(&vec![JUNK; end.saturating_sub(self.bytes.len())]);
        &mut self.bytes[at as usize..end]
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Ok(state) = self.state.lock() {
            self.ledger.change(-(state.mapped_within(0..u64::MAX) as i64));
        }
    }
}
