//! Ways of holding a buffer's bytes outside Tenure's own work.
//!
//! A hold keeps conflicting work and other holds off its bytes: they are refused, never made to
//! wait, so a forgotten hold cannot deadlock a program. The memory stays until the last hold ends,
//! even if the buffer is freed.

use std::{fmt, ops::Range};

use serde::{Deserialize, Serialize};

use crate::{Access, site::Caller, tracker::overlap};

/// What holds a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum HoldKind {
    /// A [`Lease`](crate::Lease) to code outside Tenure.
    Lease,
    /// A call to [`Queue::grow`](crate::Queue::grow) on another thread.
    Growth,
}

impl fmt::Display for HoldKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Lease => "a lease",
            Self::Growth => "its growth",
        })
    }
}

#[derive(Clone, PartialEq)]
pub(crate) struct Hold {
    pub kind: HoldKind,
    pub bytes: Range<u64>,
    pub access: Access,
    /// The lane whose work is in order with the holder's, and so may go on.
    pub lane: Option<usize>,
    pub taken_at: Caller,
}

impl Hold {
    /// Whether it forbids `access` to `bytes` from `lane`, or from the host if that is `None`.
    pub fn forbids(&self, bytes: &Range<u64>, access: Access, lane: Option<usize>) -> bool {
        let in_order = lane.is_some() && lane == self.lane;
        !in_order && overlap(&self.bytes, bytes) && [access, self.access].contains(&Access::Write)
    }
}
