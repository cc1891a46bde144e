use serde_json::{Value as Json, json};

use super::{pickles::pickled, *};

const BASE: u64 = 0x7f00_0000_0000;

/// A stack as PyTorch records it: C++, then its own Python, then the user's.
fn frames(line: u64) -> Json {
    json!([
        {"filename": "??", "line": 0, "name": "torch::unwind::unwind()"},
        {"filename": "site-packages/torch/nn/linear.py", "line": 125, "name": "forward"},
        {"filename": "model.py", "line": line, "name": "attend"},
        {"filename": "train.py", "line": 9, "name": "<module>"},
    ])
}

fn segment(offset: u64, blocks: &[(u64, &str)]) -> Json {
    let size: u64 = blocks.iter().map(|(size, _)| size).sum();
    let blocks =
        blocks.iter().map(|(size, state)| json!({"size": size, "state": state, "frames": []}));
    json!({"device": 0, "address": BASE + offset, "total_size": size, "blocks": Json::from_iter(blocks)})
}

/// Each event is a microsecond after the last, and made on the line that is its number, from 1.
fn snapshot(segments: &[Json], events: &[(&str, u64, u64)]) -> Json {
    let events = (1..).zip(events).map(|(number, (action, offset, size))| {
        let (addr, time, frames) = (BASE + offset, 1_700_000_000_000_000 + number, frames(number));
        json!({"action": action, "addr": addr, "size": size, "time_us": time, "frames": frames})
    });
    json!({"segments": segments, "device_traces": [Json::from_iter(events)]})
}

const USED: &str = "active_allocated";
const FREE: &str = "inactive";

/// An old buffer stays, another is freed with its segment, and two new ones come, of which one stays.
pub fn from_mid_run() -> Json {
    snapshot(
        &[segment(0, &[(1024, USED), (3072, FREE)]), segment(8192, &[(2048, USED)])],
        &[
            ("alloc", 1024, 100),
            ("free_requested", 4096, 4096),
            ("free_completed", 4096, 4096),
            ("segment_free", 4096, 4096),
            ("segment_alloc", 8192, 2048),
            ("alloc", 8192, 1300),
            ("free_requested", 1024, 100),
            ("free_completed", 1024, 100),
        ],
    )
}

#[test]
fn what_predates_the_events_is_there_from_the_start() {
    let history = history(pickled(&from_mid_run()));
    assert_eq!(totals(&history), [3072, 0, 6144]);
    assert_eq!([history.peak.live, history.peak_reserved], [1024 + 4096 + 512, 8192]);
    let [.., passing, staying] = history.buffers() else { panic!() };
    assert_eq!(
        [&*passing.site, passing.freed_at.as_deref().unwrap()],
        ["model.py:1", "model.py:7"]
    );
    assert_eq!((passing.block.offset, passing.freed), (1024, 6000));
    assert_eq!((staying.label.as_deref(), staying.bytes), (Some("attend"), 2048));
    assert!(history.complete && has_note(&history, "begin in mid-run"));
}

#[test]
fn the_older_layout_and_bare_segments_are_read() {
    let mut old = segment(0, &[(512, FREE), (1024, USED)]);
    old["blocks"][1] = json!({"size": 1024, "state": USED, "history": [{"frames": frames(40)}]});
    let events = json!([[{"action": "snapshot", "addr": 0, "size": 1024}]]);
    for file in [json!({"segments": [old], "device_traces": events}), json!([old])] {
        let history = history(pickled(&file));
        assert_eq!(totals(&history), [1024, 0, 1536]);
        let buffer = &history.buffers()[0];
        assert_eq!((&*buffer.site, buffer.block.offset), ("model.py:40", 512));
    }
}

#[test]
fn a_block_that_another_stream_uses_awaits_a_fence() {
    let file = snapshot(
        &[segment(0, &[(512, FREE), (1024, "active_pending_free"), (2048, "active_pending_free")])],
        &[("free_requested", 0, 512), ("free_requested", 512, 1024), ("free_completed", 0, 512)],
    );
    let history = history(pickled(&file));
    assert_eq!(history.levels.at(1500).pending, 3584);
    assert_eq!(totals(&history), [0, 3072, 3584]);
}

#[test]
fn pages_of_an_expandable_segment_make_one_segment() {
    let mut pages = segment(0, &[(3072, USED), (1024, FREE)]);
    pages["is_expandable"] = true.into();
    let events = [
        ("segment_map", 2048, 4096),
        ("segment_map", 0, 2048),
        ("alloc", 0, 3072),
        ("segment_unmap", 4096, 2048),
    ];
    let history = history(pickled(&snapshot(&[pages], &events)));
    assert_eq!((totals(&history), history.peak_reserved), ([3072, 0, 4096], 6144));
    let report = Report::new(&history);
    assert_eq!((report.segments, report.allocated_bytes, report.notes.len()), (1, 3072, 0));
}

#[test]
fn a_failed_allocation_becomes_a_finding() {
    let holes = [(1024, FREE), (512, USED), (1024, FREE)];
    let mut file = snapshot(&[segment(0, &holes)], &[("oom", 0, 2048)]);
    file["device_traces"][0][0]["device_free"] = 100.into();
    let found = &json!(Report::new(&history(pickled(&file))))["findings"][0];
    let told =
        ["kind", "site", "verdict", "requested_bytes", "capacity_bytes"].map(|key| &found[key]);
    assert_eq!(json!(told), json!(["out_of_memory", "model.py:1", "fragmented", 2048, 2660]));
}

#[test]
fn only_the_ends_of_optimizer_steps_become_marks() {
    let mut file = from_mid_run();
    let time = &file["device_traces"][0][2]["time_us"];
    let annotation = |stage, name| json!({"stage": stage, "name": name, "time_us": time});
    let step = "Optimizer.step#SGD.step";
    file["external_annotations"] =
        json!([annotation("END", "layer"), annotation("START", step), annotation("END", step)]);
    let history = history(pickled(&file));
    assert!(
        matches!(&history.marks[..], [(2000, label)] if **label == *step),
        "{:?}",
        history.marks
    );
}

#[test]
fn the_fullest_device_is_shown_unless_another_is_asked_for() {
    let mut second = segment(0, &[(4096, USED)]);
    second["device"] = 1.into();
    let file = pickled(&snapshot(&[segment(0, &[(512, USED)]), second], &[]));
    let open = |device| read("file".as_ref(), &file[..], device).map(|imported| imported.history);
    assert_eq!([None, Some(0)].map(|device| totals(&open(device).unwrap())[0]), [4096, 512]);
    assert!(has_note(&history(&file), "also has devices [0]"));
    assert!(open(Some(2)).err().unwrap().to_string().ends_with("choose one of [0, 1]"));
}

#[test]
fn a_snapshot_cut_anywhere_opens_up_to_the_cut() {
    let file = pickled(&from_mid_run());
    let mut seen = Vec::new();
    for len in 2..file.len() {
        seen.push(match read("file".as_ref(), &file[..len], None) {
            Ok(Imported { history, .. }) => {
                assert!(!history.complete && has_note(&history, "cut off"), "{len}");
                Ok(totals(&history))
            }
            Err(error) => Err(error.to_string().contains("cut off")),
        });
    }
    seen.dedup();
    assert_eq!(seen, [Err(true), Ok([1024, 0, 4096]), Ok([3072, 0, 6144])]);
}

#[test]
fn the_final_state_is_exact_whatever_the_events_say() {
    let actions =
        ["alloc", "free_requested", "free_completed", "segment_alloc", "segment_free", "oom"];
    let segments = [segment(0, &[(1024, USED), (1024, FREE)]), segment(2048, &[(1024, USED)])];
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..300 {
        let event =
            |_| (actions[random.usize(..6)], random.u64(..4) * 1024, random.u64(..3) * 1024);
        let events = Vec::from_iter((0..8).map(event));
        let [live, _, reserved] = totals(&history(pickled(&snapshot(&segments, &events))));
        assert_eq!([live, reserved], [2048, 3072], "{events:?}");
    }
}

#[test]
fn a_damaged_snapshot_never_panics() {
    let (file, mut random, mut refused) =
        (pickled(&from_mid_run()), fastrand::Rng::with_seed(5), 0);
    for _ in 0..2000 {
        let mut file = file.clone();
        for _ in 0..3 {
            *random.choice(&mut file).unwrap() = random.u8(..);
        }
        let opened = read("file".as_ref(), &file[..], None);
        refused +=
            usize::from(opened.map(|opened| Report::new(&opened.history).to_string()).is_err());
    }
    assert!((200..1900).contains(&refused), "{refused} were refused");
}

#[test]
fn stacks_are_whole_and_the_site_is_the_first_line_of_the_users_own() {
    let mut file = from_mid_run();
    let library =
        json!({"filename": "C:\\env\\Lib\\site-packages\\einops\\a.py", "line": 2, "name": "f"});
    file["device_traces"][0][5]["frames"].as_array_mut().unwrap().insert(2, library);
    let history = history(pickled(&file));
    let buffer = history.buffers().last().unwrap();
    let frames = history.stacks.frames(buffer.stack).map(|frame| (&*frame.function, frame.own));
    let expected = [
        ("torch::unwind::unwind()", false),
        ("forward", false),
        ("f", false),
        ("attend", true),
        ("<module>", true),
    ];
    assert_eq!((Vec::from_iter(frames), &*buffer.site), (expected.into(), "model.py:6"));
}

#[test]
fn with_no_history_there_is_no_ramp_and_no_age() {
    let history = history(pickled(&snapshot(&[segment(0, &[(1024, USED); 9])], &[])));
    assert_eq!((history.start, history.peak.time), (history.end, history.end));
    assert_eq!(Vec::from_iter(history.levels.all().iter().map(|level| level.live)), [9216]);
    assert!(history.at(history.end).portions().all(|portion| portion.born.is_none()));
}

#[test]
fn totals_that_contradict_each_other_are_flagged() {
    let with = |key: &str, value: u64| {
        let mut file = from_mid_run();
        file["segments"][0][key] = value.into();
        history(pickled(&file))
    };
    assert!(!has_note(&with("allocated_size", 1024), "contradicts"));
    assert!(has_note(&with("allocated_size", 9999), "the blocks of 1 segment do not add up"));
    assert!(has_note(&with("total_size", 5000), "do not add up"));
    assert!(has_note(&with("address", BASE + 7000), "segments overlap"));
    assert!(has_note(&with("address", 0), "no segment has room for 1 buffer"));
}
