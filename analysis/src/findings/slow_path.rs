//! Calls that worked by a detour.

use std::cmp::Reverse;

use serde::Serialize;
use tenure_core::ByteSize;

use super::Account;
use crate::history::{Frame, History, Text, Time, count};

/// One detour at one call site.
#[derive(Clone, Debug, Serialize)]
pub struct SlowPath {
    /// The call that took it.
    pub site: Text,
    /// When it was last taken.
    pub(super) time: Time,
    /// Which detour.
    pub path: tenure_core::SlowPath,
    pub(super) count: u64,
    pub(super) bytes: u64,
    pub(super) stack: Vec<Frame>,
}

pub(super) fn find(history: &History) -> Vec<SlowPath> {
    let found = history.detours.iter().map(|((path, site), detours)| SlowPath {
        site: site.clone(),
        time: detours.last,
        path: *path,
        count: detours.count,
        bytes: detours.bytes,
        stack: history.stacks.list(detours.stack),
    });
    let mut found: Vec<_> = found.collect();
    found.sort_by_key(|each| (Reverse(each.bytes), each.time));
    found
}

impl SlowPath {
    pub(super) fn account(&self) -> Account {
        let (times, bytes) = (count(self.count, "time"), ByteSize(self.bytes));
        Account {
            headline: format!("The detour \"{}\" was taken {times}, by {bytes} in all.", self.path),
            evidence: Vec::new(),
            remedy: self.path.remedy(),
        }
    }
}
