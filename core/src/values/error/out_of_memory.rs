//! The report that says who holds the memory.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::values::{site::Site, units::ByteSize};

/// The state of a device's memory when a request could not be served.
///
/// `reserved_bytes` is the sum of `live_bytes`, `padding_bytes`, `cached_bytes` and `pending_bytes`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OutOfMemory {
    /// The device's name.
    pub device: Arc<str>,
    /// The size of the request.
    pub requested_bytes: u64,
    /// The memory that it would have taken, after rounding.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub needed_bytes: u64,
    /// Where the request was made.
    pub site: Site,
    /// The budget, if that is what refused; `None` if the driver did.
    pub budget: Option<u64>,
    /// All that the pool holds from the driver.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub reserved_bytes: u64,
    /// The sizes of the pool's live buffers, summed.
    pub live_bytes: u64,
    /// What their blocks have beyond that: rounding, and room to grow.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub padding_bytes: u64,
    /// Free memory that no work uses. It has not gone back to the driver because live buffers share
    /// its segments, or because that would not have helped.
    pub cached_bytes: u64,
    /// Freed memory that work in flight still uses.
    pub pending_bytes: u64,
    /// The sizes of the live buffers in wrapped, adopted or borrowed memory, which is not the pool's.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub foreign_bytes: u64,
    /// The most of `cached_bytes` that is in one block of the kind of memory that was asked for.
    pub largest_free_block: u64,
    /// The five largest groups of live buffers, largest first.
    pub holders: Vec<Holder>,
    /// The driver refused only after the call had returned, as a browser does. The device is lost.
    #[serde(default)]
    pub late: bool,
    /// In a trace: its call stack, as in other [events](crate::trace::Event).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stack: Option<u32>,
}

/// The live buffers that have one label and one call site.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Holder {
    /// Their label, if they have one.
    pub label: Option<Arc<str>>,
    /// Where they were made.
    pub site: Site,
    /// Their sizes, summed.
    pub bytes: u64,
    /// How many there are.
    pub buffers: u64,
}

/// The reports in older traces lack some figures, and are written again as they were.
fn is_zero(bytes: &u64) -> bool {
    *bytes == 0
}

impl fmt::Display for OutOfMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let asked = ByteSize(self.requested_bytes);
        write!(f, "out of memory on {}: asked for {asked}", self.device)?;
        if self.needed_bytes > self.requested_bytes.saturating_add(3) {
            write!(f, " ({} after rounding)", ByteSize(self.needed_bytes))?;
        }
        write!(f, " at {}, and ", self.site)?;
        match self.budget {
            Some(budget) => writeln!(f, "the budget is {}", ByteSize(budget))?,
            None => writeln!(f, "the driver has no more")?,
        }
        // Not `reserved_bytes`, which the reports in older traces lack.
        let parts = [self.live_bytes, self.padding_bytes, self.cached_bytes, self.pending_bytes];
        let reserved = ByteSize(parts.into_iter().fold(0, u64::saturating_add));
        let [live, padding, cached, pending] = parts.map(ByteSize);
        writeln!(
            f,
            "  reserved {reserved}: live {live}, rounding and room to grow {padding}, \
             cached {cached} (largest block {}), awaiting fences {pending}",
            ByteSize(self.largest_free_block),
        )?;
        if self.foreign_bytes > 0 {
            writeln!(f, "  outside the pool: {} in use", ByteSize(self.foreign_bytes))?;
        }
        if !self.holders.is_empty() {
            let holders: Vec<_> = self.holders.iter().map(Holder::to_string).collect();
            writeln!(f, "  largest holders: {}", holders.join(", "))?;
        }
        if self.late {
            return write!(f, "  it said so too late to recover: open a new device, with a budget");
        }
        let or_raise = if self.budget.is_some() { ", or raise the budget" } else { "" };
        write!(f, "  free some buffers or ask for less{or_raise}")
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(label) = &self.label {
            write!(f, "{label:?} ")?;
        }
        let plural = if self.buffers == 1 { "" } else { "s" };
        write!(f, "{} in {} buffer{plural} ({})", ByteSize(self.bytes), self.buffers, self.site)
    }
}
