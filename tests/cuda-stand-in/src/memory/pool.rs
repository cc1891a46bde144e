//! A device's memory budget, and the share of it that the default pool holds.
//!
//! The pool only keeps accounts: each allocation gets a new address, so none can be mistaken for
//! an earlier one.

use super::Charge;
use crate::abi::{CUresult, Status};
use crate::context::Device;

#[derive(Default)]
pub struct Pool {
    pub release_threshold: u64,
    pub used: usize,
    pub used_high: usize,
    pub reserved: usize,
    pub reserved_high: usize,
}

impl Pool {
    pub fn trim_to(&mut self, keep: usize) {
        self.reserved = self.reserved.min(keep.max(self.used));
    }
}

impl Device {
    pub fn used_bytes(&self) -> usize {
        self.meter.bytes() + self.pool.reserved
    }

    pub fn charge(&mut self, bytes: usize, limit: usize) -> Status<Charge> {
        if bytes > limit.saturating_sub(self.used_bytes()) {
            return Err(CUresult::OUT_OF_MEMORY);
        }
        Ok(self.meter.charge(bytes))
    }

    pub fn take_from_pool(&mut self, bytes: usize, limit: usize) -> Status {
        let pool = &mut self.pool;
        if bytes > limit.saturating_sub(self.meter.bytes() + pool.used) {
            return Err(CUresult::OUT_OF_MEMORY);
        }
        pool.used += bytes;
        pool.reserved = pool.reserved.max(pool.used);
        pool.used_high = pool.used_high.max(pool.used);
        pool.reserved_high = pool.reserved_high.max(pool.reserved);
        Ok(())
    }
}
