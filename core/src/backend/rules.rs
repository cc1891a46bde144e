//! What a backend cannot do, for core to work around.

/// A backend's restrictions and preferences. The default is that of plain, addressable memory.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Rules {
    /// Transfers are fast on multiples of this (1 or 4), and staging moves nothing else.
    pub transfer_alignment: u64,
    /// WGSL storage bindings start on multiples of this.
    pub storage_alignment: u64,
    /// WGSL uniform bindings start on multiples of this.
    pub uniform_alignment: u64,
    /// One command may not both read and write one memory object, even in disjoint ranges.
    /// The pool then gives each buffer an object of its own.
    pub usage_per_object: bool,
    /// Newly allocated memory reads as zeros. Never true with `paging`, where blocks straddle pages.
    pub fresh_memory_is_zero: bool,
    /// There is one stream, and memory may be released as soon as the work that uses it is flushed.
    pub release_is_ordered: bool,
    /// Work starts only when flushed, so core flushes after this many submissions, or sooner if the
    /// stream [is full](super::Stream::is_full).
    pub batch_size: Option<u32>,
    /// The driver has no indirect launch. WGSL then gets a second program, whose fixed grid loops
    /// over the workgroups, and for native code core reads the counts back.
    pub loops_over_workgroups: bool,
    /// Device memory can be reserved as addresses, and mapped later.
    pub paging: Option<Paging>,
    /// Shareable memory comes in multiples of this.
    pub shareable_unit: u64,
    /// The pool rounds no request for drawable memory up beyond this.
    pub most_drawable_bytes: u64,
}

/// The shape of a backend's address ranges.
#[derive(Clone, Copy, Debug)]
pub struct Paging {
    /// The unit of mapping, a multiple of 256.
    pub page_bytes: u64,
    /// How many addresses the pool reserves at a time, a multiple of `page_bytes`.
    pub range_bytes: u64,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            transfer_alignment: 1,
            storage_alignment: 4,
            uniform_alignment: 4,
            usage_per_object: false,
            fresh_memory_is_zero: false,
            release_is_ordered: false,
            batch_size: None,
            loops_over_workgroups: false,
            paging: None,
            shareable_unit: 4096,
            most_drawable_bytes: u64::MAX,
        }
    }
}
