//! What a driver hands to a kernel.

/// The shape and the arguments of one launch.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    /// Blocks along x, y and z.
    pub grid: [u32; 3],
    /// Threads of a block along x, y and z; at most 1024 in all.
    pub block: [u32; 3],
    /// The size of the `.extern .shared` array.
    pub dynamic_shared_bytes: u32,
    /// The bytes of each parameter, sized as `Kernel::parameter_sizes` says.
    pub parameters: &'a [&'a [u8]],
}

/// The device's memory, whose addresses are all below `1 << 56`.
///
/// An atomic operation is a `load` and then a `store`, with nothing in between.
pub trait GlobalMemory {
    /// Fills `into` from `address`; false if any of those bytes may not be read.
    fn load(&mut self, address: u64, into: &mut [u8]) -> bool;
    /// Writes `from` at `address`; false if any of those bytes may not be written.
    fn store(&mut self, address: u64, from: &[u8]) -> bool;
}
