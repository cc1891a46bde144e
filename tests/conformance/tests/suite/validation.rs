//! The Vulkan validation layer, which wgpu loads in debug builds and which speaks through `log`.

use std::cell::Cell;

use libtest_mimic::{Failed, Trial};
use log::{Level, LevelFilter, Log, Metadata, Record};
use parking_lot::Mutex;
use tenure::{
    BackendKind, Device, DeviceOptions,
    web::{DeviceExt, wgpu},
};

/// What the layer says when it starts.
static GREETING: Mutex<Option<String>> = Mutex::new(None);
static COMPLAINTS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Debug builds of wgpu name WGSL as a shader's source language, which old layers do not know.
const EXCUSED: &str = "SPIR-V module not valid: Invalid source language operand: 10";

thread_local! {
    /// Whether this thread's last message was the excused one. wgpu lists its objects in the next.
    static JUST_EXCUSED: Cell<bool> = const { Cell::new(false) };
    static TIMES_EXCUSED: Cell<u32> = const { Cell::new(0) };
}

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
        let excused = message.ends_with(EXCUSED);
        if JUST_EXCUSED.replace(excused) && message.starts_with("\tobjects:") {
            return;
        }
        if excused {
            TIMES_EXCUSED.set(TIMES_EXCUSED.get() + 1);
        } else if message.contains("Khronos Validation Layer Active") {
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
    trials!("validation", ():
        the_layer_is_loaded_and_checks_synchronisation,
        only_what_raw_wgpu_causes_too_is_excused,
    )
}

fn the_layer_is_loaded_and_checks_synchronisation() -> tenure::Result<()> {
    Device::open(&DeviceOptions::new().backend(BackendKind::Wgpu)).wait()?;
    let greeting = GREETING.lock().clone();
    let greeting = greeting.expect("install vulkan-validationlayers, and unset WGPU_VALIDATION");
    assert!(greeting.contains("ENABLE_SYNCHRONIZATION_VALIDATION"), "{greeting}");
    Ok(())
}

fn only_what_raw_wgpu_causes_too_is_excused() -> tenure::Result<()> {
    const SOURCE: &str = "@compute @workgroup_size(1) fn main() {}";
    let device = Device::open(&DeviceOptions::new().backend(BackendKind::Wgpu)).wait()?;
    let (raw, _) = device.wgpu().expect("a wgpu device");
    let before = TIMES_EXCUSED.get();
    let source = wgpu::ShaderSource::Wgsl(SOURCE.into());
    let module =
        raw.create_shader_module(wgpu::ShaderModuleDescriptor { label: Some("raw"), source });
    let _pipeline = raw.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &module,
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });
    let by_raw_wgpu = TIMES_EXCUSED.get() - before;
    device.kernel(tenure::KernelSource::wgsl(SOURCE))?;
    println!("raw wgpu drew the excused message {by_raw_wgpu} times");
    assert_eq!(TIMES_EXCUSED.get() - before, 2 * by_raw_wgpu);
    Ok(())
}
