//! Memory: its bytes, its addresses, and who touched it when.

mod address_space;
mod block;
mod file;
mod history;
mod kernel_view;
mod mapping;
mod pool;
mod watch;

pub use address_space::{AddressSpace, GRANULARITY, HOST_PAGE, Physical, is_device_address};
pub use block::{Block, Charge, Meter};
pub use file::{Label, MemoryFile};
pub use history::{Access, Touch};
pub use kernel_view::KernelView;
pub use mapping::{Kind, Mapping, Piece};
pub use pool::Pool;
pub use watch::Watches;
