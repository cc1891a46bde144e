//! Timestamps: asking for them in a batch, and reading them when that is done.

use tenure_core::backend::{Fault, Stamp};
use wgpu::BufferUsages as Usages;

use crate::device::Gpu;

/// The most passes that one command takes, with the empty ones around it.
const PASSES_TO_A_SPAN: u32 = 4;

/// Every batch uses the same set, and has a buffer of its own for the results.
pub(crate) struct Queries {
    set: wgpu::QuerySet,
    resolved: wgpu::Buffer,
    /// Two for each pass that is timed.
    used: u32,
    /// The first of the span that is open.
    span_from: Option<u32>,
    times: Option<Times>,
}

/// The timestamps of one batch.
pub(crate) struct Times {
    pub staging: wgpu::Buffer,
    /// Each with its first and its last query.
    stamps: Vec<(Stamp, [u32; 2])>,
    nanoseconds_a_tick: f64,
}

fn buffer(gpu: &Gpu, size: u64, usage: Usages) -> Result<wgpu::Buffer, Fault> {
    let descriptor = wgpu::BufferDescriptor {
        label: Some(crate::census::OWN),
        size,
        usage,
        mapped_at_creation: false,
    };
    gpu.checked(|device| device.create_buffer(&descriptor))
}

fn bytes_of(queries: u32) -> u64 {
    u64::from(queries * wgpu::QUERY_SIZE)
}

impl Queries {
    /// For batches in which no span begins after so many `passes`.
    pub fn new(gpu: &Gpu, passes: u32) -> Result<Self, Fault> {
        let (ty, count) = (wgpu::QueryType::Timestamp, 2 * (passes + PASSES_TO_A_SPAN));
        let descriptor = wgpu::QuerySetDescriptor { label: None, ty, count };
        Ok(Self {
            set: gpu.checked(|device| device.create_query_set(&descriptor))?,
            resolved: buffer(gpu, bytes_of(count), Usages::QUERY_RESOLVE | Usages::COPY_SRC)?,
            used: 0,
            span_from: None,
            times: None,
        })
    }

    pub fn begin_span(&mut self, gpu: &Gpu) -> Result<(), Fault> {
        if self.times.is_none() {
            self.times = Some(Times {
                staging: buffer(gpu, self.resolved.size(), Usages::MAP_READ | Usages::COPY_DST)?,
                stamps: Vec::new(),
                nanoseconds_a_tick: gpu.queue.get_timestamp_period().into(),
            });
        }
        self.span_from = Some(self.used);
        Ok(())
    }

    pub fn is_in_span(&self) -> bool {
        self.span_from.is_some()
    }

    /// Whether a span is open, and has had no pass yet.
    pub fn needs_start(&self) -> bool {
        self.span_from == Some(self.used)
    }

    pub fn for_pass(&mut self) -> Option<wgpu::ComputePassTimestampWrites<'_>> {
        self.span_from?;
        self.used += 2;
        Some(wgpu::ComputePassTimestampWrites {
            query_set: &self.set,
            beginning_of_pass_write_index: Some(self.used - 2),
            end_of_pass_write_index: Some(self.used - 1),
        })
    }

    pub fn end_span(&mut self, stamp: Stamp) {
        if let Some((first, times)) = self.span_from.take().zip(self.times.as_mut()) {
            times.stamps.push((stamp, [first, self.used - 1]));
        }
    }

    /// Ends a batch.
    pub fn resolve(&mut self, encoder: &mut wgpu::CommandEncoder) -> Option<Times> {
        let (times, used) = (self.times.take()?, std::mem::take(&mut self.used));
        encoder.resolve_query_set(&self.set, 0..used, &self.resolved, 0);
        encoder.copy_buffer_to_buffer(&self.resolved, 0, &times.staging, 0, bytes_of(used));
        Some(times)
    }
}

impl Times {
    /// Its batch is about to be submitted.
    pub fn postpone(&mut self) {
        self.stamps.iter_mut().for_each(|(stamp, _)| stamp.postpone());
    }

    /// Its batch is done, and its staging is mapped.
    pub fn report(self) {
        let Ok(mapped) = self.staging.get_mapped_range(..) else { return };
        for (stamp, queries) in self.stamps {
            let [start, end] = queries.map(|query| {
                let ticks: u64 =
                    bytemuck::pod_read_unaligned(&mapped[bytes_of(query) as usize..][..8]);
                // Ticks may have more digits than a float holds.
                let period = (self.nanoseconds_a_tick * f64::from(1 << 24)) as u128;
                ((u128::from(ticks) * period) >> 24) as u64
            });
            stamp.report(start, end);
        }
    }
}
