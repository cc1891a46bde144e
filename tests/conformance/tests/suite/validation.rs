//! The Vulkan validation layer, which wgpu loads in debug builds and which speaks through `log`.

use libtest_mimic::{Failed, Trial};
use log::{Level, LevelFilter, Log, Metadata, Record};
use parking_lot::Mutex;
use tenure::{BackendKind, Device, DeviceOptions};

/// What the layer says when it starts.
static GREETING: Mutex<Option<String>> = Mutex::new(None);
static COMPLAINTS: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct Listener;

impl Log for Listener {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        let target = metadata.target();
        target == "wgpu_hal::vulkan::instance"
            || (target.starts_with("wgpu") && metadata.level() <= Level::Error)
    }

    fn log(&self, record: &Record<'_>) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let message = record.args().to_string();
        if message.contains("Khronos Validation Layer Active") {
            *GREETING.lock() = Some(message);
        } else if record.level() <= Level::Warn {
            COMPLAINTS.lock().push(message);
        }
    }

    fn flush(&self) {}
}

/// Must come before wgpu starts, which asks the layer for the levels that `log` wants.
pub fn listen() {
    log::set_logger(&Listener).expect("the only logger");
    log::set_max_level(LevelFilter::Debug);
}

/// Fails with what was said since the last check, which may be about a test on another thread.
pub fn check_silence() -> Result<(), Failed> {
    let complaints = std::mem::take(&mut *COMPLAINTS.lock());
    match complaints.first() {
        Some(first) => Err(format!("wgpu logged {} complaints: {first}", complaints.len()).into()),
        None => Ok(()),
    }
}

pub fn trials() -> Vec<Trial> {
    trials!("validation", (): the_layer_is_loaded_and_checks_synchronisation)
}

fn the_layer_is_loaded_and_checks_synchronisation() -> tenure::Result<()> {
    Device::open(&DeviceOptions::new().backend(BackendKind::Wgpu)).wait()?;
    let greeting = GREETING.lock().clone();
    let greeting = greeting.expect("install vulkan-validationlayers, and unset WGPU_VALIDATION");
    assert!(greeting.contains("ENABLE_SYNCHRONIZATION_VALIDATION"), "{greeting}");
    Ok(())
}
