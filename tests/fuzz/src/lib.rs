//! What must hold of each parser, whatever it is given. See docs/contributing/hardening.md.

// It is private to its crate, so its source is compiled in here.
#[path = "../../../share/src/message.rs"]
mod message;
mod mutate;

use std::{collections::HashSet, path::Path};

pub use mutate::{mutate_pickle, mutate_text};
use tenure_analysis::{
    history::History,
    import,
    report::Report,
    workload::{self, Action, FileError},
};

/// A message is refused in harmless text, or means just what its bytes say.
pub fn check_message(bytes: &[u8]) {
    match message::Message::parse(bytes) {
        Ok(message) => assert_eq!(message.encode(), bytes),
        Err(refusal) => check_text(&refusal),
    }
}

/// Does with `file` what `tenure replay`, `report` and `view` do.
pub fn check_file(file: &[u8]) {
    if let Err(refusal) = check_steps(file) {
        check_text(&refusal.to_string());
    }
    match import::read(Path::new("file"), file, None) {
        Ok(imported) => check_history(imported.history),
        Err(refusal) => check_text(&refusal.to_string()),
    }
}

/// Buffers are numbered in order, and are live whenever they are named.
fn check_steps(file: &[u8]) -> Result<(), FileError> {
    let mut workload = workload::open(file)?;
    let (mut live, mut made) = (HashSet::new(), 0);
    while let Some(step) = workload.next_step()? {
        match step.action {
            Action::Allocate { buffer, .. } => {
                assert_eq!(buffer, made);
                live.insert(buffer);
                made += 1;
            }
            Action::Free { buffer } => assert!(live.remove(&buffer)),
            Action::Label { buffer, .. } => assert!(live.contains(&buffer)),
            Action::Mark { .. } => {}
        }
    }
    workload.notes().iter().for_each(|note| check_text(note));
    Ok(())
}

fn check_history(mut history: History) {
    check_views(&history);
    // As a viewer that is attached to a long run does.
    history.keep_within(0);
    if history.start > 0 {
        check_views(&history);
    }
}

fn check_views(history: &History) {
    let report = Report::new(history);
    check_text(&report.to_string());
    serde_json::to_writer(std::io::sink(), &report).unwrap();
    assert!(report.live_bytes <= report.peak_live_bytes);
    assert!(report.reserved_bytes <= report.peak_reserved_bytes);

    let levels = history.levels.all();
    for level in levels.iter().step_by(levels.len() / 4 + 1) {
        let snapshot = history.at(level.time);
        for buffer in &snapshot.buffers {
            history.touches(buffer.born, level.time).count();
            history.holds(buffer.born, level.time);
            history.awaited(buffer, level.time);
        }
        for segment in &snapshot.segments {
            assert!(segment.pieces.is_sorted_by(|a, b| a.block.end() <= b.block.offset));
        }
    }
}

/// Nothing from a file reaches a terminal as a command.
fn check_text(text: &str) {
    assert!(!text.contains(|each: char| each.is_control() && each != '\n'), "{text:?}");
}
