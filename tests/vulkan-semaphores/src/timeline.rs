//! Timelines that are exported as a file which names two functions.
//!
//! With `VULKAN_SEMAPHORES_LOST` set, they behave as on a lost device: asking for a value fails, and
//! the importer sees no signal but its own.

use std::{
    collections::BTreeMap,
    fs::File,
    io::Write,
    os::fd::{FromRawFd, IntoRawFd},
    sync::{Condvar, Mutex},
};

use ash::vk;

use crate::lavapipe::real;

#[derive(Clone, Copy)]
struct Exported {
    device: vk::Device,
    semaphore: vk::Semaphore,
    signalled_by_importer: u64,
}

static IS_TIMELINE: Mutex<BTreeMap<vk::Semaphore, bool>> = Mutex::new(BTreeMap::new());
static EXPORTED: Mutex<Vec<Exported>> = Mutex::new(Vec::new());
static SIGNALLED: Condvar = Condvar::new();

fn is_lost() -> bool {
    std::env::var_os("VULKAN_SEMAPHORES_LOST").is_some()
}

pub extern "system" fn describe(
    _: vk::PhysicalDevice,
    asked: &vk::PhysicalDeviceExternalSemaphoreInfo<'_>,
    answer: &mut vk::ExternalSemaphoreProperties<'_>,
) {
    let is_offered = asked.handle_type == vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD;
    let types = if is_offered { asked.handle_type } else { Default::default() };
    (answer.compatible_handle_types, answer.export_from_imported_handle_types) = (types, types);
    answer.external_semaphore_features =
        if is_offered { vk::ExternalSemaphoreFeatureFlags::EXPORTABLE } else { Default::default() };
}

/// lavapipe refuses a wish to export, so only the type is passed on.
pub unsafe extern "system" fn create(
    device: vk::Device,
    info: &vk::SemaphoreCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    semaphore: *mut vk::Semaphore,
) -> vk::Result {
    // SAFETY: the call is passed on with a part of its chain.
    unsafe {
        let given = crate::find::<vk::SemaphoreTypeCreateInfo<'_>>(info.p_next).copied();
        let mut kind =
            vk::SemaphoreTypeCreateInfo { p_next: std::ptr::null(), ..given.unwrap_or_default() };
        let is_timeline = kind.semaphore_type == vk::SemaphoreType::TIMELINE;
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
        let outcome = real!(vkCreateSemaphore)(device, &info, allocator, semaphore);
        IS_TIMELINE.lock().unwrap().insert(*semaphore, is_timeline);
        outcome
    }
}

pub fn is_one(semaphore: vk::Semaphore) -> bool {
    IS_TIMELINE.lock().unwrap()[&semaphore]
}

pub extern "system" fn export(
    device: vk::Device,
    info: &vk::SemaphoreGetFdInfoKHR<'_>,
    out: &mut i32,
) -> vk::Result {
    let mut exported = EXPORTED.lock().unwrap();
    let [signal, wait] =
        [signal as *const (), wait as *const ()].map(|function| function.addr() as u64);
    let words = [
        u64::from_ne_bytes(*b"timeline"),
        std::process::id().into(),
        exported.len() as u64,
        signal,
        wait,
    ];
    exported.push(Exported { device, semaphore: info.semaphore, signalled_by_importer: 0 });
    // SAFETY: the name is a C string, and the descriptor is new.
    let mut file = unsafe { File::from_raw_fd(libc::memfd_create(c"timeline".as_ptr(), 0)) };
    file.write_all(words.map(u64::to_ne_bytes).as_flattened()).unwrap();
    *out = file.into_raw_fd();
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn value(
    device: vk::Device,
    semaphore: vk::Semaphore,
    out: *mut u64,
) -> vk::Result {
    let is_it = |it: &Exported| it.semaphore == semaphore;
    if is_lost() && EXPORTED.lock().unwrap().iter().any(is_it) {
        return vk::Result::ERROR_DEVICE_LOST;
    }
    // SAFETY: the call is passed on as it came.
    unsafe { real!(vkGetSemaphoreCounterValue)(device, semaphore, out) }
}

extern "C" fn signal(number: u64, value: u64) {
    let exported = &mut EXPORTED.lock().unwrap()[number as usize];
    let (Exported { device, semaphore, .. }, mut now) = (*exported, 0);
    exported.signalled_by_importer = value;
    SIGNALLED.notify_all();
    // SAFETY: the importer uses it only while the exporter has it.
    unsafe {
        if real!(vkGetSemaphoreCounterValue)(device, semaphore, &mut now) == vk::Result::SUCCESS
            && now < value
        {
            let _ = real!(vkSignalSemaphore)(
                device,
                &vk::SemaphoreSignalInfo::default().semaphore(semaphore).value(value),
            );
        }
    }
}

extern "C" fn wait(number: u64, value: u64) {
    let is_due =
        |all: &mut Vec<Exported>| is_lost() && all[number as usize].signalled_by_importer < value;
    let Exported { device, semaphore, .. } =
        SIGNALLED.wait_while(EXPORTED.lock().unwrap(), is_due).unwrap()[number as usize];
    let (semaphores, values) = ([semaphore], [value]);
    let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
    // SAFETY: likewise.
    let _ = unsafe { real!(vkWaitSemaphores)(device, &info, u64::MAX) };
}
