//! Spreads workgroups over the cores.
//!
//! A launch starts on the calling thread. Each thread starts one more whenever it has worked long
//! enough to pay for it, so a small launch starts none and a large one soon has all the cores.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::thread::{self, Scope};

use super::code::Code;
use super::machine::Machine;
use super::memory::Memory;
use crate::Error;

/// One where there are no threads, as in a browser.
static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

struct Launch<'a> {
    code: &'a Code,
    bindings: &'a [Memory<'a>],
    workgroups: [u32; 3],
    total: u64,
    /// Workgroups are taken in order, so one that waits for an earlier one cannot wait for ever.
    taken: AtomicU64,
    idle_cores: AtomicUsize,
}

pub(super) fn launch(
    code: &Code,
    bindings: &[Memory<'_>],
    workgroups: [u32; 3],
) -> Result<(), Error> {
    let [x, y, z] = workgroups.map(u128::from);
    let total = i64::try_from(x * y * z)
        .map_err(|_| Error::new(format!("{x} x {y} x {z} workgroups are too many to count")))?
        .cast_unsigned();
    let (taken, idle_cores) = (AtomicU64::new(0), AtomicUsize::new(*CORES - 1));
    let launch = Launch { code, bindings, workgroups, total, taken, idle_cores };
    thread::scope(|scope| launch.work(scope))
}

impl Launch<'_> {
    fn work<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) -> Result<(), Error> {
        let mut machine = Machine::new(self.code, self.bindings, self.workgroups)?;
        let [x, y, _] = self.workgroups.map(u64::from);
        // Large enough that threads seldom meet at the counter, small enough to end together.
        let batch = (self.total / (*CORES as u64 * 64)).clamp(1, 256);
        loop {
            let first = self.taken.fetch_add(batch, Relaxed);
            if first >= self.total {
                return Ok(());
            }
            for index in first..self.total.min(first + batch) {
                let id = [index % x, index / x % y, index / x / y].map(|id| id as u32);
                machine.run(id, &|| self.recruit(scope));
            }
        }
    }

    fn recruit<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        if self.taken.load(Relaxed) < self.total
            && self.idle_cores.fetch_update(Relaxed, Relaxed, |idle| idle.checked_sub(1)).is_ok()
        {
            // A thread that cannot start, or gets no memory, leaves its share to the others.
            let thread = thread::Builder::new().name("tenure-host".into());
            let _ = thread.spawn_scoped(scope, || self.work(scope));
        }
    }
}
