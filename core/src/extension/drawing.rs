//! Tying a device to the one that draws its buffers.

use std::sync::Arc;

use crate::{
    api::{device::Device, queue::Queue},
    backend::Graphics,
    ordering::device::{Link, Sharing},
    trace::Event,
    values::{DeviceOptions, Drawing, HandOver},
};

/// A device that shares drawable memory with the one that draws.
pub struct Shared {
    /// What its backend allocates that memory from.
    pub graphics: Arc<dyn Graphics>,
    /// On an adopted stream that follows `graphics`, and that nothing else uses.
    pub queue: Queue,
    /// Whether that stream can signal it too.
    pub has_semaphores: bool,
}

/// Makes the leases of `device` leases for drawing: on `companion`, or with none on itself. Neither
/// has a buffer yet.
pub fn draw_on(
    device: &Device,
    companion: Option<(Device, Option<Shared>)>,
    reason: String,
    options: &DeviceOptions,
) {
    let hand_over = match &companion {
        None => HandOver::SameDevice,
        Some((_, None)) => HandOver::Copied,
        Some((_, Some(shared))) if shared.has_semaphores => HandOver::Semaphores,
        Some(_) => HandOver::HostOrdered,
    };
    let (companion, shared) = companion.map(|(it, shared)| (it.core, shared)).unzip();
    let name = companion.as_ref().unwrap_or(&device.core).info.name.clone();
    let drawing = Drawing { device: name, hand_over, reason };
    if let Some(companion) = &companion {
        companion.recorder.report_to(&device.core.recorder);
        device.core.recorder.emit(|| Event::Drawing(Box::new(drawing.clone())));
    }
    let sharing = shared.flatten().map(|Shared { graphics, queue, .. }| Sharing {
        graphics,
        stream: queue.core.stream.id,
        queue: queue.core.id,
    });
    let refuses_copies = options.refuses_copied_leases;
    device.core.link.get_or_init(|| Link { drawing, companion, sharing, refuses_copies });
}

/// The other device that draws the buffers of `device`, or else that itself.
pub fn drawing_device(device: &Device) -> Device {
    let companion = device.core.link.get().and_then(|link| link.companion.as_ref());
    Device { core: companion.unwrap_or(&device.core).clone() }
}
