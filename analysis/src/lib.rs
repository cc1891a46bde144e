//! What Tenure's viewer and command know about a run, with no interface.
//!
//! A file is [imported](import), or a program is followed [live], into a [history]. The [findings]
//! and the [report] are functions of that. A file can also be read as a [workload] to replay.
//!
//! This crate is internal to `tenure-viewer`, and promises no compatibility.

pub mod diff;
pub mod findings;
pub mod flame;
pub mod groups;
pub mod history;
pub mod import;
pub mod live;
pub mod report;
#[cfg(not(target_family = "wasm"))]
pub mod spool;
pub mod workload;
