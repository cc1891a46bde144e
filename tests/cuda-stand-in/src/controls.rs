//! The functions through which a test steers the stand-in. `tenure-cuda-controls` wraps them.
#![allow(unsafe_code)]

use std::fmt::Write;

use crate::abi::*;
use crate::context::Device;
use crate::driver::{self, Driver};
use crate::{process, schedule};

/// Changes a setting. A bad name or value ends the process, as it does in the environment.
///
/// # Safety
/// Both arguments are C strings.
#[unsafe(no_mangle)]
unsafe extern "C" fn stand_in_set(name: In<Char>, value: In<Char>) {
    let (name, value) = (name.text().unwrap_or_default(), value.text().unwrap_or_default());
    let d = &mut *driver::lock();
    d.settings.set(&name, &value).unwrap_or_else(|why| process::fail(format!("{name}: {why}")));
    match name.as_str() {
        "seed" => d.streams.reseed(d.settings.seed),
        "fail" => d.failed_call = None,
        _ => {}
    }
}

/// Writes the report on `topic` if it fits with its NUL, and returns the room that it needs.
/// Objections are forgotten once they have been delivered.
///
/// # Safety
/// `topic` is a C string, and `text` has room for `capacity` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn stand_in_report(topic: In<Char>, text: Out<Char>, capacity: usize) -> usize {
    let topic = topic.text().unwrap_or_default();
    let mut d = driver::lock();
    let report = d.report(&topic);
    if report.len() < capacity && text.set_text(&report, capacity).is_ok() && topic == "objections"
    {
        d.objections.clear();
    }
    report.len() + 1
}

/// Stops or restarts a stream, or all present and future ones if `stream` is null.
/// Returns whether the stream exists.
#[unsafe(no_mangle)]
extern "C" fn stand_in_hold(stream: CUstream, held: bool) -> bool {
    let found = driver::lock().streams.hold(stream, held);
    schedule::wake_all();
    found
}

/// Abandons all work, destroys every resource without objecting, revives lost devices, clears the
/// counts and takes the settings from the environment again. `cuInit` stays in force.
#[unsafe(no_mangle)]
extern "C" fn stand_in_reset() {
    let d = &mut driver::lock();
    d.devices.iter_mut().for_each(|device| device.lost = Some(CUresult::DEINITIALIZED));
    d.streams.hold(CUstream::default(), false);
    schedule::wake_all();
    let work = d.streams.all_work();
    schedule::wait(d, &work);
    d.watches = Default::default();
    d.learn(&work);
    for owner in d.contexts.values().map(|context| context.owner).collect::<Vec<_>>() {
        d.discard_context(owner);
    }
    d.memory.clear();
    d.devices.fill_with(Device::default);
    d.graphs.clear();
    d.executables.clear();
    d.calls.clear();
    d.objections.clear();
    d.failed_call = None;
    d.leaks_excused = false;
    d.read_environment();
}

impl Driver {
    /// One fact a line: a name, a space and the rest.
    fn report(&self, topic: &str) -> String {
        let mut text = String::new();
        let mut line = |name: &str, count: usize| _ = writeln!(text, "{name} {count}");
        match topic {
            "calls" => self.calls.iter().for_each(|(name, &count)| line(name, count as usize)),
            "live" => self.live(None).into_iter().for_each(|(name, count)| line(name, count)),
            "bytes" => {
                line("device", self.devices.iter().map(Device::used_bytes).sum());
                line("pinned", self.memory.pinned.bytes());
            }
            "objections" => return self.objections.join("\n"),
            "failed" => return self.failed_call.unwrap_or_default().into(),
            _ => process::fail(format_args!("there is no report on {topic:?}")),
        }
        text
    }
}
