//! Files that users may have kept. Each stays here unchanged, and must open whole for ever.

use std::collections::BTreeSet;

use serde_json::json;
use tenure::trace::Reader;

use crate::run::Folder;

const TRACE_V1: &str = include_str!("../stored/v1.trace");

#[test]
fn every_event_of_a_version_1_trace_is_read_with_nothing_lost() {
    let mut reader = Reader::new(TRACE_V1.as_bytes()).unwrap();
    let mut kinds = BTreeSet::new();
    for (record, line) in reader.by_ref().zip(TRACE_V1.lines().skip(1)) {
        let stored: serde_json::Value = serde_json::from_str(line).unwrap();
        assert_eq!(json!(record.unwrap()), stored);
        kinds.extend(stored[1].as_object().and_then(|event| event.keys().next().cloned()));
    }
    assert!(reader.is_complete());
    assert_eq!(kinds.len(), 21, "{kinds:?}");
}

#[test]
fn each_stored_file_gives_the_figures_that_it_always_gave() {
    let files: [(&[u8], _); 4] = [
        (TRACE_V1.as_bytes(), [10_240, 0]),
        (include_bytes!("../stored/events.csv"), [1_052_672, 1_048_576]),
        (include_bytes!("../stored/intervals.csv"), [1_052_672, 0]),
        (include_bytes!("../stored/snapshot.pickle"), [5120, 1024]),
    ];
    for (contents, figures) in files {
        let report = Folder::with("file", contents).json("report file");
        assert_eq!(
            [&report["peak_live_bytes"], &report["live_bytes"]],
            figures.map(|bytes| json!(bytes)).each_ref()
        );
    }
}
