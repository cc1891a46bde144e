//! The promises, by subject.

mod transfers;

use crate::Case;

pub(crate) const GROUPS: &[&[Case]] = &[transfers::CASES];
