//! Exit, fork, standard error, and what the kernel says of the process.
#![allow(unsafe_code)]

use std::fmt::Display;
use std::io::Write;
use std::ops::Range;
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

pub fn has_read_only_pages(addresses: Range<u64>) -> bool {
    let is_such = |line: &str| {
        let (range, permissions) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        let [start, end] = [start, end].map(|it| u64::from_str_radix(it, 16).ok());
        Some(start? < addresses.end && addresses.start < end? && !permissions.starts_with("rw"))
    };
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    String::from_utf8_lossy(&maps).lines().any(|line| is_such(line) == Some(true))
}
