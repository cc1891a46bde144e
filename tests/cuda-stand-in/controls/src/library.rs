//! The stand-in's exported controls, found in whatever library answers to the driver's name.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char};
use std::sync::LazyLock;

pub struct Library {
    set: unsafe extern "C" fn(*const c_char, *const c_char),
    report: unsafe extern "C" fn(*const c_char, *mut u8, usize) -> usize,
    pub hold: extern "C" fn(usize, bool) -> bool,
    pub reset: extern "C" fn(),
}

impl Library {
    pub fn get() -> Option<&'static Self> {
        // SAFETY: a CUDA driver is safe to load. Only the stand-in has these symbols, with these
        // types, and the library is never closed.
        static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(|| unsafe {
            let library = Box::leak(Box::new(libloading::Library::new("libcuda.so.1").ok()?));
            Some(Library {
                set: *library.get("stand_in_set").ok()?,
                report: *library.get("stand_in_report").ok()?,
                hold: *library.get("stand_in_hold").ok()?,
                reset: *library.get("stand_in_reset").ok()?,
            })
        });
        LIBRARY.as_ref()
    }

    pub fn set(&self, name: &str, value: &str) {
        let (name, value) = (c_string(name), c_string(value));
        // SAFETY: both are C strings.
        unsafe { (self.set)(name.as_ptr(), value.as_ptr()) }
    }

    pub fn report(&self, topic: &str) -> String {
        let (topic, mut text) = (c_string(topic), Vec::new());
        loop {
            // SAFETY: the topic is a C string, and the capacity is the buffer's.
            let needed = unsafe { (self.report)(topic.as_ptr(), text.as_mut_ptr(), text.len()) };
            if needed <= text.len() {
                return String::from_utf8_lossy(&text[..needed - 1]).into_owned();
            }
            text.resize(needed, 0);
        }
    }
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("text without NUL")
}
