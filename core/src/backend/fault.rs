//! What a backend's calls give: an object, or a fault.

use std::{any::Any, sync::Arc};

use crate::values::Result;

/// Something that a backend made, and that core hands back to it. Dropping the last handle
/// releases it; core does so only when no work uses it, or after the device is lost.
pub type Object = Arc<dyn Any + Send + Sync>;

/// The backend's own type behind an [`Object`].
///
/// # Errors
/// If it is of another type, which core's checks rule out.
pub fn downcast<T: Any>(object: &Object) -> Result<&T, Fault> {
    object.downcast_ref().ok_or_else(foreign_object)
}

/// Like [`downcast`], with a handle to keep.
///
/// # Errors
/// Likewise.
pub fn downcast_arc<T: Any + Send + Sync>(object: &Object) -> Result<Arc<T>, Fault> {
    object.clone().downcast().map_err(|_| foreign_object())
}

#[cold]
fn foreign_object() -> Fault {
    Fault::Refused("an object of another backend".into())
}

/// How a backend fails.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Fault {
    /// The driver has no memory for this. Core frees what it can, and may try again.
    OutOfMemory,
    /// The call had no effect, and the device works on.
    Refused(String),
    /// The device is of no more use.
    Lost(String),
    /// The device or its driver lacks something.
    Unsupported(String),
    /// The code does not compile: the compiler's message, and the line and column if known.
    Compile(String, Option<(u32, u32)>),
}

impl From<tenure_kernels::Error> for Fault {
    fn from(error: tenure_kernels::Error) -> Self {
        Self::Compile(error.report, error.position.map(|at| (at.line, at.column)))
    }
}
