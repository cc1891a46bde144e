//! Translation of a kernel to C, with WGSL's meaning kept wherever C's differs.
//!
//! ```
//! use tenure_kernels::c::{Dialect, Parameter, translate};
//! use tenure_kernels::{Module, Options};
//!
//! let source = "
//!     @group(0) @binding(0) var<storage, read_write> x: array<f32>;
//!     @compute @workgroup_size(64)
//!     fn double(@builtin(global_invocation_id) id: vec3u) { x[id.x] *= 2.0; }";
//! let cuda = translate(&Module::parse(source, &Options::default())?, Dialect::Cuda)?;
//! assert_eq!(cuda.parameters, [Parameter::Address { binding: 0 }, Parameter::Length { binding: 0 }]);
//! # Ok::<(), tenure_kernels::Error>(())
//! ```

mod aligned;
mod bounds;
mod constants;
mod control;
mod dialect;
mod expression;
mod function;
mod geometry;
mod halves;
mod indirect;
mod inputs;
mod kernel;
mod lanes;
mod logic;
mod loops;
mod memory;
mod names;
mod native;
mod opencl;
mod operations;
mod packing;
mod place;
mod scalar;
mod scattered;
mod shape;
mod statement;
mod subgroup;
mod summary;
mod text;
mod types;
mod unit;
mod unrolling;
mod variants;

pub use indirect::fixed_grid;

use crate::{Error, Module, limits};

/// A kind of C.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// CUDA C++ for NVRTC or nvcc. It needs no header and no option.
    Cuda,
    /// OpenCL C 1.2, with no extension but for `f64`. It has no subgroup operations.
    OpenCl,
}

/// A kernel in C, and how to launch it.
///
/// A block is a workgroup and the grid is the count of workgroups. Every binding must be at least
/// [`min_bytes`](crate::Binding::min_bytes) long, and a writable one must overlap no other.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Translation {
    /// The whole translation unit, in ASCII.
    pub source: String,
    /// The kernel's symbol.
    pub entry: String,
    /// What to pass to it, in order.
    pub parameters: Vec<Parameter>,
    /// Every binding's address must be a multiple of this.
    pub alignment: u64,
}

/// A parameter of a translated kernel. `binding` counts the used bindings, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// The binding's address in 8 bytes. Null makes a uniform take its [`Value`](Self::Value).
    ///
    /// In OpenCL it is two arguments: a `__global` pointer, and a `u64` of bytes to add to it.
    Address {
        /// Which binding.
        binding: usize,
    },
    /// The size of a storage binding in bytes, as a `u64`.
    Length {
        /// Which binding.
        binding: usize,
    },
    /// The contents of a small uniform. They are ignored unless its address is null.
    Value {
        /// Which binding.
        binding: usize,
        /// The size of the parameter, which is the binding's `min_bytes`.
        bytes: usize,
    },
}

/// Translates `module`. The same module always gives the same text.
pub fn translate(module: &Module, dialect: Dialect) -> Result<Translation, Error> {
    translate_for(module, dialect, None)
}

/// Like [`translate`]. With a `limit` of workgroups, the kernel is for indirect launches: it takes the
/// [address](Parameter::Address) of three counts as one more binding, and any grid along x runs that
/// many workgroups, or none if a count is over its limit.
pub fn translate_for(
    module: &Module,
    dialect: Dialect,
    limit: Option<[u32; 3]>,
) -> Result<Translation, Error> {
    limits::on_deep_stack(|| kernel::translate(module, dialect.spelling(), limit))
        .map_err(|error| module.place(error))
}
