//! The devices of one case.

use std::sync::mpsc::Sender;

use parking_lot::Mutex;
use tenure::{Device, DeviceOptions, Queue};

use crate::check::Check;

pub(crate) struct Rig {
    watched: Mutex<Vec<Device>>,
    options: DeviceOptions,
    // Last, so that a device that hangs as it closes is still timed.
    life_signs: Sender<()>,
}

impl Rig {
    pub fn new(options: DeviceOptions, life_signs: Sender<()>) -> Self {
        Self { watched: Mutex::default(), options, life_signs }
    }

    /// The options under test, for a case to add to.
    pub fn options(&self) -> DeviceOptions {
        self.options.clone()
    }

    /// A new device and its first queue. It must hold nothing when the case ends.
    pub async fn open(&self) -> Check<(Device, Queue)> {
        self.open_with(self.options()).await
    }

    pub async fn open_with(&self, options: DeviceOptions) -> Check<(Device, Queue)> {
        self.note_progress();
        let device = Device::open(&options).await?;
        self.watched.lock().push(device.clone());
        let queue = device.queue();
        Ok((device, queue))
    }

    /// Tells the watchdog that a long case is getting on.
    pub fn note_progress(&self) {
        // Nobody listens once the case has been given up.
        let _ = self.life_signs.send(());
    }

    /// Checks and closes the devices opened so far.
    pub async fn check_nothing_is_left(&self) -> Check {
        let devices = std::mem::take(&mut *self.watched.lock());
        for device in devices {
            check_empty(&device).await.map_err(|stop| stop.during("afterwards"))?;
        }
        Ok(())
    }
}

/// Checks that a device whose buffers are all dropped gives everything back. A lost one must too.
pub(crate) async fn check_empty(device: &Device) -> Check {
    if device.check().is_ok() {
        device.idle().await?;
    }
    device.trim();
    let stats = device.stats();
    ensure!(stats.live_buffers == 0 && stats.live_bytes == 0, stats);
    ensure!(stats.reserved_bytes == 0 && stats.staging_bytes == 0, stats);
    ensure!(stats.cached_bytes == 0 && stats.pending_bytes == 0, stats);
    ensure!(stats.launches_submitted == stats.launches_completed + stats.launches_failed, stats);
    Ok(())
}
