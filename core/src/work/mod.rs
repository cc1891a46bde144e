//! Work as values. An [operation](plan::Operation) is checked, planned as steps that the backend
//! can take, and then [submitted](submit) step by step, or kept in a [graph].

pub(crate) mod arguments;
pub(crate) mod copy;
pub(crate) mod graph;
pub(crate) mod hand_over;
pub(crate) mod host_access;
pub(crate) mod kernel;
pub(crate) mod launch;
pub(crate) mod lease;
pub(crate) mod loan;
pub(crate) mod plan;
pub(crate) mod queue;
pub(crate) mod read;
pub(crate) mod record;
pub(crate) mod resize;
pub(crate) mod step;
pub(crate) mod submit;
pub(crate) mod transfer;
pub(crate) mod write;
