//! A plan that is kept. A [`scope`] diverts one thread's steps into a [`capture`], whose temporaries
//! are [packed](pack) at its end, and the result is [replayed](replay).

mod capture;
mod finish;
mod pack;
mod replay;
mod scope;

pub(crate) use replay::GraphCore;
pub(crate) use scope::{capture_zeros, refuse_reset, refuse_wait};
