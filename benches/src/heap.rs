//! Counting what the calling thread takes from the heap.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
};

use crate::Outcome;

#[derive(Clone, Copy, Default)]
pub struct Use {
    pub allocations: u64,
    /// Taken, less given back.
    pub bytes: i64,
}

thread_local! {
    static USE: Cell<Option<Use>> = const { Cell::new(None) };
}

pub fn count(work: impl FnOnce() -> Outcome) -> Outcome<Use> {
    USE.set(Some(Use::default()));
    let outcome = work();
    let used = USE.take().unwrap_or_default();
    outcome.map(|()| used)
}

fn note(allocations: u64, bytes: i64) {
    if let Some(used) = USE.get() {
        USE.set(Some(Use {
            allocations: used.allocations + allocations,
            bytes: used.bytes + bytes,
        }));
    }
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        note(1, layout.size() as i64);
        // SAFETY: the caller's promises are the ones that this needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        note(1, layout.size() as i64);
        // SAFETY: as above.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, start: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        note(1, size as i64 - layout.size() as i64);
        // SAFETY: as above.
        unsafe { System.realloc(start, layout, size) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        note(0, -(layout.size() as i64));
        // SAFETY: as above.
        unsafe { System.dealloc(start, layout) }
    }
}
