//! The contract between core and a backend. Applications do not need this module.
//!
//! Core has checked every call, ordered it against other streams and worked around whatever the
//! backend's [`Rules`] forbid. A backend only translates. None of its methods waits for work
//! that core has submitted, except those that say so, and dropping a [`Stream`].

mod command;
mod completion;
mod contract;
mod driver;
pub mod exit;
mod fault;
pub(crate) mod fence;
mod graphics;
mod health;
mod host_memory;
mod list;
mod parameter;
mod polls;
mod rules;
mod signal;
mod stamp;
mod timeline;

pub use command::{Argument, Command, Region, Rows, Workgroups};
pub use completion::{Completion, Progress, Watched, linger};
pub use contract::{Backend, Closure, Code, Direction, ExternalHandle, Stream};
pub(crate) use driver::Driver;
pub use fault::{Fault, Object, downcast, downcast_arc};
pub(crate) use fence::Fence;
pub use fence::{is_done, sleep_until_done};

pub use graphics::{Exported, Graphics, Passed};
pub use host_memory::HostMemory;
pub use list::Commands;
pub(crate) use list::{CommandList, Spot, Symbol};
pub use parameter::{NativeCode, OwnGrid, Parameter, Role};
pub(crate) use parameter::{Number, Shape};
pub use rules::{Paging, Rules};
pub use signal::{Mark, Signal, Start};
pub(crate) use stamp::Purpose;
pub use stamp::Stamp;
pub use tenure_kernels::Module;
pub(crate) use timeline::{Owner, Registration, Stage, Timeline, Waiter};
pub use web_time::Instant;

pub use crate::values::{BLOCK_ALIGNMENT, Deadline, Process, StreamId};
