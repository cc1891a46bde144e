//! The device's own times, in `report` and `export`.

use std::fs::File;

use serde_json::{Value, json};
use tenure::{BackendKind, Device, DeviceOptions, KernelSource};
use tenure_conformance::SPIN;

use crate::run::Folder;

/// Three kernels in one batch, once directly and twice in a replay.
fn record(options: &DeviceOptions) -> tenure::Result<Folder> {
    let (folder, device) = (Folder::new(), Device::open(options).wait()?);
    let (queue, mut kernels) = (device.queue(), Vec::new());
    let sink = queue.zeros::<u32>(1)?;
    // The host interprets kernels, and needs far less to be busy.
    let heavy = if device.info().backend == BackendKind::Host { 500 } else { 10_000 };
    for (name, rounds) in [("first", 1u32), ("heavy", heavy), ("last", 1)] {
        kernels.push((device.kernel(KernelSource::wgsl(SPIN).labelled(name))?, rounds));
    }
    let step = |queue: &tenure::Queue| {
        kernels.iter().try_for_each(|(kernel, rounds)| {
            queue
                .launch(kernel)
                .bind(&sink)
                .value(*rounds)
                .workgroups([256, 1, 1])
                .submit()
                .map(drop)
        })
    };
    // Some drivers compile in the first launch.
    step(&queue).and(device.idle().wait())?;
    let graph = queue.capture(step)?.labelled("step");
    let recording = device.record(File::create(folder.path("trace")).unwrap())?;
    step(&queue).and(queue.replay(&graph))?.wait()?;
    queue.replay(&graph)?.wait()?;
    recording.finish().map(|()| folder)
}

#[test]
fn of_three_kernels_the_report_and_the_export_name_the_heavy_one() -> tenure::Result<()> {
    for backend in [BackendKind::Host, BackendKind::Wgpu, BackendKind::OpenCl] {
        let folder = record(&DeviceOptions::new().backend(backend).timing(true))?;
        let report = folder.json("report trace");
        let kernels = report["kernels"].as_array().unwrap();
        assert_eq!((kernels.len(), &kernels[0]["name"]), (3, &json!("heavy")), "{report}");
        assert!(kernels.iter().all(|kernel| kernel["launches"] == 3), "{report}");
        let seconds = kernels[0]["device_seconds"].as_f64().unwrap();
        assert!(report["device_busy_seconds"].as_f64() > Some(seconds), "{report}");
        assert!(folder.run("report trace").stdout.contains("  heavy\n"));

        let export = folder.run("export trace --perfetto -").json();
        let lengths = |name: &str| {
            let events = export["traceEvents"].as_array().unwrap().iter();
            let slices = events.filter(|it| it["ph"] == "X" && it["name"] == name);
            Vec::from_iter(slices.map(|slice| slice["dur"].as_f64().unwrap() / 1e6))
        };
        let [heavy, idle] = ["heavy", "idle"].map(|name| lengths(name).iter().sum::<f64>());
        assert!((heavy / seconds - 1.0).abs() < 0.01, "{backend}: {heavy}, {seconds}");
        assert!(
            idle > 0.0 && (idle - report["device_idle_seconds"].as_f64().unwrap()).abs() < 1e-9
        );
        assert_eq!(lengths("step").len(), 2);
    }
    Ok(())
}

#[test]
fn without_timing_kernels_are_counted_and_have_no_time() -> tenure::Result<()> {
    let report = record(&DeviceOptions::new().backend(BackendKind::Host))?.json("report trace");
    let kernel = &report["kernels"][0];
    assert_eq!([&kernel["launches"], &kernel["device_seconds"]], [&json!(3), &Value::Null]);
    Ok(())
}
