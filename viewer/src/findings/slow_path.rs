//! Calls that worked by a detour.

use std::cmp::Reverse;

use serde::Serialize;
use tenure_core::ByteSize;

use super::Account;
use crate::history::{History, Text, Time, count};

#[derive(Clone, Debug, Serialize)]
pub struct SlowPath {
    pub site: Text,
    /// When it was last taken.
    pub time: Time,
    pub path: tenure_core::SlowPath,
    pub count: u64,
    pub bytes: u64,
}

pub fn find(history: &History) -> Vec<SlowPath> {
    let found = history.detours.iter().map(|((path, site), detours)| SlowPath {
        site: site.clone(),
        time: detours.last,
        path: *path,
        count: detours.count,
        bytes: detours.bytes,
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
