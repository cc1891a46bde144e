//! The memory of a device that is not the pool's: what the application has made itself, and the driver's totals.

use serde::Serialize;
use tenure_core::{ByteSize, MemoryKind, trace::Event};

use super::{History, Source, Time, Tool};

/// A count tells no more of where something was made.
const SITE: &str = "the application's own wgpu calls";

/// What others than the pool have counted.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Usage {
    /// All that wgpu's allocator holds, for Tenure and the application.
    pub wgpu_bytes: Option<u64>,
    /// What the driver says is in use: on CUDA by all processes, and on Vulkan by this one.
    pub driver_bytes: Option<u64>,
    /// What it has.
    pub capacity_bytes: Option<u64>,
}

impl Usage {
    /// Such as `wgpu holds 64 MiB`, if anything is known.
    pub fn describe(&self) -> Option<String> {
        let wgpu = self.wgpu_bytes.map(|bytes| format!("wgpu holds {}", ByteSize(bytes)));
        let driver = self.driver_bytes.zip(self.capacity_bytes).map(|(used, capacity)| {
            format!("the driver counts {} of {} in use", ByteSize(used), ByteSize(capacity))
        });
        wgpu.into_iter().chain(driver).reduce(|first, second| format!("{first}, and {second}"))
    }
}

impl History {
    /// The last count up to `time`.
    pub fn usage_at(&self, time: Time) -> Usage {
        let counts = &self.usage[..self.usage.partition_point(|count| count.0 <= time)];
        counts.last().map(|count| count.1).unwrap_or_default()
    }

    /// The bytes that the application had made itself at `time`.
    pub fn outside_bytes(&self, time: Time) -> u64 {
        self.outside.as_ref().map_or(0, |outside| outside.levels.at(time).live)
    }

    /// Takes the part of `event` that bears on that memory. The event has been counted.
    pub(super) fn follow_outside(&mut self, event: &Event) {
        let now = self.now;
        if let Event::Usage { wgpu_bytes, driver_bytes, capacity, .. } = *event {
            self.usage.push((now, Usage { wgpu_bytes, driver_bytes, capacity_bytes: capacity }));
        } else if matches!(event, Event::Outside { .. }) && self.outside.is_none() {
            let source = Source { tool: Tool::Wgpu, budget: None, ..self.source.clone() };
            self.outside = Some(Box::new(Self::new(source)));
        }
        let Some(outside) = &mut self.outside else { return };
        match event {
            Event::Outside { number, bytes, label, .. } => {
                outside.allocate(now, *number, *bytes, MemoryKind::Device, None, SITE).epoch =
                    self.tally.marks;
                outside.label(now, *number, label);
            }
            Event::OutsideEnd { number, .. } => outside.free(now, *number, &[], None),
            Event::Gap { .. } => outside.gap(now),
            _ => {}
        }
    }
}
