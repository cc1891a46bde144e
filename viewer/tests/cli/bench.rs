use crate::run::{Folder, Ran};

#[test]
fn a_benchmark_gives_both_times_their_ratio_and_a_verdict() {
    let results = Folder::new().json("bench --filter arena");
    let row = &results["rows"][0];
    let [ours, theirs] =
        ["tenure_time", "peer_time"].map(|side| row[side]["median_seconds"].as_f64().unwrap());
    let ratio = row["speed_ratio"].as_f64().unwrap();
    assert!(ours > 0.0 && (ratio * ours / theirs - 1.0).abs() < 1e-9, "{row}");
    assert_eq!(row["met"], ratio >= 2.0);
    assert_eq!(results["backend"], "host");
}

#[test]
fn a_filter_that_matches_nothing_lists_the_names() {
    Folder::new().run("bench --filter abacus").assert_refused(2, "arena, file, recording");
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn launches_on_cuda_are_compared_with_the_raw_call() {
    let results = Folder::new().json("bench --backend cuda --filter launch");
    assert!(results["rows"][0]["target_ratio"].is_number(), "{results}");
}

#[test]
fn the_list_names_what_a_filter_takes_one_at_a_time() {
    let listed = Folder::new().run("bench --backend wgpu --list").stdout;
    let names = Vec::from_iter(listed.lines());
    assert!(names.contains(&"fence") && names.contains(&"transfer"), "{listed}");
    assert!(names.iter().all(|name| listed.matches(name).count() == 1), "{listed}");
    assert_eq!(Folder::new().json("bench --list --filter aren")["benchmarks"][0], "arena");
}

/// Each row's peer, and the bytes that it moves or 0.
fn rows_of(arguments: &str) -> Vec<(String, u64)> {
    let results = Folder::new().json(arguments);
    let rows = results["rows"].as_array().unwrap().iter();
    rows.map(|row| (row["peer"].as_str().unwrap().into(), row["bytes"].as_u64().unwrap_or(0)))
        .collect()
}

#[test]
fn fences_and_transfers_on_wgpu_are_compared_with_raw_wgpu() {
    assert_eq!(rows_of("bench --backend wgpu --filter fence").len(), 2);
    let transfers = rows_of("bench --backend wgpu --filter transfer");
    assert_eq!(Vec::from_iter(transfers.iter().map(|row| row.1)), [64 << 20; 2]);
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn cold_mapping_is_compared_with_each_way_that_the_driver_has() {
    let peers = |can_map| {
        let folder = Folder::new();
        let mut command = folder.command("bench --backend cuda --filter mapping --json");
        let results = Ran::of(command.env("CUDA_STAND_IN_VMM", can_map)).json();
        Vec::from_iter(results["rows"].as_array().unwrap().iter().map(|row| row["peer"].clone()))
    };
    let mapped = ["cuMemAlloc", "cuMemMap of one handle", "cuMemFree", "cuMemUnmap of one handle"];
    assert_eq!(peers("1"), mapped);
    assert_eq!(peers("0"), ["cuMemAlloc", "cuMemFree"]);
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn work_that_the_driver_drops_gives_no_time() {
    for name in ["fence", "transfer"] {
        let folder = Folder::new();
        let mut command = folder.command(&format!("bench --backend cuda --filter {name} --json"));
        let ran = Ran::of(command.env("CUDA_STAND_IN_WORK", "0"));
        assert!(ran.status == 1 && ran.json()["rows"][0].is_null(), "{ran:?}");
    }
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn each_translated_loop_is_checked_and_timed_beside_its_twin() {
    let results =
        Ran::of(&mut Folder::new().command("bench --backend cuda --filter loops --json")).json();
    let rows = results["rows"].as_array().unwrap();
    assert!(rows.len() >= 12 && rows.iter().all(|row| row["peer"] == "CUDA by hand"), "{results}");
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn a_hand_over_is_compared_by_size_and_with_a_transfer() {
    let peers = rows_of("bench --backend cuda --filter hand-over").into_iter().map(|row| row.0);
    assert_eq!(Vec::from_iter(peers), ["the same with 4 KiB", "transfer, one way"]);
}
