//! Keeping the pollers out of the driver while the process exits with a device open.
//!
//! Exit handlers tear drivers and their layers down while other threads still run.
#![allow(unsafe_code)]

use std::{ffi::c_int, sync::Once, time::Duration};

use parking_lot::RwLock;

/// A poll is short. This bounds the delay if the process exits from within one.
const PATIENCE: Duration = Duration::from_secs(1);

static EXITING: RwLock<bool> = RwLock::new(false);

unsafe extern "C" {
    // SAFETY: this is the C library's declaration, and any such function may be given to it.
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

/// Handlers run last to first, so this must be called after the driver is loaded.
pub(super) fn watch() {
    extern "C" fn note_exit() {
        if let Some(mut exiting) = EXITING.try_write_for(PATIENCE) {
            *exiting = true;
        }
    }
    static WATCHING: Once = Once::new();
    WATCHING.call_once(|| _ = atexit(note_exit));
}

/// Runs `call` unless the process is exiting, and holds the exit back meanwhile.
pub(super) fn unless_exiting<R>(call: impl FnOnce() -> R) -> Option<R> {
    let exiting = EXITING.read();
    (!*exiting).then(call)
}
