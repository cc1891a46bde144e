//! The errors that other crates raise. They cannot name the variants, which may gain fields.

use std::{path::Path, sync::Arc};

use crate::{
    api::device::Device,
    values::{BackendKind, Caller, Error, HoldKind},
};

/// The error that says why `backend` cannot be opened.
pub fn unavailable(backend: BackendKind, reason: impl ToString) -> Error {
    Error::Unavailable { backend, reason: reason.to_string() }
}

/// The error for code that does not compile, where there is no device to explain it.
pub fn uncompilable(message: String, position: Option<(u32, u32)>) -> Error {
    Error::Compile { message, position }
}

/// The error for a buffer that cannot pass to or from other code as it is.
pub fn unshareable(problem: impl ToString) -> Error {
    Error::BadShare { problem: problem.to_string() }
}

/// The error for a socket that cannot be made or reached.
pub fn bad_socket(path: &Path, cause: impl ToString) -> Error {
    Error::Socket { path: path.into(), cause: cause.to_string() }
}

/// The error for a channel that has ended.
pub fn disconnected(peer: Arc<str>, cause: impl ToString) -> Error {
    Error::Disconnected { peer, cause: cause.to_string() }
}

/// The error for bytes that are held, where no buffer stands for them.
pub fn held(by: HoldKind, taken_at: Caller) -> Error {
    Error::Held { label: None, by, taken_at: taken_at.into() }
}

/// The error for `what`, which belongs to `owner`, and was given to `user`.
pub fn wrong_device(what: String, owner: String, user: &Device) -> Error {
    user.core.wrong_device(owner.into(), what)
}

/// The error for a copy between sides of these lengths.
pub fn length_mismatch(from: u64, to: u64) -> Error {
    Error::LengthMismatch { from, to }
}

/// The error for a lease of `owner`'s that is used on the wgpu device named `user`.
pub fn wrong_wgpu_device(owner: &Device, user: String) -> Error {
    let user = format!("another wgpu device, on {user}").into();
    Error::WrongDevice { what: "the lease".into(), owner: owner.core.health.name.clone(), user }
}
