//! A PTX interpreter for the stand-in CUDA driver.
//!
//! It runs what NVRTC makes for `compute_75`, and is stricter than a card: every access is checked
//! for bounds and alignment, fresh memory holds junk, a wait that cannot end is a [`Fault`], and a
//! thread runs alone until it must wait, so that a missing barrier shows in the results.
//!
//! `parse` reads the text and hands each instruction to `decode`, which settles all of its suffixes
//! once. The outcome is a `program`, which `machine` runs.
//!
//! Not covered, and so a [`ParseError`]: textures and surfaces, matrix instructions (`mma`, `wmma`,
//! `ldmatrix`), video instructions other than `vabsdiff2` and `vabsdiff4`, `alloca`, `malloc`,
//! launches from a kernel, and what needs `sm_80` or later. The `.approx` instructions are more
//! accurate than a card's, and memory is sequentially consistent, so a missing fence goes unseen.
#![forbid(unsafe_code)]

mod cubin;
mod decode;
mod error;
mod launch;
mod machine;
mod module;
mod parse;
mod program;
mod softfloat;
mod space;
mod types;

pub use cubin::ptx_in_cubin;
pub use error::{Fault, ParseError, Site};
pub use launch::{GlobalMemory, Launch};
pub use module::{Kernel, Module};
