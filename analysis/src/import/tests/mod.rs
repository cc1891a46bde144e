mod pickles;
mod snapshots;
mod tables;
mod wrappings;

use super::*;
use crate::report::Report;

fn history(file: impl AsRef<[u8]>) -> History {
    read("file".as_ref(), file.as_ref(), None).unwrap().history
}

fn refusal(file: impl AsRef<[u8]>) -> String {
    read("file".as_ref(), file.as_ref(), None).err().expect("it was opened").to_string()
}

/// Live, awaiting fences and reserved, at the end.
fn totals(history: &History) -> [u64; 3] {
    let report = Report::new(history);
    assert_eq!(history.tally.contradictions, 0);
    [report.live_bytes, report.pending_bytes, report.reserved_bytes]
}

fn has_note(history: &History, text: &str) -> bool {
    history.notes().iter().any(|note| note.contains(text))
}
