//! `diff`.

use std::fs::File;

use serde_json::json;
use tenure::{BackendKind, Device, DeviceOptions};

use crate::run::Folder;

/// Three steps that each keep `bytes`, beside weights. All is freed before the end.
fn record(folder: &Folder, name: &str, bytes: u64) {
    let device = Device::open(&DeviceOptions::new().backend(BackendKind::Host)).wait().unwrap();
    let recording = device.record(File::create(folder.path(name)).unwrap()).unwrap();
    let mut kept = vec![device.queue().zeros::<u8>(4096).unwrap().labelled("weights")];
    for _ in 0..3 {
        device.mark("step");
        kept.push(device.queue().zeros::<u8>(bytes).unwrap().labelled("history"));
    }
    drop(kept);
    recording.finish().unwrap();
}

fn two_runs() -> Folder {
    let folder = Folder::new();
    record(&folder, "old", 1024);
    record(&folder, "new", 2048);
    folder
}

#[test]
fn two_runs_are_compared_at_their_peaks_and_growth_fails_only_if_asked() {
    let folder = two_runs();
    let diff = folder.json("diff old new");
    let change = json!({
        "name": "history", "growth_bytes": 3072, "before_bytes": 3072, "after_bytes": 6144,
        "before_buffers": 3, "after_buffers": 3,
    });
    assert_eq!([&diff["growth_bytes"], &diff["changes"]], [&json!(3072), &json!([change])]);
    for (arguments, status) in [
        ("old new --fail-on-growth", 1),
        ("new old --fail-on-growth", 0),
        ("old old --fail-on-growth", 0),
        ("old new --max-growth 3KiB", 0),
        ("old new --max-growth 3071", 1),
    ] {
        assert_eq!(folder.run(&format!("diff {arguments}")).status, status, "{arguments}");
    }
    folder.write("cut", &folder.read("new")[..300]);
    folder.run("diff old cut --fail-on-growth").assert_refused(1, "cut is cut off");
    assert!(folder.run("diff new old").stdout.contains("-3 KiB"));
    assert!(folder.run("diff old new --by site").stdout.contains(file!()));
}

#[test]
fn two_moments_of_one_run_are_compared_and_one_that_it_lacks_is_refused() {
    let folder = two_runs();
    assert_eq!(folder.json("diff old --from mark:1 --to mark:3")["growth_bytes"], 2048);
    assert_eq!(folder.json("diff old --from 0ms --to end")["changes"], json!([]));
    folder.run("diff old --to mark:4").assert_refused(2, "old: it has 3 marks, so no mark 4");
    folder.run("diff old --to 9999s").assert_refused(2, "old: it ends at t = ");
    folder.run("diff old --to soon").assert_refused(2, "write start, peak, end");
    folder.run("diff old missing").assert_refused(1, "missing: cannot read it");
}
