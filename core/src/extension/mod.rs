//! What core does for the crates on top of it: backends, sharing and DLPack. Applications do not need
//! this module.

mod devices;
mod drawing;
mod errors;
mod memory;
mod pending;
mod raw;

pub use devices::{adopt_stream, backend_of, explain, open, stream_of};
pub use drawing::{Shared, draw_on, drawing_device};
pub use errors::{
    bad_socket, disconnected, held, length_mismatch, unavailable, uncompilable, unshareable,
    wrong_device, wrong_wgpu_device,
};
pub use memory::{adopt_memory, adopt_shared, expose, leased, wrap_memory};
pub use pending::{after, blocking, from_source, pending, ready};
pub use raw::{Reading, TracedShare, raw_of, typed, upload_temporary};

#[cfg(windows)]
pub use crate::windows::{Framing, OwnProcess, Pipe, Server, owned, wide, with_private_access};
pub use crate::{
    api::{buffer::check_cast, pending::Source},
    foreign::{
        Condvar, Dispatcher, Foreign, Mutex, MutexGuard, Section, contain, reserve_this_thread,
        run as run_foreign, with_relief,
    },
    ordering::allocation::{Attachment, Held, RawBuffer, Remains},
    values::{Caller, FORKED, Layout},
};
