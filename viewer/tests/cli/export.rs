//! `export`.

use std::{collections::HashMap, fs::File};

use serde_json::Value;
use tenure::{BackendKind, Device, DeviceOptions, host::Control};

use crate::run::Folder;

fn of_phase<'a>(events: &'a Value, phase: &str) -> Vec<&'a Value> {
    events["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == phase).collect()
}

fn nanoseconds(time: &Value) -> u64 {
    (time.as_f64().unwrap() * 1000.0).round() as u64
}

#[test]
fn queues_waits_and_memory_reach_perfetto() {
    let folder = Folder::new();
    let device = Device::open(&DeviceOptions::new().backend(BackendKind::Host)).wait().unwrap();
    let recording = device.record(File::create(folder.path("trace")).unwrap()).unwrap();
    // Paused, so that the second queue and the host have something to wait for.
    Control::of(&device).unwrap().pause();
    let (first, second) = (device.queue(), device.new_queue().unwrap());
    let buffer = first.upload(&[1u8; 1000]).unwrap();
    first.fill(&buffer, 2).unwrap();
    device.mark("a \"mark\"");
    second.read(&buffer).wait().unwrap();
    drop(buffer);
    recording.finish().unwrap();

    assert_eq!(folder.run("export trace --perfetto out.json").status, 0);
    let events: Value = serde_json::from_str(&folder.read("out.json")).unwrap();
    let live = of_phase(&events, "C").into_iter().filter(|event| event["name"] == "live");
    assert_eq!(Vec::from_iter(live.map(|event| event["args"]["bytes"].clone())), [0, 1000, 0]);
    assert_eq!(of_phase(&events, "i")[0]["name"], "a \"mark\"");

    let (slices, mut ends) = (of_phase(&events, "X"), HashMap::new());
    for slice in &slices {
        let start = nanoseconds(&slice["ts"]);
        let earlier = ends.insert(slice["tid"].as_u64(), start + nanoseconds(&slice["dur"]));
        assert!(earlier <= Some(start), "{slice} overlaps the slice before it");
    }
    let slice_at = |end: &Value| {
        let at = |slice: &&&Value| slice["tid"] == end["tid"] && slice["ts"] == end["ts"];
        slices.iter().find(at).unwrap()["name"].as_str().unwrap()
    };
    let flows = of_phase(&events, "s").into_iter().zip(of_phase(&events, "f"));
    let flows = Vec::from_iter(flows.map(|(from, to)| [slice_at(from), slice_at(to)]));
    assert_eq!(flows, [["fill", "read"], ["read", "wait for a read-back"]]);
}

#[test]
fn an_export_never_overwrites_its_input() {
    let folder = Folder::with("a.csv", "op,id,bytes\nalloc,a,8\nfree,a,\n");
    folder.run("export a.csv --perfetto ./a.csv").assert_refused(2, "would overwrite the input");
    assert!(!of_phase(&folder.run("export a.csv --perfetto -").json(), "C").is_empty());
}
