//! Why a module did not load, and why a kernel stopped.

use std::fmt;

/// PTX that is malformed, or that uses something the interpreter does not know.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("PTX line {line}: {message}")]
pub struct ParseError {
    /// Counted from 1.
    pub line: u32,
    /// What is wrong there.
    pub message: String,
}

/// The instruction and the thread at which a kernel stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// The entry that was launched.
    pub kernel: String,
    /// The line of PTX, counted from 1.
    pub line: u32,
    /// The block's place in the grid.
    pub block: [u32; 3],
    /// The thread's place in the block.
    pub thread: [u32; 3],
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Site { kernel, line, block, thread } = self;
        write!(f, "kernel {kernel}, PTX line {line}, block {block:?}, thread {thread:?}")
    }
}

/// What ends a launch early.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum Fault {
    /// An access outside every allocation or variable, or a write to constant memory.
    #[error("illegal {access} of {bytes} bytes at {address:#x} ({site})")]
    IllegalAddress { site: Box<Site>, access: &'static str, address: u64, bytes: usize },
    /// An access at an address that is not a multiple of its size.
    #[error("misaligned {access} of {bytes} bytes at {address:#x} ({site})")]
    Misaligned { site: Box<Site>, access: &'static str, address: u64, bytes: usize },
    /// `trap`, a failed `assert`, or something whose effect PTX leaves undefined.
    #[error("trap: {reason} ({site})")]
    Trap { site: Box<Site>, reason: String },
    /// Threads wait for others that will never come.
    #[error("deadlock: {reason} ({site})")]
    Deadlock { site: Box<Site>, reason: String },
    /// The launch does not fit the kernel; nothing ran.
    #[error("cannot launch kernel {kernel}: {reason}")]
    InvalidLaunch { kernel: String, reason: String },
}
