//! `report`.

use std::fs::File;

use tenure::{BackendKind, Device, DeviceOptions};

use crate::{replay::generated, run::Folder};

/// Records twenty steps of a program that keeps, or drops, what each step makes.
fn record_steps(folder: &Folder, name: &str, leaks: bool) {
    let device = Device::open(&DeviceOptions::new().backend(BackendKind::Host)).wait().unwrap();
    let recording = device.record(File::create(folder.path(name)).unwrap()).unwrap();
    let (_weights, mut kept) = (device.queue().zeros::<u8>(4096).unwrap(), Vec::new());
    for _ in 0..20 {
        device.mark("step");
        kept.extend(Some(device.queue().zeros::<u8>(1024).unwrap()).filter(|_| leaks));
    }
    recording.finish().unwrap();
}

#[test]
fn a_leak_fails_the_command_only_if_asked() {
    let folder = Folder::with("kept.csv", "op,id,bytes\nalloc,a,8\n");
    folder.write("freed.csv", "op,id,bytes\nalloc,a,8\nfree,a,\n");
    record_steps(&folder, "healthy", false);
    record_steps(&folder, "leaky", true);
    for file in ["healthy", "freed.csv"] {
        assert_eq!(
            folder.json(&format!("report {file} --fail-on-leak"))["findings"],
            serde_json::json!([])
        );
    }
    assert_eq!(folder.json("report leaky")["findings"][0]["kind"], "leak");
    for (file, cause) in [("leaky", file!()), ("kept.csv", "never frees 1 buffer")] {
        let ran = folder.run(&format!("report {file} --fail-on-leak --json"));
        assert!(ran.status == 1 && ran.stderr.contains(cause), "{ran:?}");
        assert!(ran.json()["live_bytes"].as_u64() > Some(0));
    }
}

#[test]
fn a_peak_over_the_limit_fails_the_command() {
    let folder = Folder::with("a.csv", "op,id,bytes\nalloc,a,2048\nfree,a,\n");
    assert_eq!(folder.run("report a.csv --max-peak 2KiB").status, 0);
    let ran = folder.run("report a.csv --max-peak 2047");
    assert!(ran.status == 1 && ran.stderr.contains("2 KiB was live, which is 1 B over"), "{ran:?}");
    assert!(ran.stdout.contains("2 KiB"), "{ran:?}");
}

#[test]
fn a_simulated_pool_does_what_a_replay_on_the_host_does() {
    let folder = Folder::with("a.csv", generated(2000).csv);
    let replayed = folder.json("replay a.csv --record trace");
    let (simulated, recorded) = (folder.json("report a.csv"), folder.json("report trace"));
    for key in ["peak_live_bytes", "peak_reserved_bytes"] {
        assert_eq!([&simulated[key], &recorded[key]], [&replayed[key]; 2], "{key}");
    }
    for key in ["live_bytes", "reserved_bytes", "segments"] {
        assert_eq!(simulated[key], recorded[key], "{key}");
    }
    assert_eq!(simulated["live_bytes"], replayed["leaked_bytes"]);
}

#[test]
fn a_cut_off_trace_says_so_and_a_wrong_file_is_named() {
    let folder = Folder::with("picture", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR");
    record_steps(&folder, "whole", false);
    let whole = folder.read("whole");
    folder.write("cut", &whole[..whole.len() / 2]);
    folder.write("newer", whole.replacen("\"version\":", "\"version\":9", 1));
    assert!(folder.run("report cut").stdout.contains("cut off"));
    assert_eq!(folder.json("report cut")["complete"], false);
    folder.run("report newer").assert_refused(1, "newer, line 1: the trace has format version 9");
    folder.run("report picture").assert_refused(1, "picture: this is a binary file");
}
