//! A timeline semaphore of Tenure's own, on a device of Vulkan 1.2.

use std::os::fd::{FromRawFd, OwnedFd};

use ash::{khr, vk};
use tenure_core::backend::{Fault, exit};

use super::{device::SEMAPHORE_HANDLE, explain, hal_of};

/// Its owner keeps it until no submission uses it.
pub(super) struct Timeline {
    pub handle: vk::Semaphore,
    raw: ash::Device,
    device: exit::Gated<wgpu::Device>,
}

impl Timeline {
    pub fn new(device: &wgpu::Device, is_exported: bool) -> Result<Self, Fault> {
        let raw = hal_of(device)?.raw_device().clone();
        let mut kind =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(SEMAPHORE_HANDLE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
        let info = if is_exported { info.push_next(&mut export) } else { info };
        // SAFETY: wgpu enables timelines wherever Vulkan has them.
        let handle = unsafe { raw.create_semaphore(&info, None) }.map_err(explain)?;
        Ok(Self { handle, raw, device: device.clone().into() })
    }

    /// For one that was made to be exported.
    pub fn export(&self) -> Result<OwnedFd, Fault> {
        let hal = hal_of(&self.device)?;
        let calls = khr::external_semaphore_fd::Device::new(
            hal.shared_instance().raw_instance(),
            &self.raw,
        );
        let info = vk::SemaphoreGetFdInfoKHR::default()
            .semaphore(self.handle)
            .handle_type(SEMAPHORE_HANDLE);
        // SAFETY: the device has the extension, and this type of handle is a new descriptor.
        unsafe { Ok(OwnedFd::from_raw_fd(calls.get_semaphore_fd(&info).map_err(explain)?)) }
    }

    pub fn value(&self) -> Result<u64, Fault> {
        let _inside = exit::enter();
        // SAFETY: the semaphore is this device's.
        unsafe { self.raw.get_semaphore_counter_value(self.handle) }.map_err(explain)
    }

    /// It also returns if the device is lost.
    pub fn wait(&self, value: u64) {
        let (_inside, handles, values) = (exit::enter(), [self.handle], [value]);
        let info = vk::SemaphoreWaitInfo::default().semaphores(&handles).values(&values);
        // SAFETY: the semaphore is this device's.
        while unsafe { self.raw.wait_semaphores(&info, u64::MAX) } == Err(vk::Result::TIMEOUT) {}
    }

    /// For one that no submission of Vulkan's signals.
    pub fn raise_to(&self, value: u64) {
        let (_inside, info) =
            (exit::enter(), vk::SemaphoreSignalInfo::default().semaphore(self.handle).value(value));
        if self.value().is_ok_and(|now| now < value) {
            // SAFETY: the semaphore is this device's, and the value is above its own.
            let _ = unsafe { self.raw.signal_semaphore(&info) };
        }
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        let _inside = exit::enter();
        // SAFETY: no submission uses it, and `device` keeps the Vulkan device.
        unsafe { self.raw.destroy_semaphore(self.handle, None) };
    }
}
