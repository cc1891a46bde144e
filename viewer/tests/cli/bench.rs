use crate::run::Folder;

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
