//! Counting all of a wgpu device's memory, the application's too.

use tenure_core::{
    backend::exit::{self, Gated},
    trace::{Census, Count},
};

/// The label of all of Tenure's own buffers.
pub(crate) const OWN: &str = "tenure";
/// wgpu's staging and the like serve Tenure and the application alike.
const INTERNAL: &str = "(wgpu internal)";

pub(crate) struct Allocations(pub Gated<wgpu::Device>);

impl Census for Allocations {
    fn take(&self, count: &mut Count) {
        let _inside = exit::enter();
        #[cfg(any(windows, target_os = "linux", target_os = "android"))]
        if count.driver_bytes.is_none() {
            count.driver_bytes = crate::vulkan::usage_of(&self.0);
        }
        let Some(report) = self.0.generate_allocator_report() else { return };
        count.wgpu_bytes = Some(report.total_reserved_bytes);
        let others = report
            .allocations
            .into_iter()
            .filter(|it| it.name != OWN && !it.name.starts_with(INTERNAL));
        count.outside.extend(others.map(|allocation| (allocation.name, allocation.size)));
    }
}
