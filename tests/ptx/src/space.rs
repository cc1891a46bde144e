//! State spaces, and how their addresses are laid out.
//!
//! The top byte of a generic address names a window. Within a window the variables lie far apart,
//! so that running off the end of one is a fault and never reaches the next.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Space {
    Generic,
    Global,
    Shared,
    /// A thread's stack, which also holds the arguments and results of calls.
    Local,
    Constant,
    /// The kernel's parameters.
    Parameter,
}

const WINDOW: u64 = 1 << 56;
/// The module's own `.global` variables, which the driver's memory does not hold.
pub(crate) const MODULE_GLOBALS: u64 = 5 * WINDOW;
/// A function's address is this plus its index.
pub(crate) const FUNCTIONS: u64 = 6 * WINDOW;
/// The local address of the bottom of each stack.
pub(crate) const STACK: u64 = 1 << 20;

/// The limit for a variable of any space but `.global`, and for a thread's stack.
pub(crate) const MAX_VARIABLE_BYTES: usize = 512 << 10;
pub(crate) const MAX_GLOBAL_BYTES: usize = 1 << 30;
/// So many variables fit in a space whose addresses have 32 bits.
pub(crate) const MAX_VARIABLES: usize = 4000;

impl Space {
    pub fn named(name: &str) -> Option<Space> {
        Some(match name {
            "global" => Space::Global,
            "shared" | "shared::cta" => Space::Shared,
            "local" => Space::Local,
            "const" => Space::Constant,
            "param" | "param::entry" | "param::func" => Space::Parameter,
            _ => return None,
        })
    }

    /// What `cvta` adds to an address of this space.
    #[inline(always)]
    pub fn window(self) -> u64 {
        match self {
            Space::Generic | Space::Global => 0,
            Space::Shared => WINDOW,
            Space::Local => 2 * WINDOW,
            Space::Constant => 3 * WINDOW,
            Space::Parameter => 4 * WINDOW,
        }
    }

    /// The space that a generic address points into.
    #[inline(always)]
    pub fn of(generic: u64) -> Space {
        match generic / WINDOW {
            1 => Space::Shared,
            2 => Space::Local,
            3 => Space::Constant,
            4 => Space::Parameter,
            _ => Space::Global,
        }
    }

    #[inline(always)]
    fn origin_and_spacing(self) -> (u64, u32) {
        if matches!(self, Space::Global) { (MODULE_GLOBALS, 32) } else { (1 << 20, 20) }
    }

    /// The address, within this space, of its variable number `index`.
    pub fn address_of(self, index: usize) -> u64 {
        let (origin, spacing) = self.origin_and_spacing();
        origin + ((index as u64) << spacing)
    }

    /// The variable that an address of this space falls in, if it exists, and the offset there.
    #[inline(always)]
    pub fn locate(self, address: u64) -> (usize, usize) {
        let (origin, spacing) = self.origin_and_spacing();
        let distance = address.wrapping_sub(origin);
        ((distance >> spacing) as usize, (distance & !(u64::MAX << spacing)) as usize)
    }
}
