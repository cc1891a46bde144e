//! Exit, fork and standard error.
#![allow(unsafe_code)]

use std::fmt::Display;
use std::io::Write;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::driver;

/// `EX_SOFTWARE`, which tells an objection from a failed assertion.
const OBJECTION_STATUS: i32 = 70;

static FORKED: AtomicBool = AtomicBool::new(false);

/// Whether this is a child forked after `cuInit`, which has the driver's state but not its threads.
pub fn is_forked() -> bool {
    FORKED.load(Relaxed)
}

pub fn install_hooks() {
    extern "C" fn in_child() {
        FORKED.store(true, Relaxed);
    }
    extern "C" fn at_exit() {
        if !is_forked() {
            crate::leaks::check_at_exit(&mut driver::lock());
        }
    }
    static HOOKS: Once = Once::new();
    // SAFETY: both hooks live as long as the process, because the library is never unloaded.
    HOOKS.call_once(|| unsafe {
        libc::pthread_atfork(None, None, Some(in_child));
        libc::atexit(at_exit);
    });
}

pub fn say(message: impl Display) {
    let _ = std::io::stderr().write_all(format!("\nCUDA stand-in: {message}\n").as_bytes());
}

pub fn fail(message: impl Display) -> ! {
    say(message);
    // SAFETY: `_exit` has no preconditions. `exit` would run hooks that call the locked driver.
    unsafe { libc::_exit(OBJECTION_STATUS) }
}

/// The kernel's name for this thread: the host program's own record of it is out of reach.
pub fn thread_name() -> String {
    let name = std::fs::read_to_string("/proc/thread-self/comm").unwrap_or_default();
    format!("{:?}", name.trim_end())
}
