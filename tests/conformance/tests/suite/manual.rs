//! The manual's table of capabilities is true.

use libtest_mimic::Trial;
use tenure::{BackendKind, Capabilities, Device, DeviceOptions, MemoryKind};

const MANUAL: &str = include_str!("../../../../docs/reference/backends.md");

pub fn trials_on(backend: BackendKind) -> Vec<Trial> {
    trials!(format!("{backend}::manual"), (backend): the_table_of_capabilities_is_true)
}

fn rows(has: &Capabilities) -> [(&'static str, bool); 17] {
    let (kinds, in_place) = (&has.memory_kinds, &has.host_visible_kinds);
    [
        ("Concurrent queues", has.concurrent_queues),
        ("WGSL", has.wgsl),
        ("f16 in kernels", has.f16),
        ("Subgroups", has.subgroups),
        ("f64 in kernels", has.f64),
        ("i64 and u64 in kernels", has.int64),
        ("Atomic addition of f32", has.float_atomics),
        ("Immediates", has.immediates),
        ("Timestamps", has.timestamps),
        ("Pinned memory", kinds.contains(&MemoryKind::Pinned)),
        ("Mapped memory", kinds.contains(&MemoryKind::Mapped)),
        ("Unified memory", kinds.contains(&MemoryKind::Unified)),
        ("Shares between processes in place", kinds.contains(&MemoryKind::Shareable)),
        ("Maps device memory in place", in_place.contains(&MemoryKind::Device)),
        ("Maps pinned memory in place", in_place.contains(&MemoryKind::Pinned)),
        ("Maps unified memory in place", in_place.contains(&MemoryKind::Unified)),
        ("Wraps and borrows host memory", has.wraps_host_memory),
    ]
}

fn the_table_of_capabilities_is_true(backend: BackendKind) -> tenure::Result<()> {
    let device = Device::open(&DeviceOptions::new().backend(backend)).wait()?;
    let info = device.info();
    let is_as_delivered =
        cfg!(target_os = "linux") && std::env::var_os("TENURE_OPENCL_SVM").is_none();
    let stars_apply =
        is_as_delivered && (info.software || info.name.to_lowercase().contains("stand-in"));

    let table = MANUAL.lines().skip_while(|line| !line.starts_with("| Capability"));
    let table = table.take_while(|line| line.starts_with('|'));
    let table: Vec<Vec<_>> = table.map(|line| line.split('|').map(str::trim).collect()).collect();
    let column = table[0].iter().position(|cell| *cell == backend.name()).unwrap();
    assert_eq!(table[2..].len(), rows(&info.capabilities).len());
    for (cells, (name, has)) in table[2..].iter().zip(rows(&info.capabilities)) {
        let cell = cells[column];
        if stars_apply || !cell.ends_with('*') {
            assert_eq!(
                (cells[1], cell.trim_end_matches('*')),
                (name, if has { "yes" } else { "no" })
            );
        }
    }
    Ok(())
}
