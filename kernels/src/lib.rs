//! WGSL for Tenure: reflection, translation to C and execution on the host.
//!
//! Internal to Tenure, with no promise of compatibility: use the `tenure` crate.
//!
//! ```
//! use tenure_kernels::{Module, Options, Space};
//!
//! let source = "
//!     @group(0) @binding(0) var<storage, read_write> x: array<f32>;
//!     @compute @workgroup_size(64)
//!     fn double(@builtin(global_invocation_id) id: vec3u) { x[id.x] *= 2.0; }";
//! let module = Module::parse(source, &Options::default())?;
//! assert_eq!(module.workgroup_size(), [64, 1, 1]);
//! assert_eq!(module.bindings()[0].space, Space::WritableStorage);
//! # Ok::<(), tenure_kernels::Error>(())
//! ```

mod browser;
pub mod c;
mod constant_size;
mod coverage;
mod directives;
mod entry;
mod error;
mod gaps;
mod hlsl;
pub mod host;
mod immediates;
mod limits;
mod module;
mod place;
mod reflect;
mod rewrite;
mod tokens;
mod uniformity;
mod walk;
mod wide;

pub use error::{Error, Position};
pub use module::{Features, Module, Options};
pub use reflect::{Binding, RuntimeArray, Scalar, Space};
pub use rewrite::entry_points;
