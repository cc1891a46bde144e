//! `replay`.

use std::fmt::Write;

use serde_json::{Value, json};
use tenure::{BackendKind, Device, DeviceOptions, MemoryKind};

use crate::run::{Folder, Ran};

/// A random file of the form `op,id,bytes`, with figures counted apart from the product.
pub struct Generated {
    pub csv: String,
    pub events: u64,
    pub bytes: u64,
    pub peak: u64,
    pub left: Vec<(u64, u64)>,
}

pub fn generated(allocations: u64) -> Generated {
    let mut random = fastrand::Rng::with_seed(allocations);
    let csv = "op,id,bytes\n".into();
    let mut file = Generated { csv, events: 0, bytes: 0, peak: 0, left: Vec::new() };
    for id in 0..allocations {
        let bits = random.u32(0..23);
        let bytes = random.u64(0..1 << bits);
        writeln!(file.csv, "alloc,{id},{bytes}").unwrap();
        file.left.push((id, bytes));
        file.bytes += bytes;
        file.events += 1;
        file.peak = file.peak.max(file.left.iter().map(|(_, bytes)| bytes).sum());
        while file.left.len() > 3 && random.bool() {
            let (id, _) = file.left.swap_remove(random.usize(..file.left.len()));
            writeln!(file.csv, "free,{id},").unwrap();
            file.events += 1;
        }
    }
    file
}

fn pick(summary: &Value, keys: &str) -> Value {
    keys.split(' ').map(|key| summary.get(key).expect(key).clone()).collect()
}

const FIGURES: &str = "events peak_live_bytes peak_reserved_bytes driver_allocations pool_hits \
                       leaked_buffers leaked_bytes cut_off";

#[test]
fn a_verified_replay_checks_every_byte_and_counts_what_the_file_does() {
    let file = generated(150);
    let folder = Folder::with("a.csv", &file.csv);
    for (backend, options) in [
        ("host", "--pool=auto"),
        ("host", "--pool=whole"),
        ("host", "--pool=off"),
        ("wgpu", "--portable"),
    ] {
        let summary = folder.json(&format!("replay a.csv --verify --backend {backend} {options}"));
        assert_eq!(
            pick(&summary, "backend events peak_live_bytes leaked_buffers verified_bytes"),
            json!([backend, file.events, file.peak, file.left.len(), file.bytes]),
        );
        assert!(summary["peak_reserved_bytes"].as_u64() >= Some(file.peak));
        assert_eq!(summary["pool_hits"] == 0, options == "--pool=off", "{summary}");
        assert!(summary["seconds"].as_f64() > Some(0.0));
    }
}

#[test]
fn a_recorded_replay_replays_to_the_same_figures() {
    let folder = Folder::with("a.csv", generated(200).csv);
    for backend in ["host", "wgpu"] {
        let first = folder.json(&format!("replay a.csv --backend {backend} --verify --record out"));
        let second = folder.json(&format!("replay out --backend {backend}"));
        assert_eq!(pick(&first, FIGURES), pick(&second, FIGURES));
    }
}

#[test]
fn a_program_that_grows_a_buffer_replays_to_its_own_peak() {
    let folder = Folder::new();
    let device = Device::open(&DeviceOptions::new().backend(BackendKind::Host)).wait().unwrap();
    let (queue, file) = (device.queue(), std::fs::File::create(folder.path("run")).unwrap());
    let older_than_the_recording = queue.zeros::<u8>(0).unwrap();
    let recording = device.record(file).unwrap();
    let pinned = queue.with_memory(MemoryKind::Pinned).unwrap().zeros::<u8>(100).unwrap();
    let mut growing = queue.zeros::<u8>(1000).unwrap();
    for len in [1001, 5000, 9 << 20] {
        queue.grow(&mut growing, len).unwrap();
    }
    drop((older_than_the_recording, pinned));
    recording.finish().unwrap();

    let summary = folder.json("replay run --verify --backend wgpu");
    let expected = json!([device.stats().peak_live_bytes, 9 << 20]);
    assert_eq!(pick(&summary, "peak_live_bytes leaked_bytes"), expected);
    assert!(summary["notes"].to_string().contains("lacks their buffers: 1"), "{summary}");
}

#[test]
fn a_cut_off_trace_replays_up_to_the_cut_and_says_so() {
    let folder = Folder::with("a.csv", "op,id,bytes\nalloc,a,8\nalloc,b,4\nfree,a,\nfree,b,\n");
    folder.json("replay a.csv --record whole");
    let whole = folder.read("whole");
    folder.write("cut", &whole[..whole.rfind("\"free\"").unwrap() + 9]);
    let ran = folder.run("replay cut --json");
    assert_eq!(pick(&ran.json(), "events leaked_bytes cut_off"), json!([3, 4, true]));
    assert!(ran.status == 0 && ran.stderr.contains("the trace is cut off at line"), "{ran:?}");
}

#[test]
fn intervals_replay_whatever_the_file_is_called() {
    let folder =
        Folder::with("a.trace", "id,lower,upper,size\na,0,2,1024\nb,2,4,2048\nc,1,3,1024\n");
    let text = folder.run("replay a.trace").stdout;
    for line in
        ["Replayed 6 events on Host (host)", "peak live      3 KiB\n", "leaked         nothing"]
    {
        assert!(text.contains(line), "{text}");
    }
}

#[test]
fn a_budget_is_kept_or_the_line_that_breaks_it_is_named() {
    let folder = Folder::with("a.csv", "op,id,bytes\nalloc,weights,600000\nalloc,b,600000\n");
    let summary = folder.json("replay a.csv --budget 1.5MiB");
    assert!(summary["peak_reserved_bytes"].as_u64().unwrap() <= 3 << 19);
    let ran = folder.run("replay a.csv --budget 1MiB --record out");
    ran.assert_refused(1, "a.csv, line 3: out of memory");
    assert!(ran.stderr.contains("\"weights\"") && folder.read("out").contains("out_of_memory"));
}

#[test]
fn a_bad_file_fails_with_its_name_and_line() {
    let folder = Folder::with("a.csv", "op,id,bytes\nalloc,1,4\nfree,2,\n");
    folder.write("huge.csv", "op,id,bytes\nalloc,1,18446744073709551615\n");
    folder.run("replay a.csv --json").assert_refused(1, "a.csv, line 3: id \"2\" is freed");
    folder.run("replay huge.csv").assert_refused(1, "huge.csv, line 2: a buffer's size");
    folder.run("replay gone.csv").assert_refused(1, "gone.csv: cannot read it");
    folder.run("replay .").assert_refused(1, ".: cannot read it");
    folder.run("replay a.csv --device 3").assert_refused(1, "only device 0, not 3");
    folder.run("replay a.csv --record no/out").assert_refused(1, "cannot write \"no/out\"");
}

#[test]
fn recording_never_overwrites_the_input() {
    let csv = generated(5).csv;
    let folder = Folder::with("a.csv", &csv);
    std::fs::hard_link(folder.path("a.csv"), folder.path("link")).unwrap();
    for output in ["a.csv", "./a.csv", "link"] {
        let ran = folder.run(&format!("replay a.csv --record {output}"));
        ran.assert_refused(2, "--record would overwrite the input");
        let ran = Ran::of(folder.command("replay a.csv").env("TENURE_TRACE", output));
        ran.assert_refused(2, "TENURE_TRACE would overwrite the input");
    }
    assert_eq!(folder.read("a.csv"), csv);
}
