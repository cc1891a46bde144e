//! Taking the present call stack, and giving it a number.
//!
//! Unwinding takes microseconds, so a thread does it once for each stack, and notes where on its stack
//! the return addresses lay. From then on it knows that stack by reading those places.

use std::{
    cell::RefCell,
    sync::{Arc, LazyLock, Mutex},
};

use rustc_hash::FxHashMap;

/// Deeper stacks lose their outermost calls.
const MOST_CALLS: usize = 512;
/// A thread that has noted more begins again.
const MOST_NOTES: usize = 1 << 18;

static STACKS: LazyLock<Mutex<Stacks>> = LazyLock::new(Mutex::default);

thread_local! {
    static NOTES: RefCell<Notes> = RefCell::default();
}

/// Each as its return addresses, the innermost first.
#[derive(Default)]
struct Stacks {
    all: Vec<Arc<[usize]>>,
    numbers: FxHashMap<Arc<[usize]>, u32>,
}

/// A tree of the stacks that one thread has seen. The key is a node, and the word that was found there.
#[derive(Default)]
struct Notes(FxHashMap<(usize, usize), Next>);

#[derive(Clone, Copy)]
enum Next {
    Read { node: usize, place: usize },
    Stack(u32),
}

/// The word that is found here is how deep the thread is in its stack.
const ROOT: usize = 0;

struct Call {
    returns_to: usize,
    /// Where that address is, if the processor's own call instruction has put it on the stack.
    place: Option<usize>,
}

/// The number of the caller's stack, the same in every thread.
#[inline(never)]
pub fn take() -> Option<u32> {
    let marker = 0u8;
    let depth = std::hint::black_box(&raw const marker).addr();
    // Destructors that run as a thread ends may find its notes gone.
    if let Ok(Some(known)) = NOTES.try_with(|notes| notes.try_borrow().ok()?.recognise(depth)) {
        return Some(known);
    }
    let calls = unwind(depth);
    let number = number_of(calls.iter().map(|call| call.returns_to).collect())?;
    let _ = NOTES.try_with(|notes| Some(notes.try_borrow_mut().ok()?.note(depth, &calls, number)));
    Some(number)
}

/// The return addresses of a stack that [`take`] has numbered, the innermost first.
pub fn addresses(number: u32) -> Option<Arc<[usize]>> {
    STACKS.lock().ok()?.all.get(number as usize).cloned()
}

fn number_of(addresses: Arc<[usize]>) -> Option<u32> {
    let Stacks { all, numbers } = &mut *STACKS.lock().ok()?;
    let next = u32::try_from(all.len()).ok().filter(|_| !addresses.is_empty())?;
    Some(*numbers.entry(addresses).or_insert_with_key(|addresses| {
        all.push(addresses.clone());
        next
    }))
}

/// The calls that were made further out than `depth`.
fn unwind(depth: usize) -> Vec<Call> {
    let mut calls = Vec::new();
    backtrace::trace(|frame| {
        let (returns_to, top) = (frame.ip().addr(), frame.sp().addr());
        // Some unwinders tell no stack pointer.
        if returns_to != 0 && (top > depth || top == 0) {
            let place = top.checked_sub(size_of::<usize>()).filter(|place| *place > depth);
            calls
                .push(Call { returns_to, place: place.filter(|at| read(*at) == Some(returns_to)) });
        }
        calls.len() < MOST_CALLS
    });
    calls
}

impl Notes {
    fn recognise(&self, depth: usize) -> Option<u32> {
        let mut next = self.0.get(&(ROOT, depth))?;
        loop {
            match *next {
                Next::Read { node, place } => next = self.0.get(&(node, read(place)?))?,
                Next::Stack(number) => return Some(number),
            }
        }
    }

    fn note(&mut self, depth: usize, calls: &[Call], number: u32) -> Option<()> {
        let places: Vec<_> = calls.iter().map(|call| call.place).collect::<Option<_>>()?;
        if self.0.len() > MOST_NOTES {
            self.0.clear();
        }
        let mut key = (ROOT, depth);
        for (call, place) in calls.iter().zip(places) {
            let node = self.0.len() + 1;
            match *self.0.entry(key).or_insert(Next::Read { node, place }) {
                Next::Read { node, place: noted } if noted == place => {
                    key = (node, call.returns_to)
                }
                // The frame has no fixed size.
                _ => return None,
            }
        }
        self.0.entry(key).or_insert(Next::Stack(number));
        Some(())
    }
}

/// The word at `place`, if that is on this thread's own stack. Coroutines have others, which come and go.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[allow(unsafe_code)]
fn read(place: usize) -> Option<usize> {
    thread_local! {
        static OWN_STACK: std::ops::Range<usize> = {
            let (mut attributes, mut start, mut size) = (std::mem::MaybeUninit::uninit(), std::ptr::null_mut(), 0);
            // SAFETY: the attributes are read only once they are filled in, and the other pointers are to locals.
            unsafe {
                if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
                    libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
                    libc::pthread_attr_destroy(attributes.as_mut_ptr());
                }
            }
            start.addr()..(start.addr() + size).saturating_sub(size_of::<usize>())
        };
    }
    let mut word = 0;
    let here = (&raw const word).addr();
    OWN_STACK.with(|stack| stack.contains(&here) && (here..stack.end).contains(&place)).then(|| {
        // SAFETY: all of the stack above this call is mapped. As it is other functions', only assembly may read it.
        unsafe {
            std::arch::asm!("mov {}, [{}]", out(reg) word, in(reg) place, options(nostack, readonly));
        }
        word
    })
}

/// Elsewhere each stack is unwound.
#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
fn read(_: usize) -> Option<usize> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[inline(never)]
    fn descend(turns: &[bool]) -> (u32, Vec<usize>) {
        #[inline(never)]
        fn left(turns: &[bool]) -> (u32, Vec<usize>) {
            std::hint::black_box((descend(turns), 1)).0
        }
        #[inline(never)]
        fn right(turns: &[bool]) -> (u32, Vec<usize>) {
            std::hint::black_box((descend(turns), 2)).0
        }
        std::hint::black_box(match turns {
            [true, rest @ ..] => left(rest),
            [false, rest @ ..] => right(rest),
            [] => {
                let mut unwound = Vec::new();
                backtrace::trace(|frame| {
                    unwound.push(frame.ip().addr());
                    true
                });
                unwound.retain(|address| *address != 0);
                (take().unwrap(), unwound)
            }
        })
    }

    #[test]
    fn a_stack_that_is_recognised_is_the_one_that_unwinding_finds() {
        let (mut random, mut seen) = (fastrand::Rng::with_seed(1), FxHashMap::default());
        for _ in 0..2000 {
            let turns: Vec<_> = (0..random.usize(..6)).map(|_| random.bool()).collect();
            let (number, unwound) = descend(&turns);
            assert!(unwound.ends_with(&addresses(number).unwrap()[1..]), "{turns:?}");
            assert_eq!(*seen.entry(number).or_insert(turns.clone()), turns);
        }
        assert_eq!(seen.len(), 63);
        assert_eq!(
            NOTES.with_borrow(|notes| notes.0.is_empty()),
            !cfg!(all(target_os = "linux", target_arch = "x86_64"))
        );
    }
}
